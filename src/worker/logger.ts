import { types } from 'node:util';
import { DefaultLogger, type LogEntry, type Logger, type LogLevel } from '@temporalio/worker';
import { MidcourseError } from '../protocol/errors.js';
import { checkSettings, TEXT } from '../protocol/options.js';

export interface LoggerOptions {
  format?: 'json' | 'text';
  /** `info` by default. */
  level?: LogLevel | Lowercase<LogLevel>;
}

type Fields = Record<string, unknown>;

const LEVELS = ['TRACE', 'DEBUG', 'INFO', 'WARN', 'ERROR'];
const MAX_CAUSES = 5;

/** The SDK's own records can hold whole tasks with their payloads, and the worker's options. Only these pass. */
const SDK_FIELDS = new Set([
  ...['namespace', 'taskQueue', 'runId', 'workflowType', 'activityId', 'activityType', 'attempt'],
  ...['state', 'status', 'durationMs', 'error', 'err', 'target', 'ifaceName', 'fnName'],
]);

/** Writes one line a record to standard error. Install it with `Runtime.install({ logger })`. */
export function createLogger(options: LoggerOptions = {}): Logger {
  checkSettings('the logger', options, { format: TEXT, level: TEXT });
  const { format = 'text', level = 'info' } = options;
  const toLine = format === 'json' ? toJson : toText;
  if (format !== 'json' && format !== 'text') throw unknown('format', format, ['json', 'text']);
  if (!LEVELS.includes(level.toUpperCase())) throw unknown('level', level, LEVELS);
  return new DefaultLogger(level.toUpperCase() as LogLevel, (entry) => {
    process.stderr.write(`${escapeControls(toLine(recordOf(entry)))}\n`);
  });
}

function unknown(what: string, value: string, known: string[]): MidcourseError {
  const choices = known.join(', ').toLowerCase();
  return new MidcourseError('invalid-config', `The log ${what} ${JSON.stringify(value)} is not one of ${choices}.`);
}

function recordOf({ timestampNanos, level, message, meta = {} }: LogEntry): Fields {
  const { sdkComponent: component, workflowId: threadId, workflowRunId, taskToken: _, ...rest } = meta;
  const isSdk = component === 'worker' || component === 'core';
  const fields = Object.entries(rest).filter(([name]) => !isSdk || SDK_FIELDS.has(name));
  const head = {
    time: new Date(Number(timestampNanos / 1_000_000n)).toISOString(),
    level: level.toLowerCase(),
    message,
  };
  // `head` comes first to set the order, and last so that no other field overwrites it.
  return { ...head, threadId, runId: workflowRunId, component, ...Object.fromEntries(fields), ...head };
}

function toJson(record: Fields): string {
  return `{${pairsOf(record, (name, json) => `${JSON.stringify(name)}:${json}`).join(',')}}`;
}

function toText({ time, level, message, ...fields }: Fields): string {
  const pairs = pairsOf(fields, (name, json) => `${name}=${json.replace(/^"([\w.:/-]+)"$/, '$1')}`);
  return [time, String(level).toUpperCase().padEnd(5), message, ...pairs].join(' ');
}

/** Serializes field by field, so that one circular value does not lose the whole record. */
function pairsOf(fields: Fields, join: (name: string, json: string) => string): string[] {
  return Object.entries(fields).flatMap(([name, value]) => {
    try {
      const json = JSON.stringify(plain(value), (_, nested) => plain(nested));
      return json === undefined ? [] : join(name, json);
    } catch {
      return join(name, '"[not serializable]"');
    }
  });
}

/** An error's other properties stay out: a failure's details hold results, and an HTTP error holds its request. */
function plain(value: unknown, depth = 0): unknown {
  if (typeof value === 'bigint') return String(value);
  if (!types.isNativeError(value)) return value;
  const { name, message, stack, cause, code, type } = value as Error & { code?: unknown; type?: unknown };
  const hasCause = types.isNativeError(cause) && depth < MAX_CAUSES;
  return {
    name,
    message,
    code,
    type,
    stack: stack || undefined,
    cause: hasCause ? plain(cause, depth + 1) : undefined,
  };
}

/** Escapes control characters, so that a record stays on one line and a thread's id cannot drive the terminal. */
function escapeControls(line: string): string {
  return line.replace(
    /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
