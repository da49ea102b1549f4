import { MidcourseError } from '../../protocol/errors.js';
import type { ExecutionInfo } from '../session.js';

/** A place in a thread's history. One history event can hold several of our events, which `index` tells apart. */
export interface Cursor {
  runId: string;
  eventId: number;
  index: number;
}

export function startOf(runId: string): Cursor {
  return { runId, eventId: 0, index: 0 };
}

export function endOf({ runId, historyLength }: Pick<ExecutionInfo, 'runId' | 'historyLength'>): Cursor {
  return { runId, eventId: historyLength + 1, index: -1 };
}

/** Compares two cursors of the same execution. */
export function isBefore(one: Cursor, other: Cursor): boolean {
  return (one.eventId - other.eventId || one.index - other.index) < 0;
}

export function formatCursor({ runId, eventId, index }: Cursor): string {
  return `${runId}.${eventId}.${index}`;
}

export function parseCursor(text: string): Cursor {
  const [, runId, eventId, index] = /^([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})\.(\d+)\.(\d+)$/.exec(text) ?? [];
  if (!runId) throw new MidcourseError('invalid-input', 'That is not the cursor of an event or a page.');
  return { runId, eventId: Number(eventId), index: Number(index) };
}
