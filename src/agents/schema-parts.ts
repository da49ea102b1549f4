import { isObject, type Json, type JsonObject } from '../protocol/json.js';

// Finds what a JSON Schema says about each part of a value.

/** The schemas, with those that they refer to or are made of. */
export function formsOf(root: JsonObject, schemas: unknown[], seen = new Set<unknown>()): JsonObject[] {
  return schemas.flatMap((schema) => {
    if (schema === true) return [{}];
    if (!isObject(schema) || seen.has(schema)) return [];
    seen.add(schema);
    const path = typeof schema.$ref === 'string' ? schema.$ref.split('/').slice(1) : undefined;
    // A reference that cannot be resolved may allow anything.
    const target =
      path && (path.reduce<Json | undefined>((part, key) => (isObject(part) ? part[key] : undefined), root) ?? true);
    return [schema, ...formsOf(root, [target, schema.anyOf, schema.oneOf, schema.allOf].flat(), seen)];
  });
}

export function propertyOf(
  { properties, additionalProperties, patternProperties }: JsonObject,
  key: string,
): unknown[] {
  if (isObject(properties) && Object.hasOwn(properties, key)) return [properties[key]];
  return patternProperties ? [true] : additionalProperties ? [additionalProperties] : [];
}

export function itemOf({ prefixItems, items }: JsonObject, index: number): unknown[] {
  // Draft 7 lists a tuple's parts under `items`.
  if (Array.isArray(items)) return [items[index] ?? true];
  const item = (Array.isArray(prefixItems) ? prefixItems[index] : undefined) ?? items;
  return item ? [item] : [];
}

export function keysOf(forms: JsonObject[]): string[] {
  return [...new Set(forms.flatMap(({ properties }) => (isObject(properties) ? Object.keys(properties) : [])))];
}
