import {
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  condition,
  continueAsNew,
  uuid4,
} from '@temporalio/workflow';
import { continuationOf, pack } from '../core/carry.js';
import { settleMissed } from '../core/inbox.js';
import { closeThread } from '../core/lifecycle.js';
import { openThread } from '../core/open.js';
import { startNextTurn } from '../core/prompts.js';
import { runningTurn } from '../core/state.js';
import { resultOf } from '../core/turn.js';
import type { TurnResult } from '../protocol/result.js';
import type { TurnInput } from '../protocol/workflow.js';
import { display, keepPublishing } from './display.js';
import { deliver, setHandlers } from './handlers.js';
import { flushJournal, takeJournal } from './journal.js';
import { abortRequestsOnFlood, compact, loadAgent } from './model-steps.js';
import { reportRollover } from './report-events.js';
import { type Run, shouldRollOver } from './run.js';
import { runTurn } from './turn-loop.js';

/** With the largest carried state, this still fits a payload. */
const JOURNAL_BYTES = 128 * 1024;

/** One execution of a thread: it waits for a prompt, runs that turn, and then continues as new or closes. */
export function agentTurn(input: TurnInput): Promise<TurnResult>;
export function agentTurn(...args: unknown[]): Promise<TurnResult> {
  const cancellation = CancellationScope.current();
  // Cancelling the workflow is an interrupt that also closes the thread, so nothing else may be cut short by it.
  return CancellationScope.nonCancellable(async () => {
    const run: Run = { ...openThread(args, { now: Date.now, newId: uuid4 }), inFlight: new Set() };
    setHandlers(run);
    cancellation.cancelRequested.catch(() => deliver(run, 'interrupt', { close: true }));
    void keepPublishing(run);
    void abortRequestsOnFlood(run);

    for (;;) {
      await awaitTurn(run);
      const turn = runningTurn(run.state);
      if (turn) await runTurn(run, turn);
      // Signals arrive only while the workflow waits. None can slip in between these checks and the closing command.
      if (isDone(run)) return close(run, cancellation.consideredCancelled);
      const next = pack(run.state) ?? ((await compact(run, 'nothing')) ? pack(run.state) : undefined);
      if (next && !run.abandoned) {
        reportRollover(run);
        return continueAsNew({ ...continuationOf(run.state), events: takeJournal(run, JOURNAL_BYTES) }, ...next);
      }
      run.tooLargeToCarry = true;
    }
  });
}

function isDone({ state, abandoned }: Run): boolean {
  return !runningTurn(state) && (abandoned || (!state.keepOpen && state.prompts.length === 0));
}

async function awaitTurn(run: Run): Promise<void> {
  const hasWork = (): boolean => Boolean(runningTurn(run.state)) || isDone(run) || shouldRollOver(run);
  startNextTurn(run);
  if (!hasWork() && !run.state.definition) {
    // The agent's `ifMissed` decides what becomes of a steer that arrives before any prompt.
    await loadAgent(run);
    if (!runningTurn(run.state)) settleMissed(run, 'no turn is running');
    startNextTurn(run);
  }
  if (hasWork()) return;
  display(run);
  await condition(hasWork);
}

function close(run: Run, cancelled: boolean): TurnResult {
  const { status, headline, reason } = run.refusal ?? run.state.turn?.ending ?? { status: 'completed' };
  const result = { ...resultOf(run.state), status, reason };
  closeThread(run, cancelled ? 'cancelled' : status === 'failed' ? 'failed' : 'finished');
  flushJournal(run);
  display(run);
  if (cancelled) throw new CancelledFailure('The thread was cancelled');
  if (status === 'failed') throw ApplicationFailure.nonRetryable(headline, 'TurnFailed', result);
  return result;
}
