import { optionalTsToDate } from '@temporalio/common';
import { GRPC, grpcCodeOf } from '../connection/failures.js';
import type { Heartbeat } from '../protocol/activities.js';
import { isMidcourseError, MidcourseError, messageOf } from '../protocol/errors.js';
import { preview } from '../protocol/text.js';
import type { Status, TranscriptPage } from '../protocol/workflow.js';
import { decode, type Payloads } from './history/pages.js';
import { despiteThrottling, rpcOnce } from './rpc.js';
import {
  closedError,
  currentExecution,
  descriptionOf,
  type ExecutionInfo,
  isNamed,
  isOpen,
  type ThreadDescription,
  type ThreadSession,
  wasTerminated,
} from './session.js';
import { stuckError, taskFailureOf, throttlingOf } from './standstill.js';
import { noWorker, watchingForWorkers, workersOf } from './workers.js';

const POLLER_CHECK_MS = 1000;

/** Long enough for the server to give up on a dead worker, and hand the query to a live one. */
const TIMEOUT_MS = 10_000;

/** While two releases run, a query can reach a worker that is too old for the thread. */
const TRIES_AT_OTHER_WORKERS = 12;

function notAnswered(taskQueue: string, cause: unknown): MidcourseError {
  const message = `No worker on the task queue "${taskQueue}" has answered for this thread (${preview(messageOf(cause))}). Check that one is running, and see its log. If workers of an earlier release of midcourse still run, replace them.`;
  return new MidcourseError('no-worker', message, { cause });
}

/**
 * Queries a thread. If no answer comes, the error says why: no worker, a failing workflow task or a throttled
 * namespace.
 */
export function query<Result>(
  session: ThreadSession,
  execution: ExecutionInfo,
  name: string,
  ...args: unknown[]
): Promise<Result> {
  return despiteThrottling(session, () => queryOnce(session, execution, name, args));
}

async function queryOnce<Result>(
  session: ThreadSession,
  execution: ExecutionInfo,
  name: string,
  args: unknown[],
): Promise<Result> {
  const { client, threadId } = session;
  const { taskQueue } = execution;
  const handle = client.workflow.getHandle(threadId, isOpen(execution) ? undefined : execution.runId);
  const controller = new AbortController();
  const noneThere = (): MidcourseError => noWorker(taskQueue, 'and only a worker can answer a query');
  const giveUp = (_: ExecutionInfo, stuck?: MidcourseError): void => {
    // Keep waiting for a stuck task, whose next attempt may answer. After a third attempt the server refuses queries
    // itself.
    if (!stuck) controller.abort(noneThere());
  };
  const timer = setTimeout(
    () => controller.abort(notAnswered(taskQueue, `no answer came in ${TIMEOUT_MS / 1000} s`)),
    TIMEOUT_MS,
  );
  const ask = async (): Promise<Result> => {
    for (let tries = 1; ; tries++) {
      try {
        return await rpcOnce(session, () => handle.query<Result, unknown[]>(name, ...args), controller.signal);
      } catch (error) {
        // The SDK uses this error name for any query that a worker fails to answer.
        if (!isNamed(error, 'QueryNotRegisteredError')) throw error;
        if (tries === TRIES_AT_OTHER_WORKERS) throw notAnswered(taskQueue, error);
        // Reset the sticky queue, or the server would keep asking the worker that ran the thread last.
        const request = {
          namespace: client.options.namespace,
          execution: { workflowId: threadId, runId: execution.runId },
        };
        await rpcOnce(session, () => client.workflowService.resetStickyTaskQueue(request)).catch(() => {});
      }
    }
  };
  try {
    return await watchingForWorkers(session, POLLER_CHECK_MS, giveUp, ask);
  } catch (error) {
    // The server gives this code for a task queue without workers, a failing task, and an execution that no worker ever
    // ran.
    const isRefused = grpcCodeOf(error) === GRPC.failedPrecondition;
    if (!isRefused && !isMidcourseError(error, 'no-worker')) throw error;
    const throttling = await throttlingOf(session);
    if (throttling) throw throttling;
    if ((await workersOf(session, taskQueue)).length === 0) throw noneThere();
    if (isRefused && wasTerminated(execution))
      throw closedError(session, 'was terminated before any worker had run it');
    const failure = await taskFailureOf(session, await currentExecution(session));
    if (failure) throw stuckError(threadId, failure);
    throw isRefused ? noneThere() : error;
  } finally {
    clearTimeout(timer);
  }
}

/** All that the workflow holds of the working transcript. With a store that is a tail, which follows `offset`. */
export async function queryTranscript(session: ThreadSession, execution: ExecutionInfo): Promise<TranscriptPage> {
  let held: TranscriptPage | undefined;
  for (;;) {
    const from = held ? held.from + held.entries.length : 0;
    const page: TranscriptPage = await query(session, execution, 'transcript', { from });
    const isStale = held && page.compactions !== held.compactions;
    // The workflow may have let go of more entries since the last page.
    if (held && page.from === from) held = { ...held, entries: held.entries.concat(page.entries), length: page.length };
    else held = page;
    if (isStale) held = undefined;
    if (held && held.from + held.entries.length >= held.length) return held;
  }
}

type PendingActivity = NonNullable<ExecutionInfo['raw']['pendingActivities']>[number];

const ACTIVITY_STARTED = 2;
const ACTIVITY_GIVEN_UP = 3;

export interface ThreadStatus extends Status, ThreadDescription {
  /** Set while a request or a call is being retried. The workflow does not see attempts; the server does. */
  retrying?: { attempt: number; reason: string; nextAt?: string };
}

export async function queryStatus(session: ThreadSession): Promise<ThreadStatus> {
  const execution = await currentExecution(session);
  const description = descriptionOf(session, execution);
  const status = await query<Status>(session, execution, 'status');
  // A terminated workflow never learns that it has closed.
  const phase = description.open ? status.phase : 'closed';
  return {
    ...description,
    ...status,
    phase,
    state: description.open || status.state === 'failed' ? status.state : 'closed',
    retrying: description.open ? await retryOf(session, execution) : undefined,
  };
}

async function retryOf(session: ThreadSession, { raw }: ExecutionInfo): Promise<ThreadStatus['retrying']> {
  const read = <Value>({ activityId }: PendingActivity, payloads: Payloads): Promise<Value | undefined> =>
    decode(session, payloads, { activity: { activityId: activityId ?? undefined, isLocal: false } });
  // An attempt that waits for the store says so in its heartbeats.
  for (const running of raw.pendingActivities?.filter(({ state }) => state === ACTIVITY_STARTED) ?? []) {
    const reason = (await read<Heartbeat>(running, running.heartbeatDetails?.payloads))?.waitingFor;
    if (reason) return { attempt: running.attempt ?? 0, reason };
  }
  const pending = raw.pendingActivities?.find(({ lastFailure, state }) => lastFailure && state !== ACTIVITY_GIVEN_UP);
  if (!pending) return undefined;
  const reason = await read<string>(pending, pending.lastFailure?.applicationFailureInfo?.details?.payloads);
  return {
    attempt: pending.attempt ?? 0,
    reason: reason ?? 'The worker was lost.',
    nextAt: optionalTsToDate(pending.nextAttemptScheduleTime)?.toISOString(),
  };
}
