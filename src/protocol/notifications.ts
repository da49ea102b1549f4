import type { DurableEvent } from './events.js';
import type { JsonObject } from './json.js';

export const NOTIFIED = [
  'turn.finished',
  'approval.requested',
  'approval.decided',
  'question.asked',
  'question.answered',
  'steer.delivered',
  'steer.kept',
  'steer.prompted',
  'steer.withdrawn',
  'steer.expired',
  'steer.rejected',
  'steer.undelivered',
  'thread.closed',
] as const;

export type NotifiedEvent = DurableEvent & { type: (typeof NOTIFIED)[number] };

export function isNotified<Event extends { type: string }>(event: Event): event is Event & Pick<NotifiedEvent, 'type'> {
  return (NOTIFIED as readonly string[]).includes(event.type);
}

export interface NotifiedThread {
  /** The same for every delivery of this event, and for no other. */
  id: string;
  threadId: string;
  agent: string | undefined;
  context: JsonObject;
  labels: Record<string, string>;
  /** For a child agent, the thread that started it. */
  parentId?: string;
  /** Fires when the delivery has taken too long, or its worker stops. */
  signal: AbortSignal;
}

/**
 * Receives a thread's events. If it throws or takes over 30 s, it gets the event again, at most five minutes apart, and
 * the thread's later events wait. After a day the event is dropped and logged. Deliveries take at most a quarter of a
 * worker's slots.
 */
export type OnEvent = (event: NotifiedEvent, thread: NotifiedThread) => unknown;

/** The argument of the workflow that delivers one execution's events. */
export interface NotifierInput extends Partial<Pick<NotifiedThread, 'agent' | 'context' | 'labels' | 'parentId'>> {
  threadId: string;
  runId: string;
  /** The previous execution's notifier, which must finish first. */
  follows?: string;
  heartbeatMs?: number;
}

export interface NotifyInput extends NotifierInput {
  /** The cursor of the last event that was delivered or given up. */
  after?: string;
}

/** How far delivery has come, and the thread's agent at that point. */
export type NotifyResult = Pick<NotifyInput, 'after' | 'agent'>;
