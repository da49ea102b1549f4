import { MidcourseError, messageOf } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import type { Schema, Tool } from '../protocol/tool.js';

// `default` is the activity to which Temporal sends every name that is not registered.
const TOOL_NAME = /^(?!default$|__temporal_)[\w-]{1,64}$/;

/** Declares a tool, inferring its input type from the schema. Throws if the declaration cannot work. */
export function defineTool<Input>(tool: Tool<Input>): Tool<Input> {
  const refuse = (problem: string): never => {
    throw new MidcourseError('invalid-config', `Tool ${JSON.stringify(tool.name)}: ${problem}`);
  };
  if (typeof tool.name !== 'string' || !TOOL_NAME.test(tool.name)) {
    refuse('a name has 1 to 64 letters, digits, "_" or "-", and is not "default".');
  }
  if (typeof tool.description !== 'string') refuse('"description" must be a string.');
  if (typeof tool.execute !== 'function') refuse('"execute" must be a function.');
  if (tool.inline && tool.taskQueue) refuse('an inline tool runs beside its workflow, so it cannot have a taskQueue.');
  for (const field of ['timeoutMs', 'approvalTimeoutMs'] as const) {
    const value = tool[field];
    if (value !== undefined && !(Number.isFinite(value) && value > 0)) refuse(`"${field}" must be a positive number.`);
  }
  let type: unknown;
  try {
    type = jsonSchemaOf(tool.input).type;
  } catch (error) {
    refuse(`"input" must be a Standard Schema that gives JSON Schema, as zod 4 does (${messageOf(error)}).`);
  }
  if (type !== 'object') refuse('"input" must describe an object.');
  return tool;
}

export function jsonSchemaOf(schema: Schema): JsonObject {
  // Some providers refuse the `$schema` keyword.
  const { $schema: _dialect, ...jsonSchema } = schema['~standard'].jsonSchema.input({ target: 'draft-2020-12' });
  return jsonSchema as JsonObject;
}
