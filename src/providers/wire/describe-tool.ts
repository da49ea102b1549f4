import type { JsonObject } from '../../protocol/json.js';
import type { ToolSchema } from '../../protocol/model.js';
import { wellFormed } from './well-formed.js';

/** Some servers refuse `$schema`, and others an object without `properties`. */
export function describeTool(tool: ToolSchema, schemaField: 'parameters' | 'input_schema'): JsonObject {
  const { $schema: _, ...schema } = tool.inputSchema;
  return wellFormed({
    name: tool.name,
    description: tool.description,
    [schemaField]: { type: 'object', properties: {}, ...schema },
  });
}
