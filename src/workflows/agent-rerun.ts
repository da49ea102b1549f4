import { CancellationScope, condition, defineSignal, setHandler, sleep } from '@temporalio/workflow';
import { followCues, stopBackground, unsettledBackground } from '../core/cues.js';
import { receive } from '../core/signals.js';
import { runningTurn } from '../core/state.js';
import { RERUN } from '../protocol/names.js';
import type { Cue, Cues } from '../protocol/rerun.js';
import type { TurnResult } from '../protocol/result.js';
import type { Continuation } from '../protocol/workflow.js';
import { runExecution } from './agent-turn.js';
import { abortUnwanted, type WorkflowExecution } from './execution.js';

// A rerun is a thread that runs no tools: its client sends cues after each reply instead. It has its own workflow type,
// so that no list shows it, no worker runs a tool for it, and a worker of an earlier release cannot take it.

/** A rerun closes once its client has been silent for between one and two times this long. */
const SILENCE_MS = 5 * 60_000;

/** Plays a recorded thread to another agent. midcourse starts it by itself. */
export function agentRerun(input: Continuation, ...carried: unknown[]): Promise<TurnResult> {
  return runExecution([input, ...carried], (execution) => takeCues(execution, input));
}

function takeCues(execution: WorkflowExecution, { rerun: variant = {} }: Continuation): void {
  const byReply = new Map<string, Cue[]>();
  let pieces: Cue[] = [];
  let lastHeard = execution.now();
  execution.state.keepOpen = true;
  execution.rerun = {
    variant,
    async accept(reply) {
      lastHeard = execution.now();
      await condition(() => byReply.has(reply.id) || Boolean(execution.abandoned));
      followCues(execution, byReply.get(reply.id) ?? [], reply);
      byReply.delete(reply.id);
    },
  };
  const hear = ({ cues, reply, isLast }: Cues): void => {
    lastHeard = execution.now();
    pieces.push(...cues);
    // A rollover would lose the pieces so far.
    execution.tooLargeToCarry ||= !isLast;
    if (!isLast) return;
    if (reply) byReply.set(reply, pieces);
    else followCues(execution, pieces);
    pieces = [];
    abortUnwanted(execution);
  };
  setHandler(defineSignal<[Cues]>(RERUN.signal), hear, { description: "Sent by the rerun's client" });
  void stopBackgroundAtEndings(execution);
  void CancellationScope.nonCancellable(async () => {
    while (execution.inFlight.size > 0 || execution.now() - lastHeard < SILENCE_MS) await sleep(SILENCE_MS);
    receive(execution, 'interrupt', { close: true, from: 'the silence of its client' });
  });
}

/**
 * Settles background calls when a turn ends. The turn waits for their outcomes, and in a rerun nothing else would
 * supply them.
 */
async function stopBackgroundAtEndings(execution: WorkflowExecution): Promise<never> {
  for (;;) {
    await condition(() => Boolean(runningTurn(execution.state)?.ending) && unsettledBackground(execution).length > 0);
    stopBackground(execution);
  }
}
