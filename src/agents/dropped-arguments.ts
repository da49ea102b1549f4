import type { Json, JsonObject } from '../protocol/json.js';
import { formsOf, itemOf, propertyOf } from './schema-parts.js';

// Schema libraries strip the keys that they do not know, so a tool would run without an argument that it was given.

/** The paths of the values in `given` that the schema does not declare, and that are gone from `parsed`. */
export function droppedArguments(root: JsonObject, given: Json, parsed: unknown): string[] {
  const walk = (schemas: unknown[], value: Json, kept: unknown, path: string[]): string[] => {
    if (typeof value !== 'object' || value === null) return [];
    const forms = formsOf(root, schemas);
    const keptAt = (key: string): unknown => (typeof kept === 'object' && kept ? Reflect.get(kept, key) : undefined);
    return Object.entries(value).flatMap(([key, inner]) => {
      const declared = forms.flatMap((form) =>
        Array.isArray(value) ? itemOf(form, Number(key)) : propertyOf(form, key),
      );
      if (declared.length > 0) return walk(declared, inner, keptAt(key), [...path, key]);
      // Dropping a null loses nothing, and a schema that lists no keys accepts any.
      const isListed = !Array.isArray(value) && forms.some(({ properties }) => properties);
      return isListed && inner !== null && keptAt(key) === undefined ? [[...path, key].join('.')] : [];
    });
  };
  return walk([root], given, parsed, []);
}
