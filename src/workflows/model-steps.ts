import { ActivityCancellationType, condition, scheduleLocalActivity, workflowInfo } from '@temporalio/workflow';
import { deliverReports, hasBackground } from '../core/background.js';
import { allowanceOf } from '../core/budget.js';
import { absorb, record, type Why } from '../core/execution.js';
import { drainInbox } from '../core/inbox.js';
import { watchProgress } from '../core/progress.js';
import { runningTurn, type TurnState } from '../core/state.js';
import { archivingOf, deltaOf, isOutput } from '../core/transcript.js';
import { trimMissing } from '../core/trim.js';
import { acceptReply, isAtBoundary, isHurried } from '../core/turn.js';
import {
  type ActivityInput,
  type CallModelInput,
  type CallModelResult,
  type KeepResultInput,
  MISSING_FILES,
  type ModelActivityInput,
  OVER_BUDGET,
  type Overflow,
  type SpentInput,
} from '../protocol/activities.js';
import { heartbeatTimeouts } from '../protocol/limits.js';
import { KEEP_RESULT, SPENT } from '../protocol/names.js';
import type { Usage } from '../protocol/result.js';
import { jsonBytes } from '../protocol/text.js';
import type { Position, WholeResult } from '../protocol/transcript.js';
import { loadSummary, modelSummary } from './display.js';
import { abortInFlight, isDone, isFlooded, isNearlyFull, type WorkflowExecution } from './execution.js';
import { type Failure, newWork, type Performed, perform, RETRIED_BY_ITSELF } from './perform.js';
import { pinnedOf, takeFailedLoad, takeLoaded } from './pinning.js';

const DELTA_BYTES = 512 * 1024;
/** The delta and the journal together. */
const INPUT_BYTES = 1400 * 1024;

const NOTHING_TO_REMOVE =
  "Nothing more can be removed: the instructions, the tools and this turn's prompt with its files have to fit.";

/**
 * Delivers pending steers and reports, and makes one request. An aborted request leaves neither a reply nor a failure.
 */
export async function requestReply(execution: WorkflowExecution, turn: TurnState): Promise<Failure | undefined> {
  const mayDeliver = isAtBoundary(execution.state, turn) || isHurried(execution, turn);
  const { background } = turn;
  if (mayDeliver) deliverReports(execution, turn);
  const steers = mayDeliver ? drainInbox(execution, turn) : [];
  turn.answer &&= undefined;
  if (steers.length > 0) turn.stall &&= undefined;
  else if (mayDeliver && !turn.isAsked) watchProgress(execution, turn, background);
  if (turn.ending) return undefined;
  if (!execution.rules().awaitsAbandoned) turn.isAsked = true;
  const step = turn.steps + 1;
  const mayWait = hasBackground(turn) || undefined;
  const check = turn.pinned ? undefined : pinnedOf(execution);
  const input = { type: 'model.started', turn: turn.number, step, mayWait, check, ...modelInput(execution) } as const;
  if (execution.state.definition?.store) input.transcript.archiving = archivingOf(execution.state.transcript, step);
  execution.modelPhase = 'model';
  execution.isWarm = !workflowInfo().unsafe.isReplaying;
  const { result, failure } = await askModel<CallModelInput, CallModelResult>(
    execution,
    execution.rules().activities.callModel,
    input,
    check && steers.length === 0 ? loadSummary(execution) : modelSummary(step, steers),
    () => isHurried(execution, turn),
  );
  if (result === null && isHurried(execution, turn)) turn.givenUp = (turn.givenUp ?? 0) + 1;
  execution.modelPhase = undefined;
  // An abandoned request may not have checked the definition yet.
  turn.pinned ||= result !== null;
  if (result && result.type !== 'model.finished') takeLoaded(execution, result, absorb);
  else if (result && execution.rerun) await execution.rerun.accept(result);
  else if (result) acceptReply(execution, turn, result);
  if (failure && check) takeFailedLoad(execution, failure);
  if (failure?.type === MISSING_FILES) record(execution, trimMissing(failure.detail as string[]));
  return failure?.type === MISSING_FILES ? undefined : failure;
}

/**
 * Runs a request or a summary. It is abandoned once `mustGiveWay`, and its wasted usage is recorded. The result is null
 * if it was abandoned or ran out of budget.
 */
async function askModel<Input extends ModelActivityInput, Result>(
  execution: WorkflowExecution,
  name: string,
  input: Omit<Input, keyof ActivityInput> & Position,
  summary: string,
  mustGiveWay: () => boolean,
): Promise<Performed<Result | null>> {
  const { agent, context, definition, route, transcript } = execution.state;
  const { awaitsAbandoned } = execution.rules();
  const work = newWork(execution);
  execution.asking = work;
  void condition(() => execution.asking !== work || mustGiveWay()).then(() => abortInFlight(execution, work));
  const { result, failure } = await perform<Input, Result | null>(execution, name, input, {
    ...RETRIED_BY_ITSELF,
    ...{ work, summary, heartbeatTimeout: heartbeatTimeouts(definition?.heartbeatMs).request },
    ...(!awaitsAbandoned && { cancellationType: ActivityCancellationType.TRY_CANCEL }),
  });
  execution.asking = undefined;
  if (!failure) return { result };
  let usage = failure.spent;
  if (failure.type === 'cancelled' && !awaitsAbandoned) {
    const asked: SpentInput = {
      rerun: execution.rerun?.variant,
      agent,
      context,
      turn: input.turn,
      work,
      route,
      tokens: transcript.tokens || definition?.tokens,
    };
    usage = await scheduleLocalActivity<Usage | undefined>(SPENT, [asked], { startToCloseTimeout: '10s' });
  }
  if (usage) record(execution, { type: 'model.abandoned', turn: input.turn, step: input.step, usage });
  return failure.type === 'cancelled' || failure.type === OVER_BUDGET ? { result: null } : { failure };
}

