import { condition, sleep } from '@temporalio/workflow';
import { deliverReports, hasBackground, hasReports } from '../core/background.js';
import { limitReached, remaining } from '../core/budget.js';
import { deliverable } from '../core/inbox.js';
import type { Ending, TurnState } from '../core/state.js';
import { openCalls } from '../core/transcript.js';
import { endTurn, isHurried } from '../core/turn.js';
import { runBatch } from './batch.js';
import { waitVisibly } from './display.js';
import { attendBackground } from './elsewhere.js';
import { abortInFlight, canRollOver, isFlooded, isNearlyFull, type WorkflowExecution } from './execution.js';
import { recoverFromOverflow, requestCompaction, requestReply } from './model-steps.js';
import type { Failure } from './perform.js';
import { mayPinInRequest, pinDefinition } from './pinning.js';

/**
 * Runs a turn until it has ended, or until the execution has to roll over. Each pass does the one thing that the state
 * calls for, so the next execution, a resume and a fork all go on by entering this same loop.
 */
export async function runTurn(execution: WorkflowExecution, turn: TurnState): Promise<void> {
  const { state } = execution;
  let compactedAtStep = -1;
  let overflows = 0;
  const wait = (label: string, isOver: () => boolean): Promise<boolean> =>
    waitVisibly(execution, label, () => isOver() || Boolean(turn.ending) || canRollOver(execution));
  const hasNews = (): boolean => hasReports(turn) || deliverable(state, turn).length > 0;
  // An activity in the background holds up a rollover. The turn goes on for a while, and longer for an urgent steer.
  const isTooFull = (): boolean => isFlooded(execution) && (isNearlyFull() || !isHurried(execution, turn));
  let isTimed = false;
  const startClock = (): void => {
    if (turn.pinned && !isTimed) void enforceDeadline(execution, turn);
    isTimed = turn.pinned;
  };
  startClock();
  attendBackground(execution, turn);

  for (;;) {
    startClock();
    const hasOpenCalls = openCalls(state.transcript.entries).length > 0;
    // Budgets are checked only when no call is open: a reply's calls run even if its request used up the budget.
    if (turn.pinned && !hasOpenCalls) turn.ending ??= limitReached(state, turn, execution.now());

    if (!turn.pinned && !turn.ending && !mayPinInRequest(execution, turn)) {
      const failure = await pinDefinition(execution);
      if (failure) turn.ending ??= failed(failure);
      turn.pinned = !failure;
    } else if (hasOpenCalls) {
      if ((await runBatch(execution, turn)) === 'unfinished' && execution.inFlight.size === 0) return;
    } else if (turn.ending) {
      if (!hasBackground(turn) && execution.inFlight.size === 0) return endTurn(execution, turn);
      await settleBackground(execution, turn);
    } else if (canRollOver(execution)) {
      return;
    } else if (isTooFull()) {
      await wait('Waiting for calls in the background, to roll over', () => !isTooFull());
    } else if (state.paused) {
      await wait('Paused', () => !state.paused);
    } else if (turn.answer && !hasNews()) {
      if (hasBackground(turn)) await wait('Waiting for calls in the background', () => hasNews() || state.paused);
      else turn.ending = turn.answer;
    } else if (
      compactedAtStep !== turn.steps &&
      !isHurried(execution, turn) &&
      execution.rules().needsCompaction(state)
    ) {
      compactedAtStep = turn.steps;
      await requestCompaction(execution, { cause: 'growth', keep: 'recent' });
    } else {
      let failure = await requestReply(execution, turn);
      execution.tooLargeToCarry = false;
      overflows = failure?.type === 'overflow' ? overflows + 1 : 0;
      if (failure && overflows > 0 && !turn.ending) failure = await recoverFromOverflow(execution, failure, overflows);
      if (failure) turn.ending ??= failed(failure);
    }
  }
}

/** Stops and settles the background calls. A turn ends only once the transcript has the outcome of each. */
async function settleBackground(execution: WorkflowExecution, turn: TurnState): Promise<void> {
  abortInFlight(execution);
  await condition(() => execution.inFlight.size === 0 && (turn.background ?? []).every(({ outcome }) => outcome));
  deliverReports(execution, turn);
  // Deliver the rest in another workflow task, since one task can record only so much.
  if (hasBackground(turn)) await sleep(1);
}

function failed({ headline, reason }: Failure): Ending {
  return { status: 'failed', headline, reason };
}

/**
 * Ends the turn at its time limit. The other budgets are checked at boundaries, but time can run out in the middle of a
 * call.
 */
async function enforceDeadline(execution: WorkflowExecution, turn: TurnState): Promise<void> {
  const left = remaining(execution.state, turn, 'maxDurationMs', execution.now());
  if (
    left === Infinity ||
    (await waitVisibly(execution, 'Time budget', () => Boolean(turn.ending), execution.now() + left))
  )
    return;
  turn.ending ??= limitReached(execution.state, turn, Infinity);
  abortInFlight(execution);
}
