import type { WorkflowExecutionDescription } from '@temporalio/client';
import { MidcourseError } from '../protocol/errors.js';
import { WORKFLOW_TYPE } from '../protocol/names.js';
import { runUrl } from '../server/target.js';
import { isNamed, rpc } from './rpc.js';
import type { Address } from './session.js';

export interface ThreadDescription {
  id: string;
  open: boolean;
  /** The current execution. */
  runId: string;
  taskQueue: string;
  /** In the Temporal UI, if its address is known. */
  url?: string;
}

export type Execution = WorkflowExecutionDescription;

/** The current execution. Every operation starts here, so none can touch a workflow that is not a thread. */
export async function findExecution(address: Address): Promise<Execution | undefined> {
  const { client, threadId } = address;
  try {
    const execution = await rpc(address, () => client.workflow.getHandle(threadId).describe());
    if (execution.type === WORKFLOW_TYPE) return execution;
  } catch (error) {
    if (isNamed(error, 'WorkflowNotFoundError')) return undefined;
    if (!isNamed(error, 'NamespaceNotFoundError')) throw error;
    throw new MidcourseError('invalid-config', `The server has no namespace "${client.options.namespace}".`);
  }
  throw new MidcourseError(
    'thread-not-found',
    `${JSON.stringify(threadId)} is the id of a workflow that is not a thread.`,
  );
}

export async function currentExecution(address: Address): Promise<Execution> {
  const execution = await findExecution(address);
  if (execution) return execution;
  throw new MidcourseError('thread-not-found', `There is no thread ${JSON.stringify(address.threadId)}.`);
}

/** A description can catch an execution just as it hands over to the next. */
export function isOpen({ status }: Execution): boolean {
  return ['RUNNING', 'CONTINUED_AS_NEW', 'PAUSED'].includes(status.name);
}

export function closedError({ threadId }: Address, what = 'is closed. Resume it to go on'): MidcourseError {
  return new MidcourseError('thread-closed', `The thread ${JSON.stringify(threadId)} ${what}.`);
}

export function urlOf({ uiUrl, client, threadId }: Address, runId?: string): string | undefined {
  return uiUrl && runUrl(uiUrl, client.options.namespace, threadId, runId);
}

export function descriptionOf(address: Address, execution: Execution): ThreadDescription {
  const { runId, taskQueue } = execution;
  return { id: address.threadId, open: isOpen(execution), runId, taskQueue, url: urlOf(address) };
}
