import { setTimeout as sleep } from 'node:timers/promises';
import type { Agents } from '../client/agents.js';
import type { ThreadDescription } from '../client/describe.js';
import type { Thread } from '../client/thread.js';
import { MidcourseError } from '../protocol/errors.js';
import { workerCommand } from './command-line.js';
import type { ConnectionOptions } from './options.js';
import { note } from './output.js';
import { findRun, isHosted } from './runs/run-record.js';
import { takeUpAdvice } from './runs/take-up-advice.js';

/** Time for a worker that is starting to show itself. */
const GRACE_MS = 2000;

export interface Subject {
  client: Agents;
  thread: Thread;
  options: ConnectionOptions;
}

/** What to tell the user, if the thread is open and no worker serves it. */
export async function unserved({ client, thread, options }: Subject): Promise<string | undefined> {
  const { open, taskQueue, awaitedQueues }: ThreadDescription = await thread.describe();
  if (!open) return undefined;
  for (const queue of awaitedQueues) {
    if ((await client.workers(queue)).length > 0) continue;
    return `A tool call waits for a worker on its own task queue. Start one with \`${workerCommand(options, queue)}\`.`;
  }
  const problem = `No worker is serving the thread ${JSON.stringify(thread.id)}.`;
  // The server lists a killed worker for another minute, but a run's record tells at once.
  const run = findRun(taskQueue);
  if (run) return isHosted(run) ? undefined : `${problem} ${takeUpAdvice(run, options)}`;
  if ((await client.workers(taskQueue)).length > 0) return undefined;
  return `${problem} Start one with \`${workerCommand(options, taskQueue)}\`.`;
}

export async function warnIfUnserved(subject: Subject): Promise<void> {
  const warning = await unserved(subject);
  if (warning) note(warning);
}

/** Runs `work`, and meanwhile calls `warn` each time that the thread is found to have lost its workers. */
export async function watchingWorkers<T>(subject: Subject, warn: (text: string) => void, work: Promise<T>): Promise<T> {
  const over = new AbortController();
  const keepLooking = async (): Promise<void> => {
    let last: string | undefined;
    for (let wait = GRACE_MS; ; wait = 5 * GRACE_MS) {
      await sleep(wait, undefined, { signal: over.signal });
      const warning = await unserved(subject).catch(() => last);
      if (warning && warning !== last && !over.signal.aborted) warn(warning);
      last = warning;
    }
  };
  keepLooking().catch(() => {});
  return work.finally(() => over.abort());
}

/** Fails a query that no worker is there to answer, with the command that starts the right one. */
export function needingWorker<T>(subject: Subject, query: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const fail = (warning: string): void => reject(new MidcourseError('no-worker', warning));
    const explained = query.catch(async (error: unknown) => {
      const warning = await unserved(subject);
      throw warning ? new MidcourseError('no-worker', warning) : error;
    });
    watchingWorkers(subject, fail, explained).then(resolve, reject);
  });
}
