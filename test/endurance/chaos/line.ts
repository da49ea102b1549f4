import { setTimeout as sleep } from 'node:timers/promises';
import type { Thread } from '../../../dist/client/index.js';
import { isMidcourseError } from '../../../dist/protocol/errors.js';
import type { Stage } from './stage.js';
import type { Tally } from './tally.js';

const RESENT = 0.1;
const OUTAGES = ['server-unreachable', 'store-unavailable', 'thread-full', 'throttled'];

/** What the parties to one thread share. */
export interface Line {
  /** Through a client that has the store, once the stage says so. */
  readonly thread: Thread;
  stage: Stage;
  tally: Tally;
  /** Where the tools look for the files that open their gates. */
  folder: string;
  /** How long a call is held for an urgent steer to get past it. */
  holdMs: number;
  /** Fires when the run is out of time. */
  signal: AbortSignal;
}

/** Tries until it gets an answer, as a backend would. A failed try may have been accepted all the same. */
export async function persist<T>({ tally, signal }: Line, send: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await send();
    } catch (error: any) {
      signal.throwIfAborted();
      if (isMidcourseError(error) && !OUTAGES.includes(error.code)) throw error;
      tally(`retries after ${error.code ?? error.cause?.message ?? error.message}`);
      await sleep(200);
    }
  }
}

/** Resolves to the time at which it was accepted. Now and then it is sent again, as if the answer had been lost. */
export async function sendSurely(line: Line, chance: (share: number) => boolean, send: () => Promise<unknown>) {
  await persist(line, send);
  const acceptedAt = Date.now();
  if (chance(RESENT)) {
    line.tally('sends repeated');
    await persist(line, send);
  }
  return acceptedAt;
}

/** For a signal whose repeat may come after the thread's end. */
export function unlessClosed(error: unknown) {
  if (!isMidcourseError(error, 'thread-closed')) throw error;
}
