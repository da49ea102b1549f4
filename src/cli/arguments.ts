import { existsSync, readFileSync, statSync } from 'node:fs';
import { userInfo } from 'node:os';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { MidcourseError, messageOf } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import { LABELS, type Labels } from '../protocol/labels.js';
import { LIMITS } from '../protocol/limits.js';
import type { Image } from '../protocol/model.js';
import { fileType } from '../tools/file-type.js';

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

/** The connection options, plus `--json`. */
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

/** For an operand that is a thread's id or a saved history. */
export function isHistoryFile(source: string): boolean {
  return /\.json$/i.test(source) || (existsSync(source) && !statSync(source).isDirectory());
}

/** `--label`, which can be repeated. */
export function labelOption(description: string): Option {
  return new Option('--label <name=value>', `${description}; can be repeated`).argParser<Labels>(
    (pair, labels = {}) => {
      const [, name, text] = /^([^=]*)=(.*)$/s.exec(pair) ?? [];
      if (name === undefined) throw new InvalidArgumentError('It must be NAME=VALUE.');
      if (Object.hasOwn(labels, name)) throw new InvalidArgumentError('That label is given twice.');
      try {
        return LABELS.parse({ ...labels, [name]: text }, 'labels');
      } catch (error) {
        throw new InvalidArgumentError(`Invalid label: ${messageOf(error)}.`);
      }
    },
  );
}

/** The operand itself, or standard input for `-` and for none. */
export async function readText(operand: string | undefined): Promise<string> {
  if (operand !== undefined && operand !== '-') return operand;
  if (operand === undefined && process.stdin.isTTY) refuse('Give the text as an argument, or pipe it in.');
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > LIMITS.promptBytes) refuse(`Standard input is over the limit of ${LIMITS.promptBytes / 1024} KB.`);
    chunks.push(chunk);
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks)).replaceAll('\r\n', '\n').trimEnd();
  } catch {
    return refuse('Standard input is not UTF-8 text.');
  }
}

function refuse(problem: string): never {
  throw new MidcourseError('invalid-input', problem);
}

/** Who messages and controls are from, unless `--from` says otherwise. */
export function osUser(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container may run under a user id that has no name.
    return undefined;
  }
}

/** The option for attachments. Its values arrive as `image`. */
export function imageOption(): Option {
  return new Option('--file, --image <path>', 'attach an image or a PDF; may be repeated').argParser(addImage);
}

function addImage(path: string, earlier: Image[] = []): Image[] {
  try {
    return [...earlier, readAttachment(path)];
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

/** Without a store the client has a lower limit, and says so itself. */
export function readAttachment(path: string): Image {
  const stats = statSync(path);
  if (!stats.isFile()) throw new Error('It is not a file.');
  if (stats.size > LIMITS.fileBytes) throw new Error(`It is over the limit of ${LIMITS.fileBytes / 2 ** 20} MB.`);
  const bytes = readFileSync(path);
  const mediaType = fileType(bytes);
  if (!mediaType) throw new Error('It is not a PNG, JPEG, GIF or WebP image, or a PDF.');
  return { mediaType, data: bytes.toString('base64') };
}
