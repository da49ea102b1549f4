import type { Json } from './json.js';
import type { Image, ToolCall } from './model.js';

/** A thread's conversation, the same for every provider. */
export type Entry = PromptEntry | SteerEntry | ReplyEntry | ResultEntry | NoticeEntry | SummaryEntry;

export interface Position {
  turn: number;
  step: number;
}

export interface PromptEntry {
  type: 'prompt';
  id: string;
  text: string;
  images?: Image[];
}

export interface SteerEntry {
  type: 'steer';
  id: string;
  text: string;
}

export interface ReplyEntry {
  type: 'reply';
  /** Random, and made by the attempt that got this reply, so it also names all that came before it. */
  id: string;
  text: string;
  calls: PlannedCall[];
  reasoning?: string;
  /** The provider's own data, with the prefix under which it is valid. */
  native?: { prefix: string; data: Json };
}

export interface PlannedCall extends ToolCall {
  /** Why the call cannot run. The model gets this as its result. */
  problem?: string;
  needsApproval?: boolean;
}

/** `unknown`: the call was started, and may or may not have taken effect. `skipped`: it was never started. */
export type CallStatus = 'ok' | 'error' | 'denied' | 'timeout' | 'unknown' | 'skipped';

export interface CallOutcome {
  status: CallStatus;
  text: string;
  images?: Image[];
  /** The text is the runtime's, the user's or a trusted tool's, so it needs no fence. */
  trusted?: boolean;
}

export interface ResultEntry extends CallOutcome {
  type: 'result';
  call: string;
  tool: string;
}

/** A message from the runtime, such as a request to repair invalid output. */
export interface NoticeEntry {
  type: 'notice';
  text: string;
}

/** Stands for everything that a compaction removed. */
export interface SummaryEntry {
  type: 'summary';
  text: string;
  /** The user's own words from the removed part, oldest first. */
  kept: KeptWords[];
}

export interface KeptWords {
  type: 'prompt' | 'steer';
  id: string;
  text: string;
}
