import type { ToolRun } from '../../support/worker-process.js';

// All that the judge is given. None of it comes from Temporal's history, and times are this machine's `Date.now()`.

export interface Logs {
  threads: ThreadLog[];
  tools: ToolRun[];
  /** The requests that the strict model server refused. */
  violations: string[];
}

export interface ThreadLog {
  id: string;
  /** The provider's log, oldest first, with the requests that it answered with a fault. */
  requests: LoggedRequest[];
  /** The rest is the sender's record. Messages are in the order in which they were accepted. */
  messages: SentMessage[];
  pauses: { acceptedAt: number; liftedAt: number }[];
  /** By the key of the call. */
  decisions: Record<string, { verdict: 'approve' | 'edit' | 'deny'; sentAt: number }>;
  /** `completed`, or what happened instead. */
  ending: string;
}

export interface LoggedRequest {
  at: number;
  items: Item[];
}

/** A piece of a request. Only a summary's `id` is not unique in its thread. */
export interface Item {
  kind: 'prompt' | 'steer' | 'reply' | 'result' | 'summary';
  id: string;
  /** A message's whole text, or the start of a result. */
  text?: string;
  /** The messages that a summary quotes. */
  quoted?: string[];
}

export interface SentMessage {
  /** Also its text. An edit adds ` edited`. */
  id: string;
  /** `either` is a steer that starts the next turn if it misses this one. `interrupt` jumps the queue of prompts. */
  kind: 'steer' | 'either' | 'prompt' | 'interrupt';
  acceptedAt: number;
  editedAt?: number;
  withdrawnAt?: number;
}
