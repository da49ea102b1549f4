import type { StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';
import type { JsonObject } from '../protocol/json.js';

// Zod has types that JSON lacks. A model writes a date or a bigint as a string, and is told so by the schema.

const WHOLE_NUMBER = '^-?[0-9]+$';

const INSTEAD: Record<string, string> = {
  set: 'z.array(…).transform((list) => new Set(list))',
  map: 'z.record(…)',
  file: 'a path or an address',
  symbol: 'a string',
  function: 'a string',
};

interface ZodPart {
  zodSchema: { _zod: { def: { type: string; defaultValue?: unknown; values?: unknown[] } } };
  jsonSchema: JsonObject;
  path: (string | number)[];
}

/** For zod's conversion to JSON Schema. What only code can check, such as `z.custom`, is described as any value. */
export const ZOD_OPTIONS = {
  unrepresentable: 'any',
  override({ zodSchema, jsonSchema, path }: ZodPart): void {
    const { def } = zodSchema._zod;
    const instead = def.values?.some((value) => typeof value === 'bigint') ? 'a number' : INSTEAD[def.type];
    if (instead) {
      const where = path.filter((_step, index) => path[index - 1] === 'properties').join('.');
      throw new Error(`no JSON matches the z.${def.type}()${where && ` at "${where}"`}. Use ${instead}.`);
    }
    // What `.meta()` says wins.
    if (def.type === 'date') Object.assign(jsonSchema, { type: 'string', format: 'date-time', ...jsonSchema });
    if (def.type === 'bigint') Object.assign(jsonSchema, { type: 'string', pattern: WHOLE_NUMBER, ...jsonSchema });
    // A default such as "now" would give each worker another schema, and so another prefix.
    if (isDate(def.defaultValue)) delete jsonSchema.default;
  },
};

function isDate(value: unknown): value is Date {
  return Object.prototype.toString.call(value) === '[object Date]';
}

const ISO_DATE = z.union([z.iso.date(), z.iso.datetime({ offset: true })]);

const REVIVERS: Record<string, (text: string) => unknown> = {
  date: (text) => (ISO_DATE.safeParse(text).success ? new Date(text) : undefined),
  bigint: (text) => (new RegExp(WHOLE_NUMBER).test(text) ? BigInt(text) : undefined),
};

type ZodIssue = StandardSchemaV1.Issue & { expected?: string; errors?: ZodIssue[][] };

/** Converts the strings that zod refused for not being a date or a bigint. Returns the same value if there are none. */
export function revived(value: unknown, issues: readonly ZodIssue[]): unknown {
  return issues.reduce<unknown>(
    (whole, { path = [], expected = '', errors }) =>
      changedAt(whole, path, (part) => {
        if (Array.isArray(errors)) return revived(part, errors.flat());
        return (typeof part === 'string' ? REVIVERS[expected]?.(part) : undefined) ?? part;
      }),
    value,
  );
}

function changedAt(value: unknown, [key, ...rest]: readonly unknown[], change: (part: unknown) => unknown): unknown {
  if (key === undefined) return change(value);
  const part: unknown = Object(value)[key as string];
  const changed = changedAt(part, rest, change);
  if (Object.is(changed, part)) return value;
  return Array.isArray(value) ? value.with(key as number, changed) : { ...Object(value), [key as string]: changed };
}

/** Rewords zod's messages for dates and bigints, which ask for types that a model cannot write. */
export function reworded(issue: ZodIssue): StandardSchemaV1.Issue {
  if (!issue.message.startsWith('Invalid input')) return issue;
  if (issue.expected === 'date') return { ...issue, message: DATE_WANTED };
  return issue.expected === 'bigint' ? { ...issue, message: 'expected a whole number, as a string of digits' } : issue;
}

const DATE_WANTED = 'expected a date such as "2030-01-31" or "2030-01-31T09:00:00Z"';

/** The issues for nulls that `z.coerce.date()` has turned into 1 January 1970. */
export function madeUpDates(given: unknown, parsed: unknown, path: string[] = []): StandardSchemaV1.Issue[] {
  if (isDate(parsed)) return given === null && parsed.getTime() === 0 ? [{ path, message: DATE_WANTED }] : [];
  if (typeof given !== 'object' || given === null || typeof parsed !== 'object' || parsed === null) return [];
  return Object.entries(given).flatMap(([key, inner]) => madeUpDates(inner, Reflect.get(parsed, key), [...path, key]));
}
