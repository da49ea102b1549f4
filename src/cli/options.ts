import { type Command, InvalidArgumentError } from 'commander';
import type { JsonObject } from '../protocol/json.js';

export interface ConnectionOptions {
  address?: string;
  namespace?: string;
  profile?: string;
  taskQueue?: string;
  config?: string;
}

export interface CommonOptions extends ConnectionOptions {
  json?: boolean;
}

/** These choose what a worker in this process runs. */
export interface AgentOptions {
  model?: string;
  write?: boolean;
  shell?: boolean;
  unattended?: boolean;
  mcp?: string;
}

export function withConnectionOptions(command: Command): Command {
  return command
    .optionsGroup('Connection:')
    .option('--config <file>', 'the config (default: midcourse.config.* in this folder)', notBlank)
    .option('--address <host:port>', 'the Temporal server (default: TEMPORAL_ADDRESS, else the embedded one)', notBlank)
    .option('--namespace <name>', 'the Temporal namespace', notBlank)
    .option('--profile <name>', "a profile in Temporal's temporal.toml", notBlank)
    .option('--task-queue <name>', "the task queue (default: the config's, else midcourse)", notBlank)
    .optionsGroup('Options:');
}

/** With `--json`. */
export function withCommonOptions(command: Command): Command {
  return withConnectionOptions(command.option('--json', 'print JSON'));
}

export function withAgentOptions(command: Command): Command {
  return command
    .optionsGroup('Agent:')
    .option('--model <provider/name>', "the model, also in place of a config's", notBlank)
    .option('--write', 'let the default agent write and edit files, with approval')
    .option('--shell', 'let the default agent run commands, with approval; this is no sandbox')
    .option('--unattended', 'do not ask for approval of writes, commands and MCP calls')
    .option('--mcp <file>', 'give the default agent the servers of a .mcp.json file, with approval', notBlank)
    .optionsGroup('Options:');
}

/** An unset shell variable must not stand for the default. */
export function notBlank(value: string): string {
  if (value.trim() === '') throw new InvalidArgumentError('It is empty.');
  return value;
}

export function wholeNumber(min: number, max = Number.MAX_SAFE_INTEGER): (value: string) => number {
  return (value) => {
    if (/^\d+$/.test(value) && Number(value) >= min && Number(value) <= max) return Number(value);
    const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
    throw new InvalidArgumentError(`It must be a whole number ${range}.`);
  };
}

export function jsonObject(value: string): JsonObject {
  try {
    const parsed = JSON.parse(value);
    if (Object.getPrototypeOf(parsed) === Object.prototype) return parsed;
  } catch {}
  throw new InvalidArgumentError('It must be a JSON object.');
}
