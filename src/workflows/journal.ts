import { upsertMemo } from '@temporalio/workflow';
import { jsonBytes } from '../core/text.js';
import type { Fact } from '../protocol/events.js';
import { EVENTS_MEMO } from '../protocol/names.js';
import { reportEvents } from './report-events.js';
import type { Run } from './run.js';

const MEMO_BYTES = 1024 * 1024;

/** Hands the unrecorded events to a command that is sent anyway, which costs no history event, if they fit in it. */
export function takeJournal(thread: Run, maxBytes: number): Fact[] | undefined {
  if (thread.journal.length > 0 && jsonBytes(thread.journal) > maxBytes) flushJournal(thread);
  reportEvents(thread, thread.journal);
  return thread.journal.length > 0 ? thread.journal.splice(0) : undefined;
}

/** Records the events in history when no command is at hand to carry them. */
export function flushJournal(thread: Run): void {
  const { journal } = thread;
  if (journal.length === 0) return;
  reportEvents(thread, journal);
  while (journal.length > 0) {
    let bytes = 0;
    const overflow = journal.findIndex((fact, index) => {
      bytes += jsonBytes(fact);
      return index > 0 && bytes > MEMO_BYTES;
    });
    upsertMemo({ [EVENTS_MEMO]: journal.splice(0, overflow === -1 ? journal.length : overflow) });
  }
  // History keeps the upsert. Removing the field keeps conversation text out of the visibility store.
  upsertMemo({ [EVENTS_MEMO]: null });
}
