import type { AwaitWorkflowInput, ShareFilesInput } from '../protocol/activities.js';
import { endOfFailure, type WorkflowEnd } from '../protocol/workflow-end.js';
import { needStore } from '../store/store.js';
import type { Attempt } from './attempts.js';
import type { Services } from './services.js';

/**
 * Waits for a child workflow's end. Temporal notifies only the execution that started the child, so later executions
 * use this.
 */
export async function awaitWorkflow(
  { context: { client }, signal }: Attempt,
  input: AwaitWorkflowInput,
): Promise<WorkflowEnd> {
  try {
    return {
      how: 'completed',
      value: await client.withAbortSignal(signal, () => client.workflow.result(input.workflowId)),
    };
  } catch (error) {
    if (!['WorkflowFailedError', 'WorkflowNotFoundError'].includes((error as Error).name)) throw error;
    return endOfFailure(error);
  }
}

/** Copies stored files to a child, since a reference is valid only within its own thread. */
export async function shareFiles(
  { store }: Services,
  { threadId }: Attempt,
  { to, refs }: ShareFilesInput,
): Promise<true> {
  const content = needStore(store, 'This worker');
  for (const ref of refs) await content.of(to).put(await content.of(threadId).get(ref), ref);
  return true;
}
