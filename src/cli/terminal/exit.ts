import { constants } from 'node:os';
import { CommanderError } from 'commander';
import { type ErrorCode, isMidcourseError, messageOf } from '../../protocol/errors.js';
import { note, printJson } from './output.js';

export const EXIT = {
  ok: 0,
  failed: 1,
  usage: 2,
  notFound: 3,
  /** The thread is not in a state to take this: closed, taken, or the control was stale. */
  refused: 4,
  /** The server, a worker or the store is missing, or does not serve this. */
  unavailable: 5,
  /** The turn was interrupted, refused or cut short, or reached a limit. */
  incomplete: 6,
} as const;

const EXIT_CODES: Partial<Record<ErrorCode, number>> = {
  'invalid-input': EXIT.usage,
  'invalid-config': EXIT.usage,
  'thread-not-found': EXIT.notFound,
  'steer-not-found': EXIT.notFound,
  'control-not-found': EXIT.notFound,
  'step-not-found': EXIT.notFound,
  'file-not-found': EXIT.notFound,
  'schedule-not-found': EXIT.notFound,
  'schedule-exists': EXIT.refused,
  'history-expired': EXIT.notFound,
  'thread-closed': EXIT.refused,
  'thread-exists': EXIT.refused,
  'thread-open': EXIT.refused,
  'prompt-rejected': EXIT.refused,
  'thread-full': EXIT.refused,
  'thread-stuck': EXIT.unavailable,
  'server-untrusted': EXIT.unavailable,
  'access-denied': EXIT.unavailable,
  throttled: EXIT.unavailable,
  'no-worker': EXIT.unavailable,
  'server-unreachable': EXIT.unavailable,
  'store-unavailable': EXIT.unavailable,
};

export function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  return (isMidcourseError(error) ? EXIT_CODES[error.code] : undefined) ?? EXIT.failed;
}

/** What a command throws ends up here. `MIDCOURSE_DEBUG` adds the stack. */
export function reportError(error: unknown, json: boolean): void {
  // Commander has printed its own.
  if (error instanceof CommanderError) return;
  const message = messageOf(error);
  note(`midcourse: ${message}`);
  if (process.env.MIDCOURSE_DEBUG) note(String((error as Error | undefined)?.stack));
  if (json) printJson({ error: { code: isMidcourseError(error) ? error.code : 'failed', message } });
}

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

export type StopSignal = (typeof SIGNALS)[number];

/** Signals this close together count as one: a terminal and a wrapper such as npx each pass on the same Ctrl-C. */
const ECHO_MS = 300;

/** Resolves at the first SIGINT or SIGTERM. A second one ends the process at once. */
export function stopSignal(): Promise<StopSignal> {
  return new Promise((resolve) => {
    let firstAt: number | undefined;
    for (const signal of SIGNALS) {
      process.on(signal, () => {
        firstAt ??= Date.now();
        if (Date.now() - firstAt > ECHO_MS) process.exit(exitCodeAfter(signal));
        resolve(signal);
      });
    }
  });
}

export function exitCodeAfter(signal: StopSignal): number {
  return 128 + constants.signals[signal];
}
