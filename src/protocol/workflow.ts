import type { Allowance } from './definition.js';
import type { EarlierMessage } from './earlier-messages.js';
import type { Fact } from './events.js';
import type { JsonObject } from './json.js';
import type { Labels } from './labels.js';
import type { PromptInput, SteerInput } from './operations.js';
import type { Variant } from './rerun.js';
import type { TurnResult, Usage } from './result.js';
import type { Archive, Entry, Notes, Position } from './transcript.js';

/** The argument of `agentTurn`. */
export interface TurnInput {
  /** May be left out where the workers have a single agent. */
  agent?: string;
  prompt?: string | PromptInput;
  /** Without this the thread is a job, which closes once its turn has ended and no prompt is queued. */
  keepOpen?: boolean;
  /** JSON that the agent's tools and instructions can read. */
  context?: JsonObject;
  /** The conversation so far, which the first turn goes on from. */
  history?: EarlierMessage[];
  labels?: Labels;
  /** Set for a child agent: how deep it is, and what is left of its parent's budget. */
  parent?: Parent;
}

export interface Parent {
  depth: number;
  budget: Allowance;
  /** The parent's call, under which the child tells it what it spends. */
  call?: string;
}

/** The signal by which a child tells its parent all that it has spent so far, and what holds it up now. */
export interface ChildSpent {
  call: string;
  usage: Usage;
  hold?: Hold;
}

export const HOLD_CAUSES = ['approval', 'question', 'paused', 'outage'] as const;

/** What holds up a child agent, or one of its own children. */
export interface Hold {
  threadId: string;
  cause: (typeof HOLD_CAUSES)[number];
  call?: string;
  /** In short: the tool with its input, the question, or the fault. */
  about?: string;
}

/** The first argument of an execution that goes on from carried state, which is in the others. */
export interface Continuation extends Position, Pick<TurnInput, 'agent' | 'keepOpen' | 'prompt'> {
  /** The format in which it was written. A worker that does not know it leaves the thread to another. */
  version: number;
  /** The last events of the previous execution, among them its turn's result. */
  events?: Fact[];
  /** Set by `resume` and `fork`. */
  reopened?: boolean;
  /** The closed execution that `resume` went on from. */
  resumes?: string;
  /** Set by `fork`, whose carried state is only a conversation. */
  fork?: { steers: ForkedSteer[] };
  /** Events that the state reflects, but that a termination kept out of that execution's history. */
  unrecorded?: Fact[];
  /** Only in a rerun. */
  rerun?: Variant;
  /** The value of the state's search attribute with which this execution starts, if it has one. */
  listedAs?: string;
}

export type ForkedSteer = Pick<PendingSteer, 'id' | 'text' | 'from' | 'images' | 'role'>;

export interface PendingSteer extends SteerInput {
  id: string;
  /** ISO 8601. */
  receivedAt: string;
}

/** `waiting` is for a person: an approval or an answer. */
export type Phase = 'idle' | 'starting' | 'model' | 'tools' | 'waiting' | 'compacting' | 'paused' | 'closed';

/** In these a thread goes nowhere until someone acts, or until a fault is cured. */
export const HELD_STATES = ['waiting', 'paused', 'retrying', 'failed'] as const;

/**
 * What lists show of a thread. `waiting` is for a person, also in a child. `retrying` is an outage that lasts. `failed`
 * is a latest turn that ended short of an answer, though nobody interrupted it.
 */
export type ListState = 'running' | 'idle' | 'closed' | (typeof HELD_STATES)[number];

/** What a list can be narrowed to. `attention` stands for all but the first two. */
export const STATE_FILTERS = ['running', 'idle', ...HELD_STATES, 'stuck', 'attention'] as const;

/** The prompt that is advised after a turn has failed. */
export const GO_ON = 'Go on.';

/** A signal that did nothing. */
export interface Refusal {
  signal: string;
  reason: string;
  from?: string;
  /** ISO 8601. */
  time: string;
}

export interface Troubles {
  /** The latest few, oldest first. */
  refusals?: Refusal[];
  /** The calls of the latest turn that may or may not have taken effect. */
  unknownCalls?: { call: string; tool: string; step: number }[];
}

/** A request, a summary or a call that keeps failing, and is tried again. */
export interface Outage {
  reason: string;
  /** ISO 8601. */
  since: string;
}

export interface Status extends Position, Troubles {
  phase: Phase;
  state: ListState;
  /** Of the latest turn, once that has ended. */
  outcome?: Pick<TurnResult, 'status' | 'reason'>;
  outage?: Outage;
  agent?: string;
  /** Takes over from the next turn on. */
  nextAgent?: string;
  labels?: Labels;
  keepOpen: boolean;
  paused: boolean;
  /** The id of the model that answered last. */
  model?: string;
  pendingSteers: number;
  queuedPrompts: number;
  /** The calls of the current batch that have no result yet, and then those in the background. */
  calls: OpenCall[];
  /** Of the whole thread. */
  usage: Usage;
  compactions: number;
  /** The agent's own to-do list and notes. */
  notes?: Notes;
  /** Why a call cannot start. */
  blocked?: string;
}

export interface OpenCall {
  call: string;
  tool: string;
  /** `finished`: a background call whose result waits for a boundary. */
  state: 'queued' | 'running' | 'approval' | 'question' | 'sleep' | 'child' | 'deferred' | 'workflow' | 'finished';
  background?: boolean;
  /** For a call that awaits an approval or an answer. */
  input?: JsonObject;
  /** ISO 8601: when a sleep ends, or an approval, a deferred call or a workflow times out. */
  until?: string;
  /** A child agent's own address. */
  threadId?: string;
  /** What holds that child up. */
  hold?: Hold;
  /** Of the workflow that a workflow tool runs. */
  workflowId?: string;
}

export interface TranscriptQuery {
  /** The index of the first entry wanted. */
  from?: number;
  /** In place of `from`: so many entries, the newest. */
  last?: number;
  /** Names the entries before `from`. If they are not the thread's, the page starts at 0. */
  mark?: string;
}

export interface TranscriptPage {
  entries: Entry[];
  from: number;
  /** Of the whole working transcript. */
  length: number;
  /** When this changes between two pages, read again from the start. */
  compactions: number;
  /** How many entries the workflow no longer holds, and where the store has them. `from` is never among those. */
  offset?: number;
  archive?: Archive;
  /** The latest turn whose entries a trim may have changed. */
  trimmedTurn?: number;
}

/** Each kind has ids of its own, so that a prompt "1" does not swallow a steer "1". */
export type IdKind = 'steer' | 'prompt' | 'control';

export interface IdQuery {
  kinds: IdKind[];
  id: string;
}

/** What a thread knows of an id. Empty if that is of no help in finding it. */
export interface Sighting {
  /** No event of the thread tells of it. */
  isUnknown?: boolean;
  /** It had been accepted by the start of this execution, and not long before. */
  by?: string;
}
