import type { DurableEvent, SteerEnd } from '../../protocol/events.js';
import type { Role } from '../../protocol/operations.js';
import { type ThreadSession, urlOf } from '../session.js';
import { durableEvents } from './events.js';

export type SteerOutcome =
  /** `step` is the model request that carried the steer. */
  | { status: 'delivered'; turn: number; step: number }
  /** `pending`: it missed its turn and is kept for a later one. `prompted`: it starts a turn of its own. */
  | { status: 'pending' | SteerEnd; reason: string };

export interface SteerRecord {
  id: string;
  from?: string;
  /** Absent for a steer that named none, and for one that was rejected. */
  role?: Role;
  urgent?: boolean;
  /** As delivered, or as last edited. Absent for a steer that was rejected. */
  text?: string;
  receivedAt: string;
  settledAt?: string;
  outcome: SteerOutcome;
  /** When a compaction removed the steer from what the model is given. */
  droppedAt?: string;
  /** The execution that recorded the outcome. */
  runId: string;
  url?: string;
}

/** Undefined for an event after which the steer is simply waiting for a boundary. */
export function outcomeOf(event: DurableEvent): SteerOutcome | undefined {
  switch (event.type) {
    case 'steer.delivered':
      return { status: 'delivered', turn: event.turn, step: event.step };
    case 'steer.kept':
      return { status: 'pending', reason: event.reason };
    case 'steer.prompted':
    case 'steer.withdrawn':
    case 'steer.expired':
    case 'steer.rejected':
    case 'steer.undelivered':
      return { status: event.type.slice('steer.'.length) as SteerEnd, reason: event.reason };
    default:
      return undefined;
  }
}

export function isSteerEvent(event: DurableEvent): event is Extract<DurableEvent, { type: `steer.${string}` }> {
  return event.type.startsWith('steer.');
}

const WAITING: SteerOutcome = { status: 'pending', reason: 'it waits for a boundary' };

/** Every steer that the workflow has seen, in order of arrival. */
export async function steersOf(session: ThreadSession, from: 'start' | 'oldest'): Promise<SteerRecord[]> {
  const records = new Map<string, SteerRecord>();
  for await (const event of durableEvents(session, { from, follow: false })) {
    if (event.type === 'transcript.compacted') {
      for (const id of event.droppedSteers) Object.assign(records.get(id) ?? {}, { droppedAt: event.time });
    }
    if (!isSteerEvent(event)) continue;
    const { id, time, runId } = event;
    const known = records.get(id) ?? { id, from: event.from, receivedAt: time, text: undefined, outcome: WAITING };
    const outcome = outcomeOf(event) ?? (event.type === 'steer.edited' ? known.outcome : WAITING);
    const text = 'text' in event ? event.text : known.text;
    const settledAt = outcome.status === 'pending' ? undefined : time;
    const marks = event.type === 'steer.queued' ? { role: event.role, urgent: event.urgent } : undefined;
    records.set(id, { ...known, ...marks, text, outcome, settledAt, runId, url: urlOf(session, runId) });
  }
  return [...records.values()];
}
