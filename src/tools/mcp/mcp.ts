import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser';
import { TOOL_RULES } from '../../agents/define-tool.js';
import { MidcourseError, messageOf } from '../../protocol/errors.js';
import { FLAG } from '../../protocol/fields.js';
import { isObject } from '../../protocol/json.js';
import { checkSettings, FUNCTION } from '../../protocol/options.js';
import type { ToolSource } from '../../protocol/tool.js';
import { markAsConfig } from '../../system/config-files.js';
import { checkMcpConfig, labelOf, type McpConfig, type McpOptions } from './config.js';
import type { McpSource } from './source.js';

/**
 * The tools of an MCP server. Nothing is loaded, launched or connected until they are first needed, and the first
 * answer may take 60 s. A list that changes is read again, but a running turn keeps the tools that it began with.
 *
 * A name that is illegal or over 64 characters is rewritten, and a schema of over 32 KB is loosened. The model gets
 * text, resources, structured content, images and PDFs; other binary data is only named. A stdio message may have 64
 * MB. Credentials that the server repeats are hidden.
 */
export function mcp(config: McpConfig): Required<ToolSource> {
  checkMcpConfig(config);
  let source: Promise<McpSource> | undefined;
  return {
    async tools() {
      source ??= import('./source.js').then(({ McpSource }) => new McpSource(config));
      return (await source).tools();
    },
    async close() {
      const closing = source;
      source = undefined;
      await (await closing)?.close();
    },
  };
}

/**
 * The servers of a `.mcp.json` file, each with the same `options`. Only pass a file that you trust: it names programs.
 *
 * Each entry of `mcpServers` has `command`, `args`, `env` and `cwd`, or `url` and `headers`, and may be `optional` or
 * `disabled`. `${VAR}` must be set, and `${VAR:-default}` need not be. Subprocesses start in the file's folder.
 */
export function mcpFromFile(path: string, options: McpOptions = {}): Required<ToolSource>[] {
  const { needsApproval, approvalTimeoutMs, timeoutMs, taskQueue } = TOOL_RULES;
  checkSettings('mcpFromFile', options, {
    optional: FLAG,
    filter: FUNCTION,
    needsApproval,
    approvalTimeoutMs,
    timeoutMs,
    taskQueue,
  });
  try {
    markAsConfig(path);
    return Object.entries(readServers(path))
      .filter(([, entry]) => !(isObject(entry) && entry.disabled === true))
      .map(([name, entry]) => mcp({ ...options, ...configOf(name, entry, dirname(path)) }));
  } catch (error) {
    throw new MidcourseError('invalid-config', `${path}: ${messageOf(error)}`);
  }
}

function readServers(path: string): Record<string, unknown> {
  const text = new TextDecoder().decode(readFileSync(path));
  const errors: ParseError[] = [];
  // Unlike JSON.parse, this gives a position without quoting the text, which may hold a key.
  const file: unknown = parse(text, errors, { allowTrailingComma: true });
  if (errors[0]) {
    const line = text.slice(0, errors[0].offset).split('\n').length;
    throw new Error(`not valid UTF-8 JSON at line ${line} (${printParseErrorCode(errors[0].error)}).`);
  }
  if (!isObject(file) || !isObject(file.mcpServers)) throw new Error('expected an object named "mcpServers".');
  return file.mcpServers;
}

/**
 * Reads one entry, whose fields `mcp` then checks. Other programs share the file, so an unknown field is reported
 * rather than refused.
 */
function configOf(name: string, entry: unknown, folder: string): McpConfig {
  const refuse = (problem: string): never => {
    throw new Error(`${labelOf({ name })}: ${problem}`);
  };
  const expand = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(expand);
    if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, expand(item)]));
    if (typeof value === 'number' || typeof value === 'boolean') return String(value);
    if (typeof value !== 'string') return value ?? undefined;
    return value.replace(/\$\{(\w+)(?::-([^}]*))?\}/g, (_, variable: string, fallback?: string) => {
      const found = process.env[variable];
      return found || (fallback ?? found ?? refuse(`the environment variable ${variable} is not set.`));
    });
  };
  if (!isObject(entry)) return refuse('expected an object.');
  const type = entry.type ?? (entry.url && !entry.command ? 'http' : 'stdio');
  const isHttp = type === 'http' || type === 'streamable-http';
  const known = ['type', 'disabled', 'optional', ...(isHttp ? ['url', 'headers'] : ['command', 'args', 'env', 'cwd'])];
  const unused = Object.keys(entry).filter((field) => !known.includes(field));
  if (unused.length > 0)
    process.emitWarning(`${labelOf({ name })}: midcourse does not use ${JSON.stringify(unused)}.`, 'MidcourseWarning');
  const shared = { name, ...('optional' in entry && { optional: entry.optional }) };
  if (isHttp) {
    return { ...shared, url: expand(entry.url), headers: expand(entry.headers) } as McpConfig;
  }
  if (type !== 'stdio') refuse(`the type ${JSON.stringify(type)} is not supported; use "stdio" or "http".`);
  const cwd = expand(entry.cwd) ?? '.';
  return {
    ...shared,
    command: expand(entry.command),
    args: expand(entry.args),
    env: expand(entry.env),
    cwd: typeof cwd === 'string' ? resolve(folder, cwd) : cwd,
  } as McpConfig;
}
