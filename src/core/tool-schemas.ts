import { isObject, type Json, type JsonObject } from '../protocol/json.js';

// A server refuses a whole request over one schema that it dislikes. So the model is shown a looser schema, with the
// removed keywords quoted in a description. Arguments are still checked against the original.

const QUOTED_LENGTH = 8 * 1024;
const TYPES = ['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'];
const BRANCHES = ['allOf', 'anyOf', 'oneOf'];
const DEFINITIONS = ['$defs', 'definitions'];
const REFUSED_AT_TOP = [...BRANCHES, 'not', 'enum', 'const', '$ref'];

/** llama.cpp writes a rule for each repetition, and gives up at 2,000. */
const MOST_REPETITIONS = 1000;

const isText = (value: Json): boolean => typeof value === 'string';
const isNumber = (value: Json): boolean => typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER;
const isCount = (value: Json): boolean => Number.isInteger(value) && Number(value) >= 0;
const isRepetitions = (value: Json): boolean => isCount(value) && Number(value) <= MOST_REPETITIONS;
const isFilledList = (value: Json): value is Json[] => Array.isArray(value) && value.length > 0;
const isSetOf = (value: Json, isMember: (member: Json) => boolean): boolean =>
  Array.isArray(value) && value.every(isMember) && new Set(value).size === value.length;
const isType = (value: Json): boolean => TYPES.includes(value as string);
const each = <Value>(keywords: string[], value: Value): Record<string, Value> =>
  Object.fromEntries(keywords.map((keyword) => [keyword, value]));

/** For each keyword, the values that may stay in the schema. An unlisted keyword is only an annotation, and stays. */
const KEEPS = new Map<string, (value: Json) => boolean>(
  Object.entries({
    type: (value: Json) => isType(value) || (isFilledList(value) && isSetOf(value, isType)),
    required: (value: Json) => isSetOf(value, isText),
    pattern: isPlainPattern,
    multipleOf: (value: Json) => isNumber(value) && Number(value) > 0,
    examples: Array.isArray,
    ...each(['description', 'title', 'format', '$id', '$comment'], isText),
    ...each(['uniqueItems', 'deprecated', 'readOnly', 'writeOnly'], (value: Json) => typeof value === 'boolean'),
    ...each(['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum'], isNumber),
    ...each(['minLength', 'maxLength', 'minItems', 'maxItems'], isRepetitions),
    ...each(['minProperties', 'maxProperties'], isCount),
    ...each(['enum', ...BRANCHES], isFilledList),
    ...each(['properties', ...DEFINITIONS], isObject),
    // Always removed: loosening a schema under these would make the whole stricter, or few servers know them.
    ...each(['not', 'if', 'then', 'else', 'contains', 'patternProperties', 'prefixItems'], () => false),
    ...each(['dependencies', 'dependentSchemas', 'unevaluatedProperties', 'unevaluatedItems'], () => false),
    ...each(['additionalItems', '$dynamicRef', '$recursiveRef'], () => false),
  }),
);

const RANGES = [
  ['minLength', 'maxLength'],
  ['minItems', 'maxItems'],
  ['minimum', 'maximum'],
] as const;

/**
 * Anchored, and made only of literals, classes and small counts. llama.cpp knows no escapes, and its `.` and `[^…]` run
 * past the string's closing quote. OpenAI knows no lookaround.
 */
function isPlainPattern(pattern: Json): boolean {
  if (typeof pattern !== 'string' || !/^\^.+\$$/.test(pattern) || /\\|"|\[\^|\(\?|\d{4,}[,}]/.test(pattern))
    return false;
  const outsideClasses = pattern.slice(1, -1).replace(/\[[^\]]+\]/g, 'x');
  if (/[.^$]|[*+?}]\?/.test(outsideClasses) || outsideClasses.replace(/\([^()]*\)/g, '').includes('|')) return false;
  try {
    return Boolean(new RegExp(pattern, 'u'));
  } catch {
    return false;
  }
}

