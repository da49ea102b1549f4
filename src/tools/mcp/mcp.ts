import type { ToolSource } from '../../protocol/tool.js';
import { checkMcpConfig, type McpConfig } from './mcp-config.js';
import type { McpSource } from './mcp-source.js';

/** The tools of an MCP server. Nothing is loaded, launched or connected until they are first needed. */
export function mcp(config: McpConfig): Required<ToolSource> {
  checkMcpConfig(config);
  let source: Promise<McpSource> | undefined;
  return {
    async tools() {
      source ??= import('./mcp-source.js').then(({ McpSource }) => new McpSource(config));
      return (await source).tools();
    },
    async close() {
      const closing = source;
      source = undefined;
      await (await closing)?.close();
    },
  };
}
