import { type ActivityOptions, condition } from '@temporalio/workflow';
import { canAwaitSummary, compactionOf, narrowWindow, planCut } from '../core/compaction.js';
import { drainInbox } from '../core/inbox.js';
import type { Turn } from '../core/state.js';
import { absorb, record } from '../core/thread.js';
import { deltaOf } from '../core/transcript.js';
import { acceptReply, isAtBoundary } from '../core/turn.js';
import type {
  ActivityInput,
  CallModelInput,
  CompactInput,
  CompactResult,
  LoadAgentInput,
  LoadAgentResult,
  ModelActivityInput,
} from '../protocol/activities.js';
import type { ModelFinished } from '../protocol/events.js';
import { ACTIVITIES } from '../protocol/names.js';
import { loadSummary, modelSummary } from './display.js';
import { type Failure, perform } from './perform.js';
import { abortInFlight, isFlooded, type Run } from './run.js';

const DELTA_BYTES = 512 * 1024;

// The activities pace and end the retries of provider faults. This policy only brings work back from a dead worker.
const OPTIONS: ActivityOptions = {
  startToCloseTimeout: '2h',
  heartbeatTimeout: '10s',
  retry: { initialInterval: '1s', backoffCoefficient: 1 },
};

/** Pins the agent's definition as the workers have it now. */
export async function loadAgent(run: Run): Promise<Failure | undefined> {
  const known = run.state.definition?.hash;
  const options = { ...OPTIONS, summary: loadSummary(run) };
  const { result, failure } = await perform<LoadAgentInput, LoadAgentResult>(
    run,
    ACTIVITIES.loadAgent,
    { known },
    options,
  );
  if (result) absorb(run, result);
  return failure;
}

/** The one place that drains the inbox. An aborted request leaves neither a reply nor a failure. */
export async function requestReply(run: Run, turn: Turn): Promise<Failure | undefined> {
  const steers = isAtBoundary(run.state, turn) ? drainInbox(run, turn) : [];
  const step = turn.steps + 1;
  const input = { type: 'model.started', turn: turn.number, step, ...modelInput(run) } as const;
  const options = { ...OPTIONS, summary: modelSummary(step, steers) };
  run.activity = 'model';
  const { result, failure } = await perform<CallModelInput, ModelFinished | null>(
    run,
    ACTIVITIES.callModel,
    input,
    options,
  );
  run.activity = undefined;
  if (result) acceptReply(run, turn, result);
  return failure?.type === 'cancelled' ? undefined : failure;
}

/** False if nothing could be removed. If the summary fails, a compaction that cannot wait happens without one. */
export async function compact(run: Run, keep: 'recent' | 'nothing', mayWait = false): Promise<boolean> {
  const removed = planCut(run.state, keep);
  if (removed === 0) return false;
  const options = { ...OPTIONS, summary: `Summarize ${removed} entries` };
  run.activity = 'compacting';
  const { result, failure } = await perform<CompactInput, CompactResult | null>(
    run,
    ACTIVITIES.compact,
    { turn: run.state.turn?.number ?? 0, removed, ...modelInput(run) },
    options,
  );
  run.activity = undefined;
  const wasAborted = result === null || failure?.type === 'cancelled';
  if (wasAborted || (failure && mayWait && canAwaitSummary(run.state))) return true;
  record(run, compactionOf(run.state, removed, result));
  return true;
}

/** The first overflow of a step keeps the latest steps, and the second does not. False if there is nothing left to try. */
export async function recoverFromOverflow(run: Run, turn: Turn, overflows: number): Promise<boolean> {
  narrowWindow(run.state, turn);
  return (overflows === 1 && (await compact(run, 'recent'))) || (overflows <= 2 && compact(run, 'nothing'));
}

/** A request can be retried for hours, so when signals fill the history meanwhile, it gives way to a rollover. */
export async function abortRequestsOnFlood(run: Run): Promise<void> {
  await condition(() => run.activity === 'model' && isFlooded(run));
  abortInFlight(run);
}

function modelInput({ state }: Run): Omit<ModelActivityInput, keyof ActivityInput> {
  return {
    definition: state.definition?.hash ?? '',
    transcript: deltaOf(state.transcript, DELTA_BYTES),
    route: state.route,
  };
}
