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
  /** The parent's call that started the child. The child reports its spending under this id. */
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
  /** A preview of the tool with its input, of the question, or of the fault. */
  about?: string;
}

/** The first argument of an execution that continues a thread. The other arguments hold the carried state. */
export interface Continuation extends Position, Pick<TurnInput, 'agent' | 'keepOpen' | 'prompt'> {
  /** The format of the state. A worker that does not know the format leaves the thread to another worker. */
  version: number;
  /** The last events of the previous execution, among them its turn's result. */
  events?: Fact[];
  /** Set by `resume` and `fork`. */
  reopened?: boolean;
  /** The closed execution that `resume` went on from. */
  resumes?: string;
  /** Set by `fork`, whose carried state is only a conversation. */
  fork?: { steers: ForkedSteer[] };
  /**
   * Events that the state reflects, but that are missing from the closed execution's history because it was terminated.
   */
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

/** The states in which a thread makes no progress until someone acts or a fault is fixed. */
export const HELD_STATES = ['waiting', 'paused', 'retrying', 'failed'] as const;

/**
 * A thread's state in lists. `waiting`: it or a child awaits a person. `retrying`: a lasting outage. `failed`: the
 * latest turn ended without an answer, and was not interrupted.
 */
export type ListState = 'running' | 'idle' | 'closed' | (typeof HELD_STATES)[number];

/** The states by which a list can be filtered. `attention` stands for all but `running` and `idle`. */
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
  /** How the latest turn ended, once it has. */
  outcome?: Pick<TurnResult, 'status' | 'reason'>;
  outage?: Outage;
  agent?: string;
  /** The agent that takes over from the next turn on. */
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
  /** The usage of the whole thread. */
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
  /** The id of the workflow that a workflow tool runs. */
  workflowId?: string;
}

export interface TranscriptQuery {
  /** The index of the first entry wanted. */
  from?: number;
  /** In place of `from`: the number of newest entries wanted. */
  last?: number;
  /** Identifies the entries that the caller has before `from`. If the thread's differ, the page starts at 0. */
  mark?: string;
}

export interface TranscriptPage {
  entries: Entry[];
  from: number;
  /** The number of entries in the whole working transcript. */
  length: number;
  /** When this changes between two pages, read again from the start. */
  compactions: number;
  /** How many leading entries only the store holds; `archive` says where. `from` is never below this. */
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

/** What a thread knows of an id, to narrow a search of its history. Empty if it knows nothing useful. */
export interface Sighting {
  /** No event of the thread mentions the id. */
  isUnknown?: boolean;
  /** The run id of an execution that started shortly after the id was accepted. */
  by?: string;
}
