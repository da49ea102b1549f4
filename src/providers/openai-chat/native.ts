import type { Json, JsonObject } from '../../protocol/json.js';
import type { Span } from '../wire/reply-text.js';

export type ChatNative = {
  /** The field in which the reasoning came, and goes back. */
  field?: 'reasoning_content' | 'reasoning';
  /** Gemini's `extra_content`, of the message and of each call. */
  extra?: Json;
  callExtras?: Json[];
  details?: ReasoningDetail[];
};

/** One of OpenRouter's `reasoning_details`. */
export type ReasoningDetail = {
  fields: JsonObject;
  /** Its `text` or `summary`. */
  span?: Span;
  /** The position of the call whose id it bears. */
  call?: number;
};

export function detailTextField(fields: JsonObject): 'summary' | 'text' {
  return fields.type === 'reasoning.summary' ? 'summary' : 'text';
}
