import type { Attachment } from './files.js';
import type { Json } from './json.js';
import type { ToolCall } from './model.js';

/** A thread's conversation, the same for every provider. */
export type Entry = (PromptEntry | SteerEntry | ReplyEntry | ResultEntry | ReportEntry | NoticeEntry | SummaryEntry) & {
  /** Do not merge this entry into the previous message: a request that got no reply has already sent that message. */
  apart?: boolean;
  /** Absent on a summary, and on an entry that release 0.1.0 carried over. */
  turn?: number;
};

/** The stored segments that hold the start of a working transcript, each with the entry index at which it ends. */
export type Archive = { ref: string; end: number }[];

export interface Position {
  turn: number;
  step: number;
}

export interface PromptEntry {
  type: 'prompt';
  id: string;
  text: string;
  from?: string;
  /** Absent for the user. */
  role?: 'operator' | 'event';
  images?: Attachment[];
}

export interface SteerEntry extends Omit<PromptEntry, 'type'> {
  type: 'steer';
  /** The steer missed the turn that it was sent to. */
  earlier?: boolean;
}

export interface ReplyEntry {
  type: 'reply';
  /** A random id, new for each attempt. So it identifies both this reply and the transcript before it. */
  id: string;
  text: string;
  calls: PlannedCall[];
  reasoning?: string;
  /** The provider's own data, such as signed reasoning, and the prefix under which it is valid (see `prefixOf`). */
  native?: { prefix: string; data: Json };
}

export interface PlannedCall extends ToolCall {
  /** Why the call cannot run. The model gets this as its result. */
  problem?: string;
  needsApproval?: boolean;
  background?: boolean;
  /** For a workflow tool or a child agent: the input after its schema and the middleware, if they changed it. */
  argument?: Json;
}

/**
 * `unknown`: the call was started, and may or may not have taken effect. `skipped`: it was never started. `running`: the
 * provisional result of a call that goes on in the background.
 */
export type CallStatus = 'ok' | 'error' | 'denied' | 'timeout' | 'unknown' | 'skipped' | 'running';

export interface CallOutcome {
  status: CallStatus;
  text: string;
  images?: Attachment[];
  /** The text is the runtime's, the user's or a trusted tool's, so it needs no fence. */
  trusted?: boolean;
  /** Set if the text was cut, and the store has it whole. */
  whole?: WholeResult;
}

export interface WholeResult {
  ref: string;
  characters: number;
}

export interface ResultEntry extends CallOutcome {
  type: 'result';
  call: string;
  tool: string;
}

/** The real result of a background call. */
export interface ReportEntry extends Omit<ResultEntry, 'type'> {
  type: 'report';
}

/** A message from the runtime, such as a request to repair invalid output. */
export interface NoticeEntry {
  type: 'notice';
  text: string;
  /** The notice is about the results before it, and is appended to their message. */
  aside?: boolean;
}

/** Stands for everything that a compaction removed. */
export interface SummaryEntry {
  type: 'summary';
  text: string;
  /** The user's own words from the removed part, oldest first. */
  kept: KeptWords[];
  /** How many more messages were left out for lack of room. */
  omitted?: number;
  /** The agent's own notes, as they stood. */
  notes?: Notes;
}

export interface KeptWords extends Omit<PromptEntry, 'type'> {
  type: 'prompt' | 'steer';
  turn?: number;
  /** Whether the model has said that this message is fully carried out. Absent if the model was not asked. */
  done?: boolean;
  filesLeftOut?: number;
}

/** What an agent keeps with `notesTool()`. */
export interface Notes {
  todos: { text: string; status: 'pending' | 'in_progress' | 'done' }[];
  notes: string;
}
