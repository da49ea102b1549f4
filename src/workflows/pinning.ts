import { scheduleLocalActivity } from '@temporalio/workflow';
import { limitReached, remaining } from '../core/budget.js';
import { absorb, record } from '../core/execution.js';
import { runningTurn, type TurnState } from '../core/state.js';
import { holdsStoredContent } from '../core/transcript.js';
import type { LoadAgentInput, LoadAgentResult, Pinned } from '../protocol/activities.js';
import type { Definition } from '../protocol/definition.js';
import { loadSummary } from './display.js';
import type { WorkflowExecution } from './execution.js';
import { startNotifier } from './notifier.js';
import { type Failure, perform, RETRIED_BY_ITSELF } from './perform.js';

// Each turn pins the agent's definition as the workers have it then. An ordinary activity can always load it. To save
// that activity, a new thread first tries a local activity, and a later turn lets its first request check for changes.

export async function pinDefinition(execution: WorkflowExecution): Promise<Failure | undefined> {
  const isNew = !execution.state.definition && execution.rules().sparesLoads;
  if (isNew && (await pinLocally(execution))) return undefined;
  const { result, failure } = await perform<LoadAgentInput, LoadAgentResult>(
    execution,
    execution.rules().activities.loadAgent,
    { ...pinnedOf(execution), isBegun: isNew || undefined },
    { ...RETRIED_BY_ITSELF, summary: loadSummary(execution) },
  );
  if (failure) takeFailedLoad(execution, failure);
  else takeLoaded(execution, result, absorb);
  return failure;
}

/** Loads the agent in a local activity. False if this worker cannot load it at once. */
async function pinLocally(execution: WorkflowExecution): Promise<boolean> {
  execution.holdsJournal = true;
  const { result } = await perform<LoadAgentInput, LoadAgentResult>(
    execution,
    execution.rules().activities.loadAgent,
    pinnedOf(execution),
    { inline: true, startToCloseTimeout: '10s', retry: { maximumAttempts: 1 }, summary: loadSummary(execution) },
  );
  execution.holdsJournal = false;
  // Record the change through the journal, because the local activity's marker precedes the events that were held back.
  if (result) takeLoaded(execution, result, record);
  return Boolean(result);
}

/**
 * Whether the turn's first request can also check the definition: by the old definition, nothing else is due before
 * that request.
 */
export function mayPinInRequest(execution: WorkflowExecution, turn: TurnState): boolean {
  const { state, rules, now } = execution;
  const mayBeCurrent = state.definition && state.definition.name === state.agent && !state.loadsBringNews;
  if (!mayBeCurrent || turn.steps > 0 || state.paused || !rules().sparesLoads) return false;
  const hasDeadline = remaining(state, turn, 'maxDurationMs', now()) < Infinity;
  return !hasDeadline && !limitReached(state, turn, now()) && !rules().needsCompaction(state);
}

export function pinnedOf({ state }: WorkflowExecution): Pinned {
  const { hash: known, prefix = known, searchable, store } = state.definition ?? {};
  const needsStore = store && holdsStoredContent(state.transcript);
  return { known, prefix, searchable, turn: runningTurn(state)?.number, needsStore };
}

export function takeLoaded(execution: WorkflowExecution, loaded: LoadAgentResult, take: typeof absorb): void {
  const { state } = execution;
  const turn = runningTurn(state);
  const hasNews = Boolean(loaded?.trace || (loaded && state.definition));
  if (execution.rules().sparesLoads) state.loadsBringNews = hasNews || undefined;
  if (loaded?.type) take(execution, { type: loaded.type, definition: loaded.definition });
  if (turn && loaded?.trace) turn.trace = loaded.trace;
  if (state.definition?.notifies) startNotifier(execution);
}

/** A failed load still reports the worker's `onEvent` and search attributes, so that the failure can be announced. */
export function takeFailedLoad(execution: WorkflowExecution, { detail }: Failure): void {
  const ofWorker = detail as Partial<Definition> | undefined;
  if (ofWorker) execution.knowsIfNotifies = true;
  if (execution.state.definition?.notifies || ofWorker?.notifies) startNotifier(execution);
  if (ofWorker?.searchable && execution.rules().showsTrouble) execution.searchable = ofWorker.searchable;
}

/** Whether no worker has said if it has an `onEvent`, as when a thread is stopped before its agent has loaded. */
export function mayLackNotifier({ state, knowsIfNotifies, rerun, rules }: WorkflowExecution): boolean {
  return !state.definition && !knowsIfNotifies && !rerun && rules().sparesLoads;
}

/** Asks this worker without loading the agent, since a load that hangs may be why the thread was stopped. */
export async function startNotifierIfHeard(execution: WorkflowExecution): Promise<void> {
  execution.knowsIfNotifies = true;
  const input: LoadAgentInput = { agent: undefined, known: undefined, asksIfNotifies: true };
  const options = { startToCloseTimeout: '10s', retry: { maximumAttempts: 1 } } as const;
  const asking = scheduleLocalActivity(execution.rules().activities.loadAgent, [input], options);
  if ((await asking.catch(() => false)) === true) startNotifier(execution);
}
