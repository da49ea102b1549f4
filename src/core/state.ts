import type { Learned, ResultBudget } from '../protocol/activities.js';
import type { Definition } from '../protocol/definition.js';
import type { Route, Size } from '../protocol/events.js';
import type { Json, JsonObject } from '../protocol/json.js';
import type { PromptInput } from '../protocol/operations.js';
import type { TurnStatus, Usage } from '../protocol/result.js';
import type { Archive, CallOutcome, Entry, Notes } from '../protocol/transcript.js';
import type { Hold, Parent, PendingSteer, Troubles, TurnInput } from '../protocol/workflow.js';
import { NO_USAGE } from './usage.js';

/** The part of a thread's state that clients read, and from which a fork begins. Later formats may only add to it. */
export interface Conversation {
  agent?: string;
  context?: JsonObject;
  labels?: Record<string, string>;
  definition?: Definition;
  route?: Route;
  transcript: Transcript;
  notes?: Notes;
}

/** All that one execution hands to the next. It is stored: a change to its shape needs a new FORMAT_VERSION. */
export interface ThreadState extends Conversation, Troubles {
  keepOpen: boolean;
  /** The agent that takes over from the next turn on. */
  nextAgent?: string;
  parent?: Parent;
  /** The latest turn, running or ended. */
  turn?: TurnState;
  steers: QueuedSteer[];
  prompts: QueuedPrompt[];
  /** Counts steers and prompts, which gives the two queues one order. */
  arrivals: number;
  seenIds: string;
  /**
   * Executions at intervals, each with the last entry of `seenIds` at its start. They tell a reader where to look for
   * an id.
   */
  landmarks?: { runId: string; turn: number; lastId: string }[];
  /** History may mention an id that is not in `seenIds`, as when a message was rejected. */
  hasUnlistedIds?: boolean;
  paused: boolean;
  /** The id of the most recent notifier workflow. */
  notifier?: string;
  /** The last load of the agent found a change or began a trace, so the next load probably will too. */
  loadsBringNews?: boolean;
  /** The id of the reply that was last when a summary failed and its compaction was put off. */
  summaryFailedAfter?: string;
  /** The transcript's size after the last compaction. */
  compactedTo?: Size & { isCounted?: boolean };
  learned?: Learned;
  /** The task in short, once the workflow no longer holds its entry. */
  task?: string;
  usage: Usage;
}

export interface Transcript {
  entries: Entry[];
  /** How many entries come before these. Only the store has them. */
  offset?: number;
  archive?: Archive;
  compactions: number;
  /** The latest turn whose entries a trim may have changed. */
  trimmedTurn?: number;
  bytes: number;
  /** The provider's last count, plus an estimate for what was added since. */
  tokens: number;
}

export interface QueuedSteer extends PendingSteer {
  arrival: number;
  /** The sender has been told that this steer missed a turn. */
  kept?: boolean;
}

export interface QueuedPrompt extends PromptInput {
  id: string;
  arrival: number;
  /**
   * The prompt was a steer. It still counts against the inbox's limit, so that missed steers cannot grow the queue
   * without end.
   */
  wasSteer?: boolean;
}

export interface TurnState {
  number: number;
  /** Replies received. */
  steps: number;
  text: string;
  usage: Usage;
  /** What this turn had spent when its budget began, and when that was. A resumed turn gets a new budget. */
  budgetFrom: { steps: number; usage: Usage; time: number };
  /** The definition has been loaded for this turn. */
  pinned: boolean;
  repairs: number;
  /** Replies in a row whose calls were cut at the length limit. */
  cuts: number;
  /** Replies in a row whose call was written as text. */
  strayCalls?: number;
  /** Set once a call has failed. */
  stall?: Stall;
  /** How often a `finish` hook has sent the turn back to work. */
  retries?: number;
  /** The turn's span, the parent of the workers' spans. */
  trace?: string;
  /** Format 1 only: the reduced window in tokens, once the provider has refused an input that should have fitted. */
  window?: number;
  /** The calls that have begun and have not finished, by call id. */
  calls: Record<string, CallState>;
  /** The calls of which the model has only a provisional result, oldest first. */
  background?: BackgroundCall[];
  /**
   * The ending that the latest reply, which had no calls, would have given the turn. Set while the turn waits instead.
   */
  answer?: Ending;
  /** A request has been made since the last reply. */
  isAsked?: boolean;
  /** Requests that were abandoned for urgent steers. Each counts as a step of the budget. */
  givenUp?: number;
  /** Set as soon as it is known how the turn will end. Its batch may still have to be settled. */
  ending?: Ending;
  ended?: boolean;
}

/** What has failed since the turn last made progress. Calls and results are digests. */
export interface Stall {
  /** The number of steps in which a call has failed. */
  steps: number;
  /** The number of the latest such step. */
  failedAt: number;
  /** By call: its latest result, and how often in a row that result came. */
  failures: Record<string, { result: string; times: number }>;
  /** The latest results of calls that ran, newest first. Getting one of them again is not progress. */
  results: string[];
}

export interface Ending {
  status: TurnStatus;
  reason?: string;
  /** The reason without conversation content, safe to store outside a payload, where codecs do not apply. */
  headline?: string;
  output?: Json;
}

export type CallState =
  | CallAtWork
  | { state: 'sleep'; until: number }
  | { state: 'question'; answer?: string }
  | { state: 'approval'; until?: number; decision?: Decision };

/** A call that can go to the background. In any state but `running` it needs no worker, and survives a rollover. */
export type CallAtWork = (
  | { state: 'running' }
  | { state: 'deferred'; until: number }
  | { state: 'workflow'; workflowId: string; until: number }
  | { state: 'child'; threadId: string; spent?: Usage; hold?: Hold }
) & {
  /** The result from the signal `complete`, which may arrive before the tool has returned `defer()`. */
  completion?: CallOutcome;
  isCancelled?: boolean;
  /** The input, if an approver has changed it. */
  edited?: JsonObject;
};

export interface BackgroundCall {
  call: string;
  tool: string;
  step: number;
  /** A preview of the call's input. */
  about: string;
  budget: ResultBudget;
  /** An urgent steer moved the call to the background, so it still counts against the calls that may run at once. */
  holdsSlot?: boolean;
  /** The call's result, held until the next boundary. */
  outcome?: CallOutcome;
}

export interface Decision {
  approved: boolean;
  input?: JsonObject;
  reason?: string;
}

export function newState({ agent, keepOpen = false, context, labels, parent }: TurnInput): ThreadState {
  return {
    agent,
    keepOpen,
    context,
    labels,
    parent,
    transcript: { entries: [], compactions: 0, bytes: 0, tokens: 0 },
    steers: [],
    prompts: [],
    arrivals: 0,
    seenIds: '',
    paused: false,
    usage: NO_USAGE,
  };
}

export function newTurn(number: number, time: number): TurnState {
  const budgetFrom = { steps: 0, usage: NO_USAGE, time };
  return { number, steps: 0, text: '', usage: NO_USAGE, budgetFrom, pinned: false, repairs: 0, cuts: 0, calls: {} };
}

/** The text of the latest prompt, or its beginning. */
export function taskOf({ transcript, task }: ThreadState): string | undefined {
  const entry = transcript.entries.findLast(({ type }) => type === 'prompt' || type === 'summary');
  if (entry?.type === 'summary') return entry.kept.findLast(({ type }) => type === 'prompt')?.text;
  return entry?.text ?? task;
}

export function runningTurn({ turn }: ThreadState): TurnState | undefined {
  return turn?.ended ? undefined : turn;
}
