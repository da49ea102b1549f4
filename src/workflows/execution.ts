import { type CancellationScope, proxySinks, workflowInfo } from '@temporalio/workflow';
import { isAtWork, stateOf } from '../core/background.js';
import type { Execution } from '../core/execution.js';
import { runningTurn } from '../core/state.js';
import type { ModelPhase } from '../core/status.js';
import type { WorkerSinks } from '../protocol/activities.js';
import type { Searchable } from '../protocol/definition.js';
import type { ModelFinished } from '../protocol/events.js';
import type { Outcome } from '../protocol/labels.js';
import { LIMITS } from '../protocol/limits.js';
import type { Variant } from '../protocol/rerun.js';

/** A thread, and what this execution is doing for it. */
export interface WorkflowExecution extends Execution {
  modelPhase?: ModelPhase;
  /** Set in a rerun. `accept` takes a reply, and gives each of its calls a recorded result. */
  rerun?: { variant: Variant; accept(reply: ModelFinished): Promise<void> };
  /** Set while the details for the Temporal UI are about to be written. */
  dueDetails?: Promise<void>;
  /** A command that can carry the journal will follow within this workflow task. */
  holdsJournal?: boolean;
  /** The thread goes on in the next execution. */
  continued?: boolean;
  /** The work under way, with its name. A rollover would end it, so it waits until there is none. */
  inFlight: Map<CancellationScope, string>;
  /** Counts the activities that are no tool's, to name them. */
  activities: number;
  /** The name of the request or the summary that is under way. */
  asking?: string;
  /** The calls whose outcome this execution is waiting for, outside any batch. */
  attended: Set<string>;
  /** For each child that this execution starts: its start, and then the last steer that is on its way there. */
  childMail: Map<string, Promise<unknown>>;
  /** What `awaitRoom` has let into a workflow task, and the wait for the next. */
  load?: { task: number; bytes: number; next?: Promise<void> };
  /** Events for `onEvent` have been recorded since the notifier was last told. */
  hasNews?: boolean;
  /** Of a turn that has ended, until the memo has it. */
  outcome?: Outcome;
  /** This execution's notifier: unset if there is none, and a promise until it has started. */
  notifier?: Promise<void> | 'started';
  /** The last result that is on its way to the store. */
  keeping?: Promise<unknown>;
  /** This worker made the latest request, and did not replay it. No command may depend on this. */
  isWarm?: boolean;
  /** The state does not fit a payload as it stands, so the turn has to move on before it can roll over. */
  tooLargeToCarry?: boolean;
  /** When each pending steer and each running built-in call began, for telemetry. Replay fills it again. */
  beginnings?: Map<string, number>;
  /** How many of this execution's commands have named the search attributes, and whether Temporal refuses them. */
  attributeUses?: number;
  attributesRefused?: boolean;
  /** What those attributes say now. */
  listed?: { state: string; agent?: string };
  /** As a worker that could not load the agent has said. */
  searchable?: Searchable;
}

export const sinks = proxySinks<WorkerSinks>().midcourse;

export function isDone({ state, abandoned }: Execution): boolean {
  return !runningTurn(state) && (abandoned || (!state.keepOpen && state.prompts.length === 0));
}

export function shouldRollOver(execution: WorkflowExecution): boolean {
  const { historyLength, continueAsNewSuggested } = workflowInfo();
  // A server with very low thresholds suggests it from the first event, which would allow no progress.
  const isSuggested = continueAsNewSuggested && historyLength > 200;
  return (isSuggested || isHistoryOver(1)) && !execution.tooLargeToCarry;
}

export function canRollOver(execution: WorkflowExecution): boolean {
  return execution.inFlight.size === 0 && shouldRollOver(execution);
}

/** A higher bar, for a rollover that costs more than waiting for the next boundary. */
export function isFlooded(execution: WorkflowExecution): boolean {
  return isHistoryOver(1.75) && !execution.tooLargeToCarry;
}

/** Halfway to where Temporal terminates a workflow. */
export function isNearlyFull(): boolean {
  return isHistoryOver(6);
}

function isHistoryOver(timesLimit: number): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength > LIMITS.historyEvents * timesLimit || historySize > LIMITS.historyBytes * timesLimit;
}

/** Stops what the state says is no longer wanted. */
export function abortUnwanted(execution: WorkflowExecution): void {
  const turn = runningTurn(execution.state);
  if (turn?.ending) return abortInFlight(execution);
  for (const name of execution.inFlight.values()) {
    const state = stateOf(turn, name);
    if (isAtWork(state) && state.isCancelled) abortInFlight(execution, name);
  }
}

/** Stops the work of that name, or else all. */
export function abortInFlight({ inFlight }: WorkflowExecution, only?: string): void {
  const running = [...inFlight].filter(([scope, name]) => !scope.consideredCancelled && name === (only ?? name));
  if (running.length > 0) sinks.stop(running.map(([, name]) => name));
  for (const [scope] of running) scope.cancel();
}
