import type { JsonObject } from '../../protocol/json.js';

/** For values that were parsed from JSON. */
export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