/** The schema without what is invalid or known to be refused by common servers. An ordinary schema is unchanged. */
export function portableSchema(root: JsonObject): JsonObject {
  const moved = new Map<string, string>();

  /**
   * Points a reference at a copy in `$defs`. llama.cpp cannot refer to the root, and other targets may not survive the
   * rewriting.
   */
  const referenceTo = (reference: string): string => {
    if (/^#\/(\$defs|definitions)\/[\w.-]+$/.test(reference)) return reference;
    if (!moved.has(reference)) moved.set(reference, `midcourse_${moved.size + 1}`);
    return `#/$defs/${moved.get(reference)}`;
  };

  const convert = (given: Json | undefined): JsonObject => {
    if (!isObject(given)) return given === false ? { description: 'Must be left out.' } : {};
    const isKept = ([keyword, value]: [string, Json]): boolean => {
      if (keyword === '$ref') return isObject(targetOf(root, value));
      if (keyword === 'items') return !Array.isArray(value) && !given.prefixItems;
      if (keyword === 'additionalProperties' && given.patternProperties) return false;
      // An empty range makes llama.cpp use up the machine's memory.
      const range = RANGES.find((ends) => ends.some((end) => end === keyword));
      if (range && Number(given[range[0]]) > Number(given[range[1]])) return false;
      return KEEPS.get(keyword)?.(value) ?? true;
    };
    const entries = Object.entries(given).filter(([keyword, value]) => keyword !== '$schema' && value !== undefined);
    const schema = Object.fromEntries(entries.filter(isKept).map(([key, value]) => [key, convertValue(key, value)]));
    if ([schema.type].flat().includes('array')) schema.items ??= convert(anyMemberOf(given));
    return noting(
      schema,
      entries.filter((entry) => !isKept(entry)),
    );
  };

  const convertValue = (keyword: string, value: Json): Json => {
    if (keyword === '$ref') return referenceTo(value as string);
    // Looser branches may overlap, which does no harm: a grammar reads `oneOf` as `anyOf`.
    if (BRANCHES.includes(keyword)) return (value as Json[]).map(convert);
    if (keyword === 'properties' || DEFINITIONS.includes(keyword)) return mapValues(value as JsonObject, convert);
    if (keyword === 'additionalProperties' && typeof value === 'boolean') return value;
    return ['items', 'additionalProperties', 'propertyNames'].includes(keyword) ? convert(value) : value;
  };

  const schema = withNames(convert(asOneObject(root)), /^[\p{L}\p{N}_.-]{1,64}$/u);
  for (const [reference, name] of moved) {
    const target = convert(without(targetOf(root, reference) as JsonObject, [...DEFINITIONS, '$id']));
    schema.$defs = { ...(schema.$defs as JsonObject), [name]: target };
  }
  return schema;
}

/** What a tuple's items have in common. OpenAI refuses an array without `items`. */
function anyMemberOf({ prefixItems, items, additionalItems }: JsonObject): Json {
  const members = [prefixItems, items, additionalItems].flat().filter(isObject);
  return members.length > 0 ? eitherOf(members) : {};
}

function eitherOf(schemas: Json[]): Json {
  const anyOf = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
  return anyOf.length > 1 ? { anyOf } : (anyOf[0] as Json);
}

/** At the top, Anthropic and OpenAI take only an object with properties. */
function asOneObject(root: JsonObject): JsonObject {
  const refused = Object.entries(root).filter(([keyword]) => REFUSED_AT_TOP.includes(keyword));
  if (refused.length === 0) return { ...root, type: 'object' };
  const parts = new Set([root]);
  for (const part of parts) {
    const inner = [targetOf(root, part.$ref), ...BRANCHES.flatMap((keyword) => part[keyword])];
    for (const schema of inner.filter(isObject)) parts.add(schema);
  }
  // Branches often give one property different values, as the tag of a union.
  const forms = new Map<string, Json[]>();
  for (const [name, form] of [...parts].flatMap(({ properties }) =>
    isObject(properties) ? Object.entries(properties) : [],
  ))
    forms.set(name, [...(forms.get(name) ?? []), form]);
  const properties = Object.fromEntries([...forms].map(([name, schemas]) => [name, eitherOf(schemas)]));
  return noting({ ...without(root, REFUSED_AT_TOP), type: 'object', properties }, refused);
}

/**
 * Moves top-level properties whose names are not `allowed` into the description, since Anthropic restricts those names.
 */
function withNames(schema: JsonObject, allowed: RegExp): JsonObject {
  const properties = (schema.properties ?? {}) as JsonObject;
  const refused = Object.keys(properties).filter((name) => !allowed.test(name));
  if (refused.length === 0) return schema;
  const required = (schema.required ?? []) as string[];
  const kept = { properties: without(properties, refused), required: required.filter((name) => allowed.test(name)) };
  return noting({ ...schema, ...kept, additionalProperties: true }, [
    ['properties', without(properties, Object.keys(kept.properties))],
    ['required', required],
  ]);
}

/** How many references are inlined in one schema. Further ones are only described. */
const MOST_INLINED = 200;
const SAYS_NOTHING = ['title', '$id', '$comment', 'propertyNames', ...DEFINITIONS];
const SCALARS = [{ type: 'string' }, { type: 'number' }, { type: 'boolean' }, { type: 'object' }, { type: 'null' }];
const ANYTHING = [...SCALARS, { type: 'array', items: { anyOf: SCALARS } }];

/**
 * For a server that has refused the portable form: only `type`, `description`, `properties`, `required`, `items`,
 * `anyOf` and an `enum` of words. Each schema has either one type or branches.
 */
export function plainSchema(given: JsonObject): JsonObject {
  const root = portableSchema(given);
  let inlined = 0;

  const convert = (schema: JsonObject, within: Json[]): JsonObject => {
    const { $ref, allOf, ...own } = schema;
    if ($ref) {
      const target = targetOf(root, $ref) as JsonObject;
      if (!within.includes($ref) && inlined++ < MOST_INLINED)
        return convert({ ...target, ...without(schema, ['$ref']) }, [...within, $ref]);
      const description = [own.description, 'It has the same form as one that is described above.'].join(' ').trim();
      return convert({ ...(target.type && { type: target.type }), description }, within);
    }
    if (allOf) return convert((allOf as JsonObject[]).reduce(joined, own), within);

    const { description, ...rules } = own;
    const described: JsonObject = description ? { description } : {};
    const types = typesOf(rules);
    const union = rules.properties ? undefined : ((rules.anyOf ?? rules.oneOf) as JsonObject[] | undefined);
    const branches = union ?? (types.length > 1 ? types.map((type) => ({ type })) : undefined);
    if (branches) {
      const shared = without(rules, union ? ['anyOf', 'oneOf', 'default'] : ['default']);
      const anyOf = branches.map((branch) => convert({ ...shared, ...branch }, within));
      return noting({ ...described, anyOf }, 'default' in rules ? [['default', rules.default as Json]] : []);
    }

    const [type] = types;
    const plain: JsonObject = type ? { type, ...described } : { ...described, anyOf: ANYTHING };
    if (type === 'array') plain.items = convert((rules.items ?? {}) as JsonObject, within);
    if (type === 'object' && rules.properties) {
      const properties = mapValues(rules.properties as JsonObject, (inner) => convert(inner as JsonObject, within));
      const required = ((rules.required ?? []) as string[]).filter((name) => Object.hasOwn(properties, name));
      Object.assign(plain, { properties }, required.length > 0 && { required });
    }
    // xAI refuses an enum value with a slash, and Gemini an empty value.
    const words = valuesOf(rules).filter((value) => typeof value === 'string');
    if (type === 'string' && words.length > 0 && words.every((word) => /^[^/]+$/.test(word))) plain.enum = words;
    const said = [
      'type',
      'items',
      'properties',
      ...Object.keys(plain),
      ...(plain.enum ? ['const'] : []),
      ...SAYS_NOTHING,
    ];
    const isNews = ([keyword, value]: [string, Json]): boolean =>
      keyword === 'additionalProperties' ? isObject(value) : Math.abs(Number(value)) !== Number.MAX_SAFE_INTEGER;
    return noting(plain, Object.entries(without(rules, said)).filter(isNews));
  };

  return without(withNames(convert(root, []), /^[\w.-]{1,64}$/), ['additionalProperties']);
}

function valuesOf(schema: JsonObject): Json[] {
  return 'const' in schema ? [schema.const as Json] : ((schema.enum ?? []) as Json[]);
}

function typesOf(schema: JsonObject): string[] {
  if (schema.type) return [schema.type].flat() as string[];
  if (schema.properties || schema.items) return [schema.properties ? 'object' : 'array'];
  const typeOf = (value: Json): string => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value);
  return [...new Set(valuesOf(schema).map(typeOf))];
}

