import type { JsonObject } from '../../protocol/json.js';
import { isObject } from '../../protocol/json.js';
import type { Schema, Tool, ToolContext } from '../../protocol/tool.js';
import type { McpConfig } from './mcp-config.js';
import { portableSchema } from './portable-schema.js';
import { toolName } from './tool-name.js';

const DESCRIPTION_LENGTH = 8192;

type Call = (tool: string, input: JsonObject, context: ToolContext) => Promise<unknown>;

/** A server's list as our tools, sorted by name. Its annotations are its own word, and so decide nothing. */
export function toTools(listed: unknown[], config: McpConfig, call: Call): Tool[] {
  const { filter = () => true, needsApproval, approvalTimeoutMs, timeoutMs, taskQueue } = config;
  const tools = new Map<string, Tool<JsonObject>>();
  for (const entry of listed.filter(isObject)) {
    const { name, description, execution } = entry;
    const runsOnlyAsTask = isObject(execution) && execution.taskSupport === 'required';
    if (typeof name !== 'string' || runsOnlyAsTask || !filter(name)) continue;
    const ours = toolName(config.name, name);
    tools.set(ours, {
      name: ours,
      description: (typeof description === 'string' && description ? description : name)
        .slice(0, DESCRIPTION_LENGTH)
        .toWellFormed(),
      input: toSchema(portableSchema(entry.inputSchema)),
      execute: (input, context) => call(name, input, context),
      needsApproval:
        typeof needsApproval === 'function' ? (input, context) => needsApproval(name, input, context) : needsApproval,
      approvalTimeoutMs,
      timeoutMs,
      taskQueue,
    });
  }
  return [...tools.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** The server checks the input against its own schema. */
function toSchema(jsonSchema: JsonObject): Schema<JsonObject> {
  return {
    '~standard': {
      version: 1,
      vendor: 'midcourse',
      validate: (value) => (isObject(value) ? { value } : { issues: [{ message: 'Expected an object' }] }),
      jsonSchema: { input: () => jsonSchema, output: () => jsonSchema },
    },
  };
}
