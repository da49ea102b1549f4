import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf } from '../protocol/errors.js';
import { FLAG, WHOLE_NUMBER } from '../protocol/fields.js';
import { isObject, type JsonObject } from '../protocol/json.js';
import {
  applyRules,
  CHECKED_LATER,
  FILLED_TEXT,
  FUNCTION,
  nested,
  POSITIVE,
  RECORD,
  type Rules,
  rule,
} from '../protocol/options.js';
import type { JsonSchema, RetryPolicy, Schema, Tool } from '../protocol/tool.js';
import { madeUpDates, revived, reworded, ZOD_OPTIONS } from './beyond-json.js';
import { checkDeclaration, must } from './checks.js';
import { droppedArguments } from './dropped-arguments.js';
import { fromJsonSchema } from './json-schema.js';
import { formsOf, keysOf } from './schema-parts.js';

// `default` is the activity to which Temporal sends every name that is not registered.
const TOOL_NAME = /^(?!default$|__temporal_)[\w-]{1,64}$/;

const CALL_CHECK = rule('true, false or a function', (value) => ['boolean', 'function'].includes(typeof value));

export const TOOL_RULES: Rules<Tool> = {
  name: CHECKED_LATER,
  description: CHECKED_LATER,
  input: CHECKED_LATER,
  execute: CHECKED_LATER,
  idempotent: FLAG,
  retry: nested<RetryPolicy>({ when: FUNCTION, maxAttempts: WHOLE_NUMBER, delayMs: POSITIVE }),
  inline: FLAG,
  trusted: FLAG,
  timeoutMs: POSITIVE,
  background: CALL_CHECK,
  needsApproval: CALL_CHECK,
  approvalTimeoutMs: POSITIVE,
  taskQueue: FILLED_TEXT,
};

/** Declares a tool, inferring its input type from the schema. Throws if the declaration cannot work. */
export function defineTool<Input>(tool: Tool<Input>): Tool<Input> {
  checkDeclaration('Tool', tool, () => {
    const { name, description, input, execute } = tool;
    must(
      typeof name === 'string' && TOOL_NAME.test(name),
      'a name has 1 to 64 letters, digits, "_" or "-", and is not "default".',
    );
    applyRules(tool, 'builtin' in tool ? { ...TOOL_RULES, builtin: RECORD, child: RECORD } : TOOL_RULES);
    must(typeof description === 'string', '"description" must be a string.');
    must(typeof execute === 'function', '"execute" must be a function.');
    // A server that refuses the name would fail the workflow task for ever.
    must(Buffer.byteLength(tool.taskQueue ?? '') <= 255, 'a taskQueue has at most 255 bytes.');
    must(!(tool.inline && tool.taskQueue), 'an inline tool runs beside its workflow, so it cannot have a taskQueue.');
    must(!(tool.inline && tool.background), 'an inline tool runs beside its workflow, so not in the background.');
    must(!tool.retry || tool.retry.when, '"retry" needs "when", which says what errors are safe to retry.');
    must(jsonSchemaOf(input).type === 'object', '"input" must describe an object.');
  });
  return tool;
}

const jsonSchemas = new WeakMap<Schema, JsonObject>();

const compiled = new WeakMap<JsonSchema, Schema>();

function standardOf<Value>(given: Schema<Value> | JsonSchema): Schema<Value> {
  if (isObject(given) && !given['~standard'] && !compiled.has(given)) compiled.set(given, fromJsonSchema(given));
  const schema = (compiled.get(given as JsonSchema) ?? given) as Schema<Value>;
  must(
    schema?.['~standard']?.jsonSchema,
    'a schema must be a JSON Schema, or a Standard Schema that gives one, as those of zod 4 do.',
  );
  return schema;
}

export function jsonSchemaOf(given: Schema | JsonSchema): JsonObject {
  const schema = standardOf(given);
  if (!jsonSchemas.has(schema)) {
    const standard = schema['~standard'];
    const libraryOptions = standard.vendor === 'zod' ? ZOD_OPTIONS : undefined;
    // Some providers refuse the `$schema` keyword.
    const { $schema: _dialect, ...jsonSchema } = standard.jsonSchema.input({ target: 'draft-2020-12', libraryOptions });
    jsonSchemas.set(schema, jsonSchema as JsonObject);
  }
  return jsonSchemas.get(schema) as JsonObject;
}

const LISTED_ISSUES = 10;

export type Validated<Value> = { value: Value; problem?: undefined } | { problem: string };

/** The problem is worded for a model to act on. */
export async function validate<Value>(schema: Schema<Value> | JsonSchema, value: unknown): Promise<Validated<Value>> {
  try {
    const standard = standardOf(schema)['~standard'];
    const result = await standard.validate(value);
    const issues = result.issues ?? madeUpDates(value, result.value);
    if (!result.issues && issues.length === 0) return { value: result.value };
    const typed = standard.vendor === 'zod' ? revived(value, issues) : value;
    if (typed !== value) return await validate(schema, typed);
    return { problem: issuesText(issues.slice(0, LISTED_ISSUES).map(reworded)) };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

/** Like `validate`, but also refuses arguments that the schema would strip. */
export async function validateArguments<Value>(
  schema: Schema<Value> | JsonSchema,
  given: JsonObject,
): Promise<Validated<Value>> {
  const parsed = await validate(schema, given);
  const root = jsonSchemaOf(schema);
  // Check even if validation failed: a missing argument has often been given under another name.
  const kept = parsed.problem === undefined ? parsed.value : undefined;
  const dropped = droppedArguments(root, given, kept).slice(0, LISTED_ISSUES);
  if (dropped.length === 0) return parsed;
  const known = keysOf(formsOf(root, [root])).join(', ') || 'none';
  const unknown = `The tool has no such argument: ${dropped.join(', ')}. It takes: ${known}.`;
  return { problem: parsed.problem === undefined ? unknown : `${parsed.problem}. ${unknown}` };
}

export function issuesText(issues: readonly StandardSchemaV1.Issue[]): string {
  const lines = issues.map(({ path = [], message }) => {
    const where = path.map((segment) => String(typeof segment === 'object' ? segment.key : segment)).join('.');
    return where ? `${where}: ${message}` : message;
  });
  return lines.join('; ');
}
