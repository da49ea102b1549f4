import { Ajv2020 } from 'ajv/dist/2020.js';
import type { Json, JsonObject } from '../../protocol/json.js';
import { isObject } from '../../protocol/json.js';

const MAX_LENGTH = 32 * 1024;
const QUOTED_LENGTH = 8 * 1024;
const BRANCHES = ['allOf', 'anyOf', 'oneOf'];
const REFUSED_AT_TOP = [...BRANCHES, 'not', 'enum', 'const', '$ref'];
const PROPERTY_NAME = /^[\w.-]{1,64}$/;

const ajv = new Ajv2020({
  strict: false,
  logger: false,
  addUsedSchema: false,
  validateFormats: false,
  unicodeRegExp: false,
  code: { optimize: false },
});

/**
 * A provider refuses the whole request over one schema that it dislikes. Such a schema is loosened to the parts
 * that are safe, and quoted in its own description. Every other passes through.
 */
export function portableSchema(given: unknown): JsonObject {
  const { $schema: _dialect, ...original } = isObject(given) ? given : ({} as JsonObject);
  const schema = { ...original, type: 'object', properties: original.properties ?? {} };
  if (isPortable(schema)) return schema;
  const properties = [...BRANCHES.flatMap((keyword) => original[keyword] ?? []), original]
    .flatMap((part) => (isObject(part) && isObject(part.properties) ? Object.entries(part.properties) : []))
    .filter(([name]) => PROPERTY_NAME.test(name));
  const loose = {
    type: 'object',
    description: `The input follows this schema: ${JSON.stringify(original).slice(0, QUOTED_LENGTH).toWellFormed()}`,
    properties: Object.fromEntries(mergeByName(properties).map(([name, property]) => [name, loosen(property)])),
  };
  return isPortable(loose) ? loose : { ...loose, properties: {} };
}

/** Branches often give one property different values, as the tag of a union. */
function mergeByName(properties: [string, Json][]): [string, Json][] {
  const forms = new Map<string, Json[]>();
  for (const [name, property] of properties) forms.set(name, [...(forms.get(name) ?? []), property]);
  return [...forms].map(([name, anyOf]) => [name, anyOf.length > 1 ? { anyOf } : (anyOf[0] as Json)]);
}

function loosen(property: Json): Json {
  const type = isObject(property) ? (property.type ?? null) : null;
  const candidates = type === 'array' ? [property, { type, items: {} }] : [property, { type }];
  return candidates.find((candidate) => isPortable({ properties: { candidate } })) ?? {};
}

function isPortable(schema: JsonObject): boolean {
  let arraysHaveItems = true;
  const text = JSON.stringify(schema, (_, value: unknown) => {
    if (isObject(value) && [value.type].flat().includes('array') && !value.items) arraysHaveItems = false;
    return value;
  });
  if (!arraysHaveItems || text.length > MAX_LENGTH || REFUSED_AT_TOP.some((keyword) => keyword in schema)) return false;
  const properties = Object.entries(schema.properties ?? {});
  if (!properties.every(([name, property]) => PROPERTY_NAME.test(name) && isObject(property))) return false;
  try {
    // Compiling finds bad keywords, patterns and references. The result is never run: a pattern could take for ever.
    ajv.compile(schema);
    return true;
  } catch {
    return false;
  } finally {
    ajv.removeSchema();
  }
}
