import { limitReached, remaining } from '../core/budget.js';
import { needsCompaction } from '../core/compaction.js';
import type { Ending, Turn } from '../core/state.js';
import { openCalls } from '../core/transcript.js';
import { endTurn } from '../core/turn.js';
import { runBatch } from './batch.js';
import { waitVisibly } from './display.js';
import { compact, loadAgent, recoverFromOverflow, requestReply } from './model-steps.js';
import type { Failure } from './perform.js';
import { abortInFlight, type Run, shouldRollOver } from './run.js';

/**
 * Runs a turn until it has ended, or until the execution has to roll over. Each pass does the one thing that the state
 * calls for, so the next execution, a resume and a fork all go on by entering this same loop.
 */
export async function runTurn(run: Run, turn: Turn): Promise<void> {
  const { state } = run;
  let compactedAtStep = -1;
  let overflows = 0;
  if (turn.pinned) void enforceDeadline(run, turn);

  for (;;) {
    const hasOpenCalls = openCalls(state.transcript.entries).length > 0;
    // A batch that was asked for is carried out, whatever its request cost.
    if (turn.pinned && !hasOpenCalls) turn.ending ??= limitReached(state, turn, run.now());

    if (!turn.pinned && !turn.ending) {
      const failure = await loadAgent(run);
      if (failure) turn.ending ??= failed(failure);
      turn.pinned = !failure;
      if (turn.pinned) void enforceDeadline(run, turn);
    } else if (hasOpenCalls) {
      if ((await runBatch(run, turn)) === 'unfinished') return;
    } else if (turn.ending) {
      return endTurn(run, turn);
    } else if (shouldRollOver(run)) {
      return;
    } else if (state.paused) {
      await waitVisibly(run, 'Paused', () => !state.paused || Boolean(turn.ending) || shouldRollOver(run));
    } else if (needsCompaction(state) && compactedAtStep !== turn.steps) {
      compactedAtStep = turn.steps;
      await compact(run, 'recent', true);
    } else {
      const failure = await requestReply(run, turn);
      run.tooLargeToCarry = false;
      overflows = failure?.type === 'overflow' ? overflows + 1 : 0;
      if (overflows > 0 && !turn.ending && (await recoverFromOverflow(run, turn, overflows))) continue;
      if (failure) turn.ending ??= failed(failure);
    }
  }
}

function failed({ headline, reason }: Failure): Ending {
  return { status: 'failed', headline, reason };
}

/** The other budgets are checked at boundaries, but time also runs out in the middle of a call. */
async function enforceDeadline(run: Run, turn: Turn): Promise<void> {
  const left = remaining(run.state, turn, 'maxDurationMs', run.now());
  if (left === Infinity || (await waitVisibly(run, 'Time budget', () => Boolean(turn.ending), run.now() + left)))
    return;
  turn.ending ??= limitReached(run.state, turn, Infinity);
  abortInFlight(run);
}
