export { mcp } from './mcp/mcp.js';
export type { McpConfig, McpOptions } from './mcp/mcp-config.js';
export { mcpFromFile } from './mcp/mcp-from-file.js';
export { type WorkspaceOptions, workspaceTools } from './workspace/workspace-tools.js';
