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
  /** The work under way, with its name. A rollover would end this work, so it waits until the map is empty. */
  inFlight: Map<CancellationScope, string>;
  /** Counts the activities other than tool calls, to name them. */
  activities: number;
  /** The name of the request or the summary that is under way. */
  asking?: string;
  /** The calls whose outcome this execution is waiting for, outside any batch. */
  attended: Set<string>;
  /**
   * For each child that this execution starts: the promise that its next steer must wait for, which is its start or the
   * previous steer.
   */
  childMail: Map<string, Promise<unknown>>;
  /** The bytes that `awaitRoom` has admitted to the current workflow task, and the wait for the next task. */
  load?: { task: number; bytes: number; next?: Promise<void> };
  /** Events for `onEvent` have been recorded since the notifier was last told. */
  hasNews?: boolean;
  /** The outcome of a turn that has ended, until it is written to the memo. */
  outcome?: Outcome;
  /** This execution's notifier: unset if there is none, and a promise until it has started. */
  notifier?: Promise<void> | 'started';
  /** A worker has said whether it has an `onEvent`, though the thread has no definition. */
  knowsIfNotifies?: boolean;
  /** The latest write of a result to the store. The next write waits for it. */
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
  /** The current values of the search attributes. */
  listed?: { state: string; agent?: string };
  /** Which search attributes exist, as reported by a worker that could not load the agent. */
  searchable?: Searchable;
}

export const sinks = proxySinks<WorkerSinks>().midcourse;

export function isDone({ state, abandoned }: Execution): boolean {
  return !runningTurn(state) && (abandoned || (!state.keepOpen && state.prompts.length === 0));
}

export function shouldRollOver(execution: WorkflowExecution): boolean {
  const { historyLength, continueAsNewSuggested } = workflowInfo();
  // A server with very low thresholds suggests continue-as-new from the first event, which would allow no progress.
  const isSuggested = continueAsNewSuggested && historyLength > 200;
  return (isSuggested || isHistoryOver(1)) && !execution.tooLargeToCarry;
}

export function canRollOver(execution: WorkflowExecution): boolean {
  return execution.inFlight.size === 0 && shouldRollOver(execution);
}

/** Whether the history is so far over its limit that a rollover is worth more than waiting for the next boundary. */
export function isFlooded(execution: WorkflowExecution): boolean {
  return isHistoryOver(1.75) && !execution.tooLargeToCarry;
}

/** Whether the history is halfway to the size at which Temporal terminates a workflow. */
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

/** Stops the work named `only`, or all work if no name is given. */
export function abortInFlight({ inFlight }: WorkflowExecution, only?: string): void {
  const running = [...inFlight].filter(([scope, name]) => !scope.consideredCancelled && name === (only ?? name));
  if (running.length > 0) sinks.stop(running.map(([, name]) => name));
  for (const [scope] of running) scope.cancel();
}
