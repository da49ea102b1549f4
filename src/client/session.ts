import {
  type Client,
  WorkflowClient,
  type WorkflowClientInterceptor,
  type WorkflowExecutionDescription,
} from '@temporalio/client';
import { runUrl } from '../connection/target.js';
import type { LiveSubscriber } from '../live/subscriber.js';
import { MidcourseError } from '../protocol/errors.js';
import type { Labels, ThreadMemo } from '../protocol/labels.js';
import { LABELS_MEMO, WORKFLOW_TYPE } from '../protocol/names.js';
import { ABORTABLE, checkOptions } from '../protocol/options.js';
import type { Store } from '../store/store.js';
import { rpc } from './rpc.js';

/** What all of one client's threads share. */
export interface Session {
  client: Client;
  taskQueue: string;
  uiUrl: string | undefined;
  /** Events in a page of history: as many as the connection's limit on message size allows. */
  pageSize: number;
  store: Store | undefined;
  /** Set if the server is the embedded one. */
  isSameServer?(): boolean;
  /** Loaded on first use, since most callers only send. */
  live(): Promise<LiveSubscriber>;
}

/** One thread on one server. */
export interface ThreadSession extends Session {
  threadId: string;
}

/** All that it takes to read one execution's history. */
export type HistorySource = Pick<ThreadSession, 'client' | 'threadId' | 'pageSize'>;

export interface Abortable {
  signal?: AbortSignal;
}

/** Checks the options of a method whose only option is `signal`, and returns the signal. */
export function signalIn(options: Abortable = {}): AbortSignal | undefined {
  checkOptions(options, ABORTABLE);
  return options.signal;
}

/** Goes by name, since a caller's client may come from another copy of the SDK. */
export function isNamed(error: unknown, name: string): boolean {
  return (error as Error | undefined)?.name === name;
}

export interface ThreadDescription {
  id: string;
  open: boolean;
  /** The current execution. */
  runId: string;
  taskQueue: string;
  labels?: Labels;
  /** The other task queues on which a tool call waits for a worker to take it. */
  awaitedQueues: string[];
  /** Why its workflow task keeps failing, if it does. */
  stuck?: string;
  /** The thread's page in the Temporal UI, if the UI's address is known. */
  url?: string;
}

const ACTIVITY_SCHEDULED = 1;

export type ExecutionInfo = WorkflowExecutionDescription;

/** The current execution. Every operation starts here, so none can touch a workflow that is not a thread. */
export async function findExecution(session: ThreadSession, signal?: AbortSignal): Promise<ExecutionInfo | undefined> {
  const { threadId } = session;
  try {
    const execution = await rpc(session, () => describe(session), signal);
    if (execution.type === WORKFLOW_TYPE) return execution;
  } catch (error) {
    if (isNamed(error, 'WorkflowNotFoundError')) return undefined;
    throw error;
  }
  throw new MidcourseError(
    'thread-not-found',
    `${JSON.stringify(threadId)} is the id of a workflow that is not a thread.`,
  );
}

/**
 * Describes the execution. If the client lacks the codec for the memo, which the SDK decodes, it asks again without the
 * memo.
 */
function describe({ client, threadId }: ThreadSession): Promise<ExecutionInfo> {
  return client.workflow
    .getHandle(threadId)
    .describe()
    .catch((error: unknown) => {
      if (!isNamed(error, 'ValueError')) throw error;
      const { connection, options } = client;
      const bare = new WorkflowClient({ connection, namespace: options.namespace, interceptors: [WITHOUT_MEMO] });
      return bare.getHandle(threadId).describe();
    });
}

const WITHOUT_MEMO: WorkflowClientInterceptor = {
  async describe(input, next) {
    const described = await next(input);
    return { ...described, workflowExecutionInfo: { ...described.workflowExecutionInfo, memo: undefined } };
  },
};

export async function currentExecution(session: ThreadSession, signal?: AbortSignal): Promise<ExecutionInfo> {
  const execution = await findExecution(session, signal);
  if (execution) return execution;
  throw new MidcourseError('thread-not-found', `There is no thread ${JSON.stringify(session.threadId)}.`);
}

/** `CONTINUED_AS_NEW` counts as open: a description can catch an execution just as it hands over to the next. */
export function isOpen({ status }: ExecutionInfo): boolean {
  return ['RUNNING', 'CONTINUED_AS_NEW', 'PAUSED'].includes(status.name);
}

export function wasTerminated({ status }: ExecutionInfo): boolean {
  return status.name === 'TERMINATED' || status.name === 'TIMED_OUT';
}

export function closedError({ threadId }: ThreadSession, what = 'is closed. Resume it to go on'): MidcourseError {
  return new MidcourseError('thread-closed', `The thread ${JSON.stringify(threadId)} ${what}.`);
}

export function urlOf({ uiUrl, client, threadId }: ThreadSession, runId?: string): string | undefined {
  return uiUrl && runUrl(uiUrl, client.options.namespace, threadId, runId);
}

export function descriptionOf(session: ThreadSession, execution: ExecutionInfo): ThreadDescription {
  const { runId, taskQueue, raw } = execution;
  const unclaimed = raw.pendingActivities?.filter(({ state }) => state === ACTIVITY_SCHEDULED) ?? [];
  const queues = new Set(unclaimed.map(({ activityOptions }) => activityOptions?.taskQueue?.name ?? taskQueue));
  const awaitedQueues = [...queues].filter((queue) => queue !== taskQueue);
  const labels = (execution.memo as ThreadMemo | undefined)?.[LABELS_MEMO];
  return {
    id: session.threadId,
    open: isOpen(execution),
    runId,
    taskQueue,
    labels,
    awaitedQueues,
    url: urlOf(session),
  };
}
