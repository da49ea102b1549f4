import type { LiveEvent } from '../protocol/events.js';

export type Delta = Extract<LiveEvent, { attempt: string }>;

export interface Origin {
  /** Tells apart threads that share a namespace and an id on different Temporal servers. */
  runId: string;
  /** For a delta, how many characters of its attempt come before it, text and reasoning counted together. */
  offset: number;
}

export interface Message extends Origin {
  event: LiveEvent;
}

/** Deltas may repeat, overlap or have gaps. `withLive` sets that right by their origin. */
export type LiveListener = (event: LiveEvent, origin: Origin) => void;

/** Roughly the memory that a message takes. */
export function sizeOf({ event }: Message): number {
  return 200 + ('text' in event ? event.text : event.reason).length;
}
