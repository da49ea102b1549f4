import { MidcourseError } from './errors.js';
import { type Attachment, fileBytes, imageProblem, isStored, isWellFormedReference } from './files.js';
import { isObject, isTooDeep, type Json, type JsonObject } from './json.js';
import { LIMITS } from './limits.js';
import { jsonBytes, kilobytes, preview, sumOf } from './text.js';

// The client and the workflow share these input checks: the client refuses before sending, and the workflow records the
// reason. No schema library is used, because this code loads with the workflow bundle and every short command.

/** One field of an input: how it is checked, and how it is described. */
export interface Field<Value = unknown> {
  /** Throws an `invalid-input` error that names the cause. */
  parse(value: unknown, name: string): Value;
  /** JSON Schema, which cannot express sizes in bytes: `parse` checks those. */
  schema: JsonObject;
  optional?: boolean;
}

export type Fields = Record<string, Field>;

type ValueOf<F> = F extends Field<infer Value> ? Value : never;

/** The object that these fields accept. */
export type InputOf<F> = {
  -readonly [Name in keyof F as F[Name] extends { optional: true } ? never : Name]: ValueOf<F[Name]>;
} & {
  -readonly [Name in keyof F as F[Name] extends { optional: true } ? Name : never]?: ValueOf<F[Name]>;
};

/** Stands for a payload that could not be decoded. */
export const UNREADABLE = 'midcourse:unreadable-payload';

export function refuse(problem: string): never {
  throw new MidcourseError('invalid-input', problem);
}

/** Checks an object against its fields. A null counts as a missing field, since many languages write one that way. */
export function parseFields<F extends Fields>(fields: F, argument: unknown): InputOf<F> {
  if (argument === UNREADABLE) refuse('the payload is not valid JSON');
  const given = argument ?? {};
  if (!isObject(given)) refuse(`expected a JSON object with ${Object.keys(fields).join(', ')}`);
  refuseUnknown(given, Object.keys(fields));
  const parsed = Object.entries(fields).flatMap(([name, field]) =>
    field.optional && (given[name] ?? null) === null ? [] : [[name, field.parse(given[name], name)]],
  );
  return Object.fromEntries(parsed);
}

/** Refuses fields that are not `known`. A misspelt field would otherwise be silently ignored. */
export function refuseUnknown(given: object, known: readonly string[]): void {
  const listed = known.length <= MOST_LISTED && known.join(', ');
  // An AbortController fits where a signal is the only option.
  if (!isRecord(given) && !(given as { signal?: unknown } | null)?.signal)
    refuse(`expected an object${listed ? ` with ${listed}` : ''}`);
  const [unknown] = Object.entries(given).find(([name, value]) => value !== undefined && !known.includes(name)) ?? [];
  if (unknown !== undefined)
    refuse(`${JSON.stringify(preview(unknown, 64))} is not ${listed ? `one of ${listed}` : 'an option'}`);
}

const MOST_LISTED = 20;

/**
 * Whether a value is a plain object. Lists, promises, maps and signals are not: their content is not in their
 * properties.
 */
export function isRecord(value: unknown): boolean {
  return /^\[object (Object|Module)\]$/.test(Object.prototype.toString.call(value));
}

export function within<Value>(value: Value, name: string, maxBytes: number): Value {
  const bytes = jsonBytes(value);
  // A string's quotes do not count.
  return bytes - 2 <= maxBytes ? value : refuse(`${name} is ${kilobytes(bytes)}; the limit is ${kilobytes(maxBytes)}`);
}

export function required<Value>(field: Field<Value>, description: string): Field<Value> {
  return { ...field, schema: { ...field.schema, description } };
}

export function optional<Value>(field: Field<Value>, description: string): Field<Value> & { optional: true } {
  return { ...required(field, description), optional: true };
}

export function textField(maxBytes: number): Field<string> {
  return {
    schema: { type: 'string', minLength: 1 },
    parse(value, name) {
      if (typeof value !== 'string') return refuse(`${name} must be a string`);
      return /[^\s\p{Cf}\0]/u.test(value) ? within(value, name, maxBytes) : refuse(`${name} is blank`);
    },
  };
}

export function objectField(maxBytes: number): Field<JsonObject> {
  return {
    schema: { type: 'object' },
    parse(value, name) {
      if (!isObject(value)) return refuse(`${name} must be a JSON object`);
      return jsonField(maxBytes).parse(value, name) as JsonObject;
    },
  };
}

export function jsonField(maxBytes: number): Field<Json> {
  return {
    schema: {},
    parse: (value, name) =>
      isTooDeep(value)
        ? refuse(`${name} is nested more than ${LIMITS.jsonDepth} deep`)
        : within(value as Json, name, maxBytes),
  };
}

export function choiceField<const Choice extends string>(...choices: Choice[]): Field<Choice> {
  const listed = `${choices.slice(0, -1).join(', ')} or ${choices.at(-1)}`;
  return {
    schema: { type: 'string', enum: choices },
    parse: (value, name) => choices.find((choice) => choice === value) ?? refuse(`${name} must be ${listed}`),
  };
}

/** An id, or the name of a sender or an agent. */
export const NAME: Field<string> = {
  schema: { type: 'string', minLength: 1, maxLength: LIMITS.idLength },
  parse(value, name) {
    const given = Number.isSafeInteger(value) ? String(value) : value;
    const isValid = typeof given === 'string' && given.length > 0 && given.length <= LIMITS.idLength;
    return isValid ? given : refuse(`${name} must be a string of 1 to ${LIMITS.idLength} characters`);
  },
};

export const FLAG: Field<boolean> = {
  schema: { type: 'boolean' },
  parse: (value, name) => (typeof value === 'boolean' ? value : refuse(`${name} must be true or false`)),
};

export const WHOLE_NUMBER: Field<number> = {
  schema: { type: 'integer', minimum: 1 },
  parse: (value, name) =>
    Number.isSafeInteger(value) && (value as number) > 0
      ? (value as number)
      : refuse(`${name} must be a whole number from 1`),
};

export const IMAGES: Field<Attachment[]> = {
  schema: {
    type: 'array',
    items: {
      type: 'object',
      properties: { mediaType: { type: 'string' }, data: { type: 'string', description: 'Base64' } },
      required: ['mediaType', 'data'],
      additionalProperties: false,
    },
  },
  parse(value, name) {
    if (!Array.isArray(value)) return refuse(`${name} must be a list`);
    const files = value.map((file: Attachment, index) => parseFile(file, `${name}[${index}]`));
    const bytes = sumOf(files, fileBytes);
    return bytes <= LIMITS.fileBytes
      ? files
      : refuse(`${name} are ${kilobytes(bytes)}; the limit is ${kilobytes(LIMITS.fileBytes)}`);
  },
};

/** A client with a store sends references in place of data. */
function parseFile(file: Attachment, name: string): Attachment {
  if (isStored(file)) {
    refuseUnknown(file, ['mediaType', 'ref', 'bytes']);
    return isWellFormedReference(file) ? { ...file } : refuse(`${name} is not a reference to a stored file`);
  }
  const problem = imageProblem(file);
  if (problem) refuse(`${name} ${problem}`);
  refuseUnknown(file, ['mediaType', 'data']);
  return { mediaType: file.mediaType, data: file.data };
}
