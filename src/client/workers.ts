import { tsToDate } from '@temporalio/common';
import { MidcourseError } from '../protocol/errors.js';
import { rpc } from './rpc.js';
import { currentExecution, type ExecutionInfo, type Session, type ThreadSession } from './session.js';
import { stuckError, taskFailureOf, throttlingOf } from './standstill.js';

export interface WorkerInfo {
  identity: string;
  /** ISO 8601. A worker that was killed stays listed for up to 70 s. */
  lastSeen: string;
}

const WORKFLOW_TASKS = 1;

/** A live worker polls at least once a minute, but the server lists dead ones for five. */
const SILENCE_MS = 70_000;

/** How long a caller waits for a result before asking whether anything is working on it. */
export const PATIENCE_MS = 10_000;

export async function workersOf(session: Session, taskQueue: string): Promise<WorkerInfo[]> {
  const { client } = session;
  const request = {
    namespace: client.options.namespace,
    taskQueue: { name: taskQueue },
    taskQueueType: WORKFLOW_TASKS,
  };
  const { pollers } = await rpc(session, () => client.workflowService.describeTaskQueue(request));
  return pollers
    .map(({ identity, lastAccessTime }) => ({
      identity: identity ?? '',
      lastSeen: tsToDate(lastAccessTime ?? {}).toISOString(),
    }))
    .filter(({ lastSeen }) => Date.now() - Date.parse(lastSeen) < SILENCE_MS);
}

export function noWorker(taskQueue: string, consequence: string): MidcourseError {
  const message = `No worker is serving the task queue "${taskQueue}", ${consequence}. Start one with \`midcourse worker\`.`;
  return new MidcourseError('no-worker', message);
}

/**
 * Runs `work`. If it is still going after `delayMs`, and no worker serves the thread or it is stuck, `onStandstill` gets
 * its execution, with the error for a stuck one.
 */
export async function watchingForWorkers<T>(
  session: ThreadSession,
  delayMs: number,
  onStandstill: (execution: ExecutionInfo, stuck?: MidcourseError) => void,
  work: () => Promise<T>,
): Promise<T> {
  let isOver = false;
  const check = async (): Promise<void> => {
    const execution = await currentExecution(session);
    const hasWorkers = (await workersOf(session, execution.taskQueue)).length > 0;
    const failure = hasWorkers && (await taskFailureOf(session, execution));
    if (failure && !isOver) onStandstill(execution, stuckError(session.threadId, failure));
    // Rule out throttling: workers whose polls are refused drop off the list too.
    if (!hasWorkers && !(await throttlingOf(session)) && !isOver) onStandstill(execution);
  };
  // Ignore errors here: if the server is unreachable, `work` fails with a better error.
  const timer = setTimeout(() => check().catch(() => {}), delayMs);
  try {
    return await work();
  } finally {
    isOver = true;
    clearTimeout(timer);
  }
}

/** Runs `work`, and warns if no worker serves the thread. It keeps waiting, since a worker may yet start. */
export function warningOfNoWorker<T>(session: ThreadSession, work: () => Promise<T>): Promise<T> {
  return watchingForWorkers(session, PATIENCE_MS, warnOfStandstill, work);
}

export function warnOfStandstill({ taskQueue, workflowId }: ExecutionInfo, stuck?: Error): void {
  const { message } = stuck ?? noWorker(taskQueue, `so the thread ${JSON.stringify(workflowId)} is waiting`);
  process.emitWarning(message, 'MidcourseWarning');
}
