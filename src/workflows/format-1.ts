import { CancellationScope, ParentClosePolicy, startChild } from '@temporalio/workflow';
import { record } from '../core/execution.js';
import { WORKFLOW_TYPE } from '../protocol/names.js';
import type { TurnInput } from '../protocol/workflow.js';
import { endOfFailure, type WorkflowEnd } from '../protocol/workflow-end.js';
import { type BatchCall, finish, keepResult, needsKeeping } from './calls.js';
import { outcomeOfChild } from './elsewhere.js';
import { inFlight } from './perform.js';

/**
 * Runs a child as release 0.1.0 did: tied to the execution that started it, so a rollover has to wait for the child.
 */
export async function runChildOfFormat1(
  call: BatchCall,
  options: { workflowId: string },
  job: TurnInput & { agent: string },
): Promise<void> {
  const { execution, ref } = call;
  execution.attended.add(ref.call);
  const end = await inFlight(execution, ref.call, () => {
    const { cancelRequested } = CancellationScope.current();
    return CancellationScope.nonCancellable(async () => {
      const parentClosePolicy = ParentClosePolicy.REQUEST_CANCEL;
      const child = await startChild(WORKFLOW_TYPE, { ...options, args: [job], parentClosePolicy }).catch(endOfFailure);
      if ('how' in child) return child;
      record(execution, { type: 'child.started', ...ref, threadId: options.workflowId, agent: job.agent });
      // The signal fails only if the child has closed by itself.
      cancelRequested.catch(() => child.signal('interrupt', { close: true, from: 'its parent' })).catch(() => {});
      return child.result().then((value): WorkflowEnd => ({ how: 'completed', value }), endOfFailure);
    });
  });
  const outcome = outcomeOfChild(call, end);
  finish(
    call,
    needsKeeping(call, outcome.text) ? { ...outcome, whole: await keepResult(call, outcome.text) } : outcome,
  );
}
