import type { ToolRun } from '../../support/worker-process.js';

// All that the judge is given. None of it comes from Temporal's history, and times are this machine's `Date.now()`.

export interface Logs {
  threads: ThreadLog[];
  tools: ToolRun[];
  /** The requests that the strict model server refused. */
  violations: string[];
  /** The workers that ended by themselves. */
  crashes: string[];
  /** When the last worker of the earlier release had ended; 0 if there was none. */
  upgradedAt: number;
}

export interface ThreadLog {
  id: string;
  /** The model's window, in tokens. */
  window: number;
  /** The provider's log, oldest first, with the requests that it answered with a fault. */
  requests: LoggedRequest[];
  /** The requests for summaries, without the message that asks. One that holds a log has no items. */
  summaries: LoggedRequest[];
  /** What each call of `read_result` asked for, by its own key. */
  reads: Record<string, { key: string; offset: number }>;
  /** While it is set, the sender wants a call that waits at this gate. */
  wantedGate?: string;
  /** The rest is the sender's record. Messages are in the order in which they were accepted. */
  messages: SentMessage[];
  pauses: { acceptedAt: number; liftedAt: number }[];
  interrupts: { sentAt: number; acceptedAt: number }[];
  /** When the operator or the model first cancelled a call, by the key of the call. */
  cancels: Record<string, number>;
  /** The first completion of each deferred call, at the time when it was sent. */
  completions: Pick<ToolRun, 'key' | 'bytes' | 'at'>[];
  /** By the key of the call. */
  decisions: Record<string, { verdict: 'approve' | 'edit' | 'deny'; sentAt: number }>;
  /** `completed`, or what happened instead. */
  ending: string;
}

export interface LoggedRequest {
  at: number;
  items: Item[];
  /** See `digestsOf`. */
  files: string[];
  parts: string[];
  tokens: number;
  /** Unless the answer was a fault, or the worker had hung up. */
  reply?: { id: string; calls: number };
  overflowed?: boolean;
}

/** A piece of a request. Only a summary's `id` is not unique in its thread. */
export interface Item {
  kind: 'prompt' | 'steer' | 'reply' | 'result' | 'report' | 'summary';
  id: string;
  /** Without the notes about files. */
  text?: string;
  /** A note says that files are left out. */
  lacksFiles?: boolean;
  /** None for the user. */
  role?: Role;
  /** A result which says that its call goes on in the background. */
  isProvisional?: boolean;
  /** The key of the call whose end a report tells. */
  of?: string;
  /** A report whose text is not inside a fence. */
  isBare?: boolean;
  /** The messages that a summary quotes. */
  quoted?: Item[];
}

export type Role = 'operator' | 'event';

export interface SentMessage {
  /** Also its text. An edit adds ` edited`. */
  id: string;
  /** `either` is a steer that starts the next turn if it misses this one. `interrupt` jumps the queue of prompts. */
  kind: 'steer' | 'either' | 'prompt' | 'interrupt';
  acceptedAt: number;
  /** The sizes of its files, which are `photosOf(id)`. */
  photos?: number[];
  role?: Role;
  urgent?: boolean;
  /** A call that was running when this was sent could not end before then. */
  heldUntil?: number;
  editedAt?: number;
  /** Or replaced, by a steer with its key. */
  withdrawnAt?: number;
}
