import {
  type ApplicationFailure,
  CancellationScope,
  type ChildWorkflowFailure,
  ParentClosePolicy,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import { childAllowance } from '../core/budget.js';
import { record, spend } from '../core/thread.js';
import { lastReply } from '../core/transcript.js';
import { messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { WORKFLOW_TYPE } from '../protocol/names.js';
import type { TurnResult } from '../protocol/result.js';
import type { CallOutcome } from '../protocol/transcript.js';
import type { TurnInput } from '../protocol/workflow.js';
import { announce, type Call, finish } from './call.js';
import { inFlight } from './perform.js';

/** Runs a child agent as a job of its own, which can be steered at its own thread id. */
export async function runChild(call: Call, agent: string): Promise<void> {
  const { run, turn, ref, input } = call;
  const { state } = run;
  const parent = childAllowance(state, turn, countChildCalls(call));
  if (parent.depth > LIMITS.childDepth) {
    const text = `Agents can be nested at most ${LIMITS.childDepth} deep. Do this task yourself.`;
    return finish(call, { status: 'error', text, trusted: true });
  }
  const threadId = `${workflowInfo().workflowId}.${ref.call}`;
  const job = { agent, prompt: String(input.task), context: state.context, parent };
  turn.calls[ref.call] = { state: 'child', threadId };
  announce(call);
  try {
    const result = await inFlight(run, () => runJob(call, threadId, job));
    spend(state, result.usage);
    finish(call, outcomeOf(result));
  } catch (error) {
    const cause = messageOf((error as ChildWorkflowFailure).cause ?? error);
    finish(call, {
      status: 'unknown',
      text: `The agent ended without a result (${cause}). It may have done part of the task.`,
    });
  }
}

function runJob({ run, ref }: Call, threadId: string, job: TurnInput & { agent: string }): Promise<TurnResult> {
  const { cancelRequested } = CancellationScope.current();
  // A cancelled workflow returns nothing, so the child is interrupted instead, and its usage still counts.
  return CancellationScope.nonCancellable(async () => {
    const child = await startChild<(input: TurnInput) => Promise<TurnResult>>(WORKFLOW_TYPE, {
      workflowId: threadId,
      args: [job],
      staticSummary: `Child agent ${ref.tool}`,
      parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
    });
    record(run, { type: 'child.started', ...ref, threadId, agent: job.agent });
    // The signal fails only if the child has closed by itself.
    cancelRequested.catch(() => child.signal('interrupt', { close: true, from: 'its parent' })).catch(() => {});
    return child.result().catch((error: ChildWorkflowFailure) => {
      const [result] = (error.cause as ApplicationFailure | undefined)?.details ?? [];
      if ((result as TurnResult | undefined)?.status) return result as TurnResult;
      throw error;
    });
  });
}

function countChildCalls({ run: { state } }: Call): number {
  const agents = new Set(
    state.definition?.tools.filter((tool) => tool.builtin?.kind === 'agent').map((tool) => tool.name),
  );
  const calls = lastReply(state.transcript.entries)?.calls.filter((call) => agents.has(call.name));
  return state.definition?.concurrency === 1 ? 1 : (calls?.length ?? 1);
}

function outcomeOf({ status, text, reason }: TurnResult): CallOutcome {
  if (status === 'completed') return { status: 'ok', text };
  return {
    status: 'error',
    text: `The agent did not finish, and may have done part of the task. ${reason}\n${text}`.trim(),
  };
}
