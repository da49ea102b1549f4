import {
  ActivityCancellationType,
  CancellationScope,
  condition,
  getExternalWorkflowHandle,
  scheduleActivity,
  sleep,
} from '@temporalio/workflow';
import { countChild, isAtWork } from '../core/background.js';
import type { CallAtWork, TurnState } from '../core/state.js';
import type { AwaitWorkflowInput } from '../protocol/activities.js';
import { isTooDeep } from '../protocol/json.js';
import { heartbeatTimeouts } from '../protocol/limits.js';
import { AWAIT_WORKFLOW } from '../protocol/names.js';
import type { TurnResult } from '../protocol/result.js';
import { jsonBytes, UNCERTAIN } from '../protocol/text.js';
import type { CallOutcome, WholeResult } from '../protocol/transcript.js';
import type { WorkflowEnd } from '../protocol/workflow-end.js';
import { type BatchCall, finish, keepResult, needsKeeping } from './calls.js';
import { display, waitVisibly } from './display.js';
import type { WorkflowExecution } from './execution.js';
import { beginWait } from './journal.js';
import { awaitRoom } from './perform.js';

// Calls that finish elsewhere: a deferred call, a child agent, a workflow. The state holds everything about such a
// call, so the execution can roll over during the wait, and the next one continues waiting.

export function isElsewhere({ turn, ref }: BatchCall): boolean {
  const state = turn.calls[ref.call];
  return isAtWork(state) && state.state !== 'running';
}

/** Takes up the background calls that an earlier execution has left. */
export function attendBackground(execution: WorkflowExecution, turn: TurnState): void {
  for (const { call, tool, step, budget } of turn.background ?? []) {
    const planned = { id: call, name: tool, input: {} };
    attend({ execution, turn, ref: { turn: turn.number, step, call, tool }, planned, input: planned.input, budget });
  }
}

/**
 * Waits for the call's outcome and records it, at most once for each call. `ending` is given for a workflow that this
 * execution started.
 */
export function attend(call: BatchCall, ending?: Promise<WorkflowEnd>): void {
  const { execution, turn, ref } = call;
  if (!isElsewhere(call) || execution.attended.has(ref.call)) return;
  execution.attended.add(ref.call);
  beginWait(execution, ref.call);
  const state = turn.calls[ref.call] as CallAtWork;
  const settled = { ...call, input: state.edited ?? call.input };
  // The wait must not be cancelled along with the work that began it.
  void CancellationScope.nonCancellable(async () => {
    const outcome = await outcomeOf(settled, state, ending);
    const bytes = jsonBytes(outcome.text);
    let whole: WholeResult | undefined;
    if (needsKeeping(settled, outcome.text)) {
      await awaitRoom(execution, bytes);
      // The turn may have been stopped meanwhile, and must not wait for the store then.
      if (!turn.ending) whole = await keepResult(settled, outcome.text);
    }
    await awaitRoom(execution, Math.min(bytes, call.budget.textBytes));
    finish(settled, { ...outcome, whole });
  });
}

async function outcomeOf(call: BatchCall, state: CallAtWork, ending?: Promise<WorkflowEnd>): Promise<CallOutcome> {
  const { execution, turn, ref } = call;
  const isStopped = (): boolean => Boolean(turn.ending || state.isCancelled);
  const unfinished = (what: string): CallOutcome =>
    isStopped()
      ? { status: 'unknown', text: `This call was stopped${what}. ${UNCERTAIN}`, trusted: true }
      : { status: 'timeout', text: `This call got no result in time${what}. ${UNCERTAIN}`, trusted: true };
  if (state.state === 'deferred' || state.state === 'running') {
    const label = `Result of ${ref.tool}, call ${ref.call}`;
    await waitVisibly(
      execution,
      label,
      () => Boolean(state.completion) || isStopped(),
      'until' in state ? state.until : undefined,
    );
    return state.completion ?? unfinished('');
  }

  const workflowId = state.state === 'child' ? state.threadId : state.workflowId;
  const watching = new CancellationScope();
  const watched = ending ?? watching.run(() => watch(execution, workflowId));
  let end: WorkflowEnd | undefined;
  watched.then(
    (seen) => (end = seen),
    () => {},
  );
  // Signalling or cancelling through this handle fails only if the workflow has already closed.
  const other = getExternalWorkflowHandle(workflowId);
  if (state.state === 'child') {
    display(execution);
    await condition(() => Boolean(end) || isStopped());
    // A cancelled workflow returns nothing, so the child is interrupted instead, and its usage still counts.
    if (!end) other.signal('interrupt', { close: true, from: 'its parent' }).catch(() => {});
    return outcomeOfChild(call, await watched);
  }
  await waitVisibly(
    execution,
    `Workflow of ${ref.tool}, call ${ref.call}`,
    () => Boolean(end) || isStopped(),
    state.until,
  );
  if (end) return outcomeOfWorkflow(end);
  // Do not wait for the cancelled workflow to end: that may take long, or never happen.
  await other.cancel().catch(() => {});
  watching.cancel();
  return unfinished(', and its workflow was asked to cancel');
}

const WATCH_AGAIN_MS = 1000;

/**
 * Waits for a workflow that an earlier execution started. This does not hold up a rollover, since the next execution
 * can ask again.
 */
async function watch({ state }: WorkflowExecution, workflowId: string): Promise<WorkflowEnd> {
  const input: AwaitWorkflowInput = { agent: state.agent, workflowId };
  for (;;) {
    const end = await scheduleActivity<WorkflowEnd | null>(AWAIT_WORKFLOW, [input], {
      startToCloseTimeout: '30 days',
      heartbeatTimeout: heartbeatTimeouts(state.definition?.heartbeatMs).request,
      cancellationType: ActivityCancellationType.TRY_CANCEL,
      retry: { initialInterval: WATCH_AGAIN_MS, backoffCoefficient: 1 },
    }).catch(() => null);
    if (end) return end;
    await sleep(WATCH_AGAIN_MS);
  }
}

/** The call's outcome for a child that has ended. A failed job has its result in the failure's details. */
export function outcomeOfChild({ execution, ref }: BatchCall, { value, reason: cause }: WorkflowEnd): CallOutcome {
  const { status, text, reason, usage } = (value ?? {}) as Partial<TurnResult>;
  if (!status) {
    return {
      status: 'unknown',
      text: `The agent ended without a result (${cause}). It may have done part of the task.`,
    };
  }
  if (usage) countChild(execution, ref.call, usage);
  if (status === 'completed') return { status: 'ok', text: text ?? '' };
  return {
    status: 'error',
    text: `The agent did not finish, and may have done part of the task. ${reason}\n${text}`.trim(),
  };
}

function outcomeOfWorkflow({ how, value, reason }: WorkflowEnd): CallOutcome {
  if (how === 'failed') return { status: 'error', text: reason ?? '' };
  if (how === 'cut')
    return {
      status: 'unknown',
      text: `The workflow ended without a result (${reason}). It may have done part of its work.`,
    };
  if (isTooDeep(value))
    return { status: 'ok', text: 'The workflow completed, but its result is nested too deep to show.' };
  return { status: 'ok', text: typeof value === 'string' ? value : (JSON.stringify(value) ?? '') };
}
