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
  /** Takes over from the next turn on. */
  nextAgent?: string;
  parent?: Parent;
  /** The latest turn, running or ended. */
  turn?: TurnState;
  steers: QueuedSteer[];
  prompts: QueuedPrompt[];
  /** Counts steers and prompts, which gives the two queues one order. */
  arrivals: number;
  seenIds: string;
  /** Executions at intervals, each with the last of `seenIds` at its start. They tell a reader where to look for an id. */
  landmarks?: { runId: string; turn: number; lastId: string }[];
  /** Some event may tell of an id that is not in `seenIds`, as when a message was rejected. */
  hasUnlistedIds?: boolean;
  paused: boolean;
  /** The workflow that delivers the events of the latest execution that had one. */
  notifier?: string;
  /** The last load of the agent found a change, or began a trace. So the next will probably do so too. */
  loadsBringNews?: boolean;
  /** The last reply when a summary failed, and its compaction was put off. */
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
  /** Its sender has been told that it missed a turn. */
  kept?: boolean;
}

export interface QueuedPrompt extends PromptInput {
  id: string;
  arrival: number;
  /** It goes on counting against the inbox's limit, so that missed steers cannot grow the queue without end. */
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
  /** How often a `finish` hook has sent it back to work. */
  retries?: number;
  /** Its span, for the workers to put theirs under. */
  trace?: string;
  /** Of format 1: in tokens, once the provider has refused an input that should have fitted. */
  window?: number;
  /** The calls that have begun and have not finished, by call id. */
  calls: Record<string, CallState>;
  /** The calls of which the model has only a provisional result, oldest first. */
  background?: BackgroundCall[];
  /** How the latest reply, which had no calls, would have ended the turn. The turn waits instead. */
  answer?: Ending;
  /** A request has been made since the last reply. */
  isAsked?: boolean;
  /** Requests that urgent steers have given up. Each counts as a step of the budget. */
  givenUp?: number;
  /** Set as soon as it is known how the turn will end. Its batch may still have to be settled. */
  ending?: Ending;
  ended?: boolean;
}

/** What has failed since the turn last made progress. Calls and results are digests. */
export interface Stall {
  /** Those in which a call has failed. */
  steps: number;
  /** The number of the latest such step. */
  failedAt: number;
  /** By call: its latest result, and how often in a row it has had that. */
  failures: Record<string, { result: string; times: number }>;
  /** The latest results of calls that ran, newest first. To get one of them again is no progress. */
  results: string[];
}

export interface Ending {
  status: TurnStatus;
  reason?: string;
  /** The reason in words that may be stored outside a payload, where no codec reaches. */
  headline?: string;
  output?: Json;
}

export type CallState =
  | CallAtWork
  | { state: 'sleep'; until: number }
  | { state: 'question'; answer?: string }
  | { state: 'approval'; until?: number; decision?: Decision };

/** A call that can go to the background. All but a `running` one need no worker, and outlive their execution. */
export type CallAtWork = (
  | { state: 'running' }
  | { state: 'deferred'; until: number }
  | { state: 'workflow'; workflowId: string; until: number }
  | { state: 'child'; threadId: string; spent?: Usage; hold?: Hold }
) & {
  /** What the signal `complete` has brought. It may come before the tool has returned `defer()`. */
  completion?: CallOutcome;
  isCancelled?: boolean;
  /** The input, if an approver has changed it. */
  edited?: JsonObject;
};

export interface BackgroundCall {
  call: string;
  tool: string;
  step: number;
  /** Its input in short. */
  about: string;
  budget: ResultBudget;
  /** An urgent steer put it there, so it still counts against the calls that may run at once. */
  holdsSlot?: boolean;
  /** Waits for a boundary. */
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