/**
 * Compacts the transcript. Returns `done` also if aborted. A failed summary removes nothing, unless the model itself
 * will not write one.
 */
export async function requestCompaction(execution: WorkflowExecution, why: Why): Promise<'done' | 'nothing' | Failure> {
  // The same rules have to plan a compaction and take its result.
  const rules = execution.rules();
  const plan = rules.planCompaction(execution, why);
  if (!plan) return 'nothing';
  const { number: turn = 0, steps: step = 0 } = execution.state.turn ?? {};
  const input = { turn, step, ...plan, ...modelInput(execution) };
  execution.modelPhase = 'compacting';
  const turnAtWork = runningTurn(execution.state);
  const mustGiveWay = (): boolean => {
    if (!rules.summariesWait) return false;
    // Only a summary that the next request can do without makes way for an urgent steer.
    if (why.cause === 'growth' && turnAtWork && isHurried(execution, turnAtWork)) return true;
    return isDone(execution) || (why.cause === 'payload' ? isNearlyFull() : holdsUpRollover(execution));
  };
  const { result, failure } = await askModel<typeof input & ActivityInput, unknown>(
    execution,
    rules.activities.compact,
    input,
    'Summarize the older entries',
    mustGiveWay,
  );
  execution.modelPhase = undefined;
  if (result === null) return 'done';
  const settled = rules.settleCompaction(execution, why, plan, result);
  return settled === 'failed' ? (failure as Failure) : settled;
}

/**
 * Shrinks the input after an overflow. A step's first overflow keeps the latest steps, the second only what is unread,
 * and later ones trim that. Returns the failure that ends the turn, if there is nothing left to try.
 */
export async function recoverFromOverflow(
  execution: WorkflowExecution,
  failure: Failure,
  overflows: number,
): Promise<Failure | undefined> {
  const overflow = failure.detail as Overflow | undefined;
  execution.rules().learn(execution, overflow);
  for (const keep of (['recent', 'unread'] as const).slice(overflows - 1)) {
    const outcome = await requestCompaction(execution, { cause: 'overflow', keep, model: overflow?.model });
    if (outcome !== 'nothing') return outcome === 'done' ? undefined : outcome;
  }
  const trim = execution.rules().trimUnread(execution.state, overflow, overflows);
  if (!trim) return { ...failure, reason: `${failure.reason} ${NOTHING_TO_REMOVE}` };
  const { definition, transcript } = execution.state;
  for (const entry of definition?.store ? transcript.entries : []) {
    if (!isOutput(entry) || entry.status === 'running' || entry.whole || !trim.texts.includes(entry.call)) continue;
    const whole = await keepWhole(execution, entry.call, entry.text);
    // Only an interrupt ends the wait for the store.
    if (!whole) return undefined;
    trim.kept = { ...trim.kept, [entry.call]: whole };
  }
  record(execution, trim);
  return undefined;
}

/** Saves a result in the store before the workflow cuts it. */
export async function keepWhole(
  execution: WorkflowExecution,
  call: string,
  text: string,
): Promise<WholeResult | undefined> {
  const { result } = await perform<KeepResultInput, WholeResult | null>(
    execution,
    KEEP_RESULT,
    { call, text },
    { ...RETRIED_BY_ITSELF, work: call },
  );
  return result ?? undefined;
}

/**
 * Aborts a request so that the execution can roll over. A request can be retried for hours, while signals fill the
 * history.
 */
export async function abortRequestsOnFlood(execution: WorkflowExecution): Promise<void> {
  await condition(() => execution.modelPhase === 'model' && holdsUpRollover(execution));
  abortInFlight(execution, execution.asking);
}

/** Whether the history is too full to wait, and nothing but a request or a summary is in flight. */
function holdsUpRollover(execution: WorkflowExecution): boolean {
  return isFlooded(execution) && [...execution.inFlight.values()].every((name) => name === execution.asking);
}

function modelInput({ state, journal }: WorkflowExecution): Omit<ModelActivityInput, keyof ActivityInput> {
  const turn = runningTurn(state);
  return {
    definition: state.definition?.hash ?? '',
    transcript: deltaOf(state.transcript, Math.min(DELTA_BYTES, INPUT_BYTES - jsonBytes(journal))),
    route: state.route,
    learned: state.learned,
    tokens: state.transcript.tokens,
    allowance: turn && allowanceOf(state, turn),
  };
}
