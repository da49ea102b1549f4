import { noting } from '../../core/tool-schemas.js';
import { isObject, isTooDeep, type JsonObject } from '../../protocol/json.js';

const MAX_LENGTH = 32 * 1024;

const fits = (schema: unknown): boolean => !isTooDeep(schema) && JSON.stringify(schema).length <= MAX_LENGTH;

/** A server's schema as that of an object. One that would crowd out the other tools is cut to its properties' types. */
export function listedSchema(given: unknown): JsonObject {
  const listed = isObject(given) ? given : {};
  const schema = { ...listed, type: 'object', properties: listed.properties ?? {} };
  if (fits(schema)) return schema;
  const types = Object.entries(isObject(schema.properties) ? schema.properties : {}).map(([name, property]) => [
    name,
    isObject(property) && typeof property.type === 'string' ? { type: property.type } : {},
  ]);
  const properties = Object.fromEntries(types) as JsonObject;
  const outline = { type: 'object', properties: fits(properties) ? properties : {} };
  return isTooDeep(listed) ? outline : noting(outline, Object.entries(listed));
}