function joined(one: JsonObject, other: JsonObject): JsonObject {
  const both = { ...other, ...one };
  if (one.properties && other.properties) both.properties = Object.assign({}, one.properties, other.properties);
  if (one.required && other.required) both.required = [...new Set([one.required, other.required].flat())];
  return both;
}

/** Adds keywords that were taken out to the description. */
export function noting(schema: JsonObject, keywords: [string, Json][]): JsonObject {
  if (keywords.length === 0) return schema;
  const quoted = keywords.map(([keyword, value]) => `${keyword}: ${isText(value) ? value : JSON.stringify(value)}`);
  const note = `(JSON Schema: ${quoted.join(', ').slice(0, QUOTED_LENGTH).toWellFormed()})`;
  return { ...schema, description: isText(schema.description ?? null) ? `${schema.description} ${note}` : note };
}

function targetOf(root: JsonObject, reference: Json | undefined): Json | undefined {
  if (typeof reference !== 'string' || !/^#(\/|$)/.test(reference)) return undefined;
  const path = reference.split('/').slice(1);
  return path
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'))
    .reduce<Json | undefined>((part, key) => (Object.hasOwn(Object(part), key) ? Object(part)[key] : undefined), root);
}

function without(object: JsonObject, keys: string[]): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
}

function mapValues(object: JsonObject, change: (value: Json) => Json): JsonObject {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}
