import { decide } from '../core/controls.js';
import { deliverable } from '../core/inbox.js';
import type { CallState } from '../core/state.js';
import { record } from '../core/thread.js';
import type { ToolDefinition } from '../protocol/definition.js';
import { announce, begin, type Call, finish, SKIPPED } from './call.js';
import { waitVisibly } from './display.js';
import { shouldRollOver } from './run.js';

// These calls wait in workflow state, so they hold no worker, and the next execution can take up the wait.

type Wait<State> = Extract<CallState, { state: State }>;

/** True if the call may run. Otherwise it has its result, or is left for the next execution. */
export async function awaitApproval(call: Call, { approvalTimeoutMs }: ToolDefinition): Promise<boolean> {
  const { run, ref, input } = call;
  const until = approvalTimeoutMs && run.now() + approvalTimeoutMs;
  const wait = begin<Wait<'approval'>>(call, { state: 'approval', until }, () =>
    record(run, { type: 'approval.requested', ...ref, input }),
  );
  const woken = await waitFor(call, {
    label: `Approval of ${ref.tool}, call ${ref.call}`,
    until: wait.until,
    isReady: () => Boolean(wait.decision),
  });
  if (woken === 'due') decide(run, ref.call, { approved: false, reason: 'Nobody decided in time.' });
  if (wait.decision?.approved) {
    call.input = wait.decision.input ?? input;
    return true;
  }
  if (wait.decision) {
    const text = `This call was denied, and did not run. ${wait.decision.reason ?? ''}`.trim();
    finish(call, { status: 'denied', text, trusted: true });
  } else if (woken === 'stopped') {
    finish(call, SKIPPED);
  }
  return false;
}

export async function awaitAnswer(call: Call): Promise<void> {
  const { run, ref, input } = call;
  const wait = begin<Wait<'question'>>(call, { state: 'question' }, () => {
    announce(call);
    record(run, { type: 'question.asked', ...ref, question: String(input.question) });
  });
  const woken = await waitFor(call, {
    label: `Question for the user, call ${ref.call}`,
    isReady: () => Boolean(wait.answer),
  });
  if (wait.answer) finish(call, { status: 'ok', text: wait.answer, trusted: true });
  else if (woken === 'stopped')
    finish(call, { status: 'error', text: 'The turn was stopped before the user answered.', trusted: true });
}

export async function sleepUntilDue(call: Call): Promise<void> {
  const { run, turn, input } = call;
  const seconds = Number(input.seconds);
  const { until } = begin<Wait<'sleep'>>(call, { state: 'sleep', until: run.now() + seconds * 1000 }, () =>
    announce(call),
  );
  const woken = await waitFor(call, { label: 'Sleep', until, isReady: () => deliverable(run.state, turn).length > 0 });
  if (woken === 'rollover') return;
  const slept = Math.max(0, Math.round(seconds - (until - run.now()) / 1000));
  const why = woken === 'ready' ? 'the user has sent a message' : 'the turn was stopped';
  const text =
    woken === 'due' ? `Slept for ${seconds} s.` : `Woke early, after ${slept} of ${seconds} s, because ${why}.`;
  finish(call, { status: 'ok', text, trusted: true });
}

async function waitFor(
  { run, turn }: Call,
  { label, until, isReady }: { label: string; until?: number; isReady(): boolean },
): Promise<'ready' | 'stopped' | 'due' | 'rollover'> {
  const mustYield = (): boolean => run.inFlight.size === 0 && shouldRollOver(run);
  const wasWoken = await waitVisibly(run, label, () => isReady() || Boolean(turn.ending) || mustYield(), until);
  if (isReady()) return 'ready';
  if (turn.ending) return 'stopped';
  return wasWoken || !until ? 'rollover' : 'due';
}
