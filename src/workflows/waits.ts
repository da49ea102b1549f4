import { record } from '../core/execution.js';
import { deliverable } from '../core/inbox.js';
import { decide } from '../core/signals.js';
import type { CallState } from '../core/state.js';
import { isHurried } from '../core/turn.js';
import type { ToolDefinition } from '../protocol/definition.js';
import { announce, type BatchCall, begin, finish, isOpen, keepResult, needsKeeping, skipped } from './calls.js';
import { waitVisibly } from './display.js';
import { canRollOver } from './execution.js';

// These calls wait in workflow state, so they hold no worker, and the next execution can take up the wait.

type Wait<State> = Extract<CallState, { state: State }>;

/** True if the call may run. Otherwise it has its result, or is left for the next execution. */
export async function awaitApproval(call: BatchCall, { approvalTimeoutMs }: ToolDefinition): Promise<boolean> {
  const { execution, ref, input } = call;
  const until = approvalTimeoutMs && execution.now() + approvalTimeoutMs;
  const wait = begin<Wait<'approval'>>(call, { state: 'approval', until }, () =>
    record(execution, { type: 'approval.requested', ...ref, input }),
  );
  const woken = await waitFor(call, {
    label: `Approval of ${ref.tool}, call ${ref.call}`,
    until: wait.until,
    isReady: () => Boolean(wait.decision),
  });
  if (woken === 'due') decide(execution, ref.call, { approved: false, reason: 'Nobody decided in time.' });
  if (wait.decision?.approved) {
    call.input = wait.decision.input ?? input;
    return true;
  }
  if (wait.decision) {
    const text = `This call was denied, and did not run. ${wait.decision.reason ?? ''}`.trim();
    finish(call, { status: 'denied', text, trusted: true });
  } else if (woken === 'stopped') {
    finish(call, skipped(call));
  }
  return false;
}

export async function awaitAnswer(call: BatchCall): Promise<void> {
  const { execution, ref, input } = call;
  const wait = begin<Wait<'question'>>(call, { state: 'question' }, () => {
    announce(call);
    record(execution, { type: 'question.asked', ...ref, question: String(input.question) });
  });
  const woken = await waitFor(call, {
    label: `Question for the user, call ${ref.call}`,
    isReady: () => Boolean(wait.answer) || (hasSteers(call) && execution.rules().steersEndQuestions),
  });
  const whole = wait.answer && needsKeeping(call, wait.answer) ? await keepResult(call, wait.answer) : undefined;
  if (wait.answer) finish(call, { status: 'ok', text: wait.answer, trusted: true, whole });
  else if (woken === 'ready')
    finish(call, {
      status: 'ok',
      text: 'The wait ended without an answer, because a message came. It follows.',
      trusted: true,
    });
  else if (woken === 'stopped')
    finish(call, { status: 'error', text: 'The turn was stopped before the user answered.', trusted: true });
}

export async function sleepUntilDue(call: BatchCall): Promise<void> {
  const { execution, turn, input } = call;
  const seconds = Number(input.seconds);
  const { until } = begin<Wait<'sleep'>>(call, { state: 'sleep', until: execution.now() + seconds * 1000 }, () =>
    announce(call),
  );
  const woken = await waitFor(call, {
    label: 'Sleep',
    until,
    isReady: () => hasSteers(call),
  });
  if (woken === 'rollover') return;
  const slept = Math.max(0, Math.round(seconds - (until - execution.now()) / 1000));
  const isUsers = deliverable(execution.state, turn).some(({ role = 'user' }) => role === 'user');
  const why = woken !== 'ready' ? 'the turn was stopped' : isUsers ? 'the user has sent a message' : 'a message came';
  const text =
    woken === 'due' ? `Slept for ${seconds} s.` : `Woke early, after ${slept} of ${seconds} s, because ${why}.`;
  finish(call, { status: 'ok', text, trusted: true });
}

/** True if the call may start. Otherwise it has its result, or is left for the next execution. */
export async function awaitSlot(call: BatchCall, isReady: () => boolean): Promise<boolean> {
  const woken = await waitFor(call, { label: `Call ${call.ref.call} waits for one in the background`, isReady });
  if (woken === 'stopped' && isOpen(call)) finish(call, skipped(call));
  return woken === 'ready' && isOpen(call);
}

function hasSteers({ execution, turn }: BatchCall): boolean {
  return execution.state.steers.length > 0 && deliverable(execution.state, turn).length > 0;
}

async function waitFor(
  call: BatchCall,
  { label, until, isReady }: { label: string; until?: number; isReady(): boolean },
): Promise<'ready' | 'stopped' | 'due' | 'rollover'> {
  const { execution, turn } = call;
  // Remembered, because the urgent steer may have been delivered by the time this wait wakes.
  let isStopped = false;
  const isOver = (): boolean => {
    isStopped ||= Boolean(turn.ending) || isHurried(execution, turn);
    return isReady() || isStopped || canRollOver(execution);
  };
  const wasWoken = await waitVisibly(execution, label, isOver, until);
  if (isReady()) return 'ready';
  if (isStopped || turn.ending) return 'stopped';
  return wasWoken || !until ? 'rollover' : 'due';
}
