import { setTimeout as sleep } from 'node:timers/promises';
import type { ThreadDescription } from '../../client/index.js';
import { isMidcourseError, MidcourseError } from '../../protocol/errors.js';
import { findRun, isHosted, takeUpAdvice } from '../runs/record.js';
import { workerCommand } from '../terminal/command-line.js';
import { note } from '../terminal/output.js';
import type { ConnectedThread } from './command.js';

/** Time for a worker that is starting to show itself. */
const GRACE_MS = 2000;

/** What to tell the user, if the thread is open and no worker moves it on. */
export async function missingWorkerWarning(connected: ConnectedThread): Promise<string | undefined> {
  return (await holdUpOf(connected))?.message;
}

async function holdUpOf(connected: ConnectedThread): Promise<MidcourseError | undefined> {
  const description = await connected.thread.describe();
  if (!description.open) return undefined;
  const advice = await workerAdvice(connected, description);
  if (!advice && !description.stuck) return undefined;
  // Imported here, since a top-level import would make `--help` load Temporal's client.
  const { stuckError, throttlingOf } = await import('../../client/standstill.js');
  if (!advice) return stuckError(description.id, description.stuck ?? '');
  return (await throttlingOf({ client: connected.client.temporal })) ?? new MidcourseError('no-worker', advice);
}

async function workerAdvice(
  { client, options }: ConnectedThread,
  { id, taskQueue, awaitedQueues }: ThreadDescription,
): Promise<string | undefined> {
  for (const queue of awaitedQueues) {
    if ((await client.workers(queue)).length > 0) continue;
    return `A tool call waits for a worker on its own task queue. Start one with \`${workerCommand(options, queue)}\`.`;
  }
  const problem = `No worker is serving the thread ${JSON.stringify(id)}.`;
  // The server lists a killed worker for another minute, but a run's record tells at once.
  const run = findRun(taskQueue);
  if (run) return isHosted(run) ? undefined : `${problem} ${takeUpAdvice(run, options)}`;
  if ((await client.workers(taskQueue)).length > 0) return undefined;
  return `${problem} Start one with \`${workerCommand(options, taskQueue)}\`.`;
}

export async function warnIfNoWorker(connected: ConnectedThread): Promise<void> {
  const warning = await missingWorkerWarning(connected);
  if (warning) note(warning);
}

/** Why a thread is not getting on. No live event tells of a wait for the store or for a summary. */
export async function standstillWarning(connected: ConnectedThread): Promise<string | undefined> {
  const missing = await missingWorkerWarning(connected);
  if (missing) return missing;
  const { blocked, retrying } = await connected.thread.status();
  const reason = blocked ?? retrying?.reason;
  return reason && `Waiting: ${reason}`;
}

/** Runs `work`, and meanwhile calls `warn` each time that the thread is found to have lost its workers, or to have a new `warningOf`. */
export async function watchingWorkers<T>(
  connected: ConnectedThread,
  warn: (text: string) => void,
  work: Promise<T>,
  warningOf = missingWorkerWarning,
): Promise<T> {
  const over = new AbortController();
  const keepLooking = async (): Promise<void> => {
    let last: string | undefined;
    for (let wait = GRACE_MS; ; wait = 5 * GRACE_MS) {
      await sleep(wait, undefined, { signal: over.signal });
      const warning = await warningOf(connected).catch(() => last);
      if (warning && warning !== last && !over.signal.aborted) warn(warning);
      last = warning;
    }
  };
  keepLooking().catch(() => {});
  return work.finally(() => over.abort());
}

/** Fails a query that no worker is there to answer, with the command that starts the right one. */
export function needingWorker<T>(connected: ConnectedThread, query: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const explained = query.catch(async (error: unknown) => {
      throw (isMidcourseError(error, 'no-worker') && (await holdUpOf(connected))) || error;
    });
    // The query retries through throttling, so throttling is only a warning.
    const warningOf = async (): Promise<string | undefined> => {
      const holdUp = await holdUpOf(connected);
      if (holdUp?.code === 'throttled') return holdUp.message;
      if (holdUp) reject(holdUp);
      return undefined;
    };
    watchingWorkers(connected, note, explained, warningOf).then(resolve, reject);
  });
}
