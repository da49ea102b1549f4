import { entryOf, isAsSaid, nameOf, placeOf } from '../../core/transcript.js';
import { isMidcourseError } from '../../protocol/errors.js';
import type { DurableEvent } from '../../protocol/events.js';
import { choiceField, NAME, optional, parseFields, WHOLE_NUMBER } from '../../protocol/fields.js';
import type { Entry } from '../../protocol/transcript.js';
import type { TranscriptPage, TranscriptQuery } from '../../protocol/workflow.js';
import { rpcOnce } from '../rpc.js';
import { checked } from '../send.js';
import { currentExecution, type ExecutionInfo, isOpen, type ThreadSession } from '../session.js';
import { CarriedEntries, type Tail } from './carried-entries.js';
import { type Cursor, formatCursor, isBefore, parseCursor, startOf } from './cursor.js';
import type { ExecutionReader, Origin } from './execution-reader.js';
import { Lineage } from './lineage.js';
import { beginningOf } from './working.js';

// Reads everything said in a thread, including what was later compacted or trimmed. Reading starts from the end.

export interface TranscriptOptions {
  /** `oldest` reads what retention has left, where `start` would fail. */
  from?: 'start' | 'oldest';
  /** At most this many entries, the newest. */
  last?: number;
  /** Only what came before: a page's `before`, or the cursor of an event. */
  before?: string;
}

export interface EntryPage {
  /** Oldest first. */
  entries: Entry[];
  /** The cursor for the previous page. Absent at the beginning. */
  before?: string;
  /** Retention has removed the beginning. In its place is the working transcript as it then stood. */
  expired?: boolean;
}

/** A query is billed and needs a worker, so it is used only to avoid downloading a large execution. */
const QUERY = { fromBytes: 512 * 1024, patienceMs: 250 };

const FIELDS = {
  from: optional(choiceField('start', 'oldest'), 'How far back to read.'),
  last: optional(WHOLE_NUMBER, 'How many entries to give.'),
  before: optional(NAME, 'Where the page ends.'),
};

/**
 * Where a page ends: the transcript as it stood before `at`, less its last `skip` entries. A history cursor alone is
 * not enough, since results are ordered by their calls and not by their events.
 */
interface End {
  at: Cursor;
  skip: number;
}

interface Said {
  entry: Entry;
  /** The cursor of the entry's event. */
  cursor: string;
}

export async function transcriptPage(session: ThreadSession, options: TranscriptOptions): Promise<EntryPage> {
  const { from = 'start', last = Infinity, before } = checked('options', () => parseFields(FIELDS, options));
  const end = before === undefined ? undefined : parseEnd(before);
  const skip = end?.skip ?? 0;
  const lineage = await Lineage.of(session);
  const newest = !end && last < Infinity && (await newestFromWorker(lineage, last));
  if (newest) {
    const { runId, historyLength } = lineage.current;
    return { entries: newest, before: formatEnd({ at: { runId, eventId: historyLength + 1, index: 0 }, skip: last }) };
  }
  const { said, oldest, tail, expired } = await saidBefore(lineage, end?.at, skip + last, from);
  const origin = await oldest.origin();
  const isAtBeginning = tail?.isAll ?? (expired || !origin.previousRunId);
  const beginning = isAtBeginning && !tail ? await beginningOf(lineage, oldest) : undefined;

  const entries = beginning ? unreflected(origin, beginning.conversation.transcript.entries) : (tail?.entries ?? []);
  for (const { entry } of said) entries.splice(placeOf(entries, entry), 0, entry);
  const stop = Math.max(0, entries.length - skip);
  const start = Math.max(0, stop - last);
  const page = entries.slice(start, stop);
  const hasEarlier = start > 0 || !isAtBeginning;
  return {
    entries: beginning ? await beginning.fill(page) : page,
    ...(hasEarlier && { before: formatEnd(endBefore(entries, start, said, oldest)) }),
    ...(expired && { expired }),
  };
}

/**
 * The last entries by a query, if a worker answers promptly, the thread has not changed meanwhile, and earlier entries
 * exist.
 */
async function newestFromWorker({ session, current }: Lineage, last: number): Promise<Entry[] | undefined> {
  const isAtRest = ({ runId, historyLength, raw }: ExecutionInfo): boolean =>
    runId === current.runId && historyLength === current.historyLength && !raw.pendingWorkflowTask;
  if (!isOpen(current) || !isAtRest(current) || (current.historySize ?? 0) < QUERY.fromBytes) return undefined;
  const handle = session.client.workflow.getHandle(session.threadId, current.runId);
  const ask = (): Promise<TranscriptPage> => handle.query<TranscriptPage, [TranscriptQuery]>('transcript', { last });
  // History has the same entries, so a failure only makes the read slower.
  const page = await rpcOnce(session, ask, AbortSignal.timeout(QUERY.patienceMs)).catch(() => undefined);
  if (!page || page.from === 0 || page.from !== page.length - last || page.entries.length !== last) return undefined;
  if (!page.entries.every((entry) => isAsSaid(entry, page))) return undefined;
  return isAtRest(await currentExecution(session)) ? page.entries : undefined;
}

/** Goes back until it has `wanted` entries whose order is certain. `tail` is what came before the `oldest` execution. */
async function saidBefore(
  lineage: Lineage,
  at: Cursor | undefined,
  wanted: number,
  from: 'start' | 'oldest',
): Promise<{ said: Said[]; oldest: ExecutionReader; tail: Tail | undefined; expired: boolean }> {
  const carried = new CarriedEntries(lineage.session);
  const parts: Promise<Said[]>[] = [];
  let oldest: ExecutionReader | undefined;
  let tail: Tail | undefined;
  let expired = false;
  let count = 0;
  try {
    for await (const execution of lineage.back('page', at?.runId)) {
      oldest = execution;
      const reading = execution.events().then((events) => saidIn(events, at));
      parts.push(reading);
      // A whole read goes on to the next execution while this one's later pages arrive.
      reading.catch(() => {});
      if (wanted < Infinity) {
        const part = await reading;
        // Results may belong to a batch that began in an earlier execution.
        const certainFrom = part.findIndex(({ entry }) => entry.type !== 'result');
        count += part.length;
        if (certainFrom !== -1 && count - certainFrom >= wanted) break;
      }
      tail = await carried.before(execution, wanted - count);
      if (tail) break;
    }
  } catch (error) {
    if (from === 'start' || !oldest || !isMidcourseError(error, 'history-expired')) throw error;
    expired = true;
  }
  return { said: (await Promise.all(parts)).reverse().flat(), oldest: oldest as ExecutionReader, tail, expired };
}

function saidIn(events: DurableEvent[], at: Cursor | undefined): Said[] {
  return events.flatMap((event) => {
    const isLater = event.runId === at?.runId && !isBefore(parseCursor(event.cursor), at);
    const entry = isLater ? undefined : entryOf(event);
    return entry ? { entry, cursor: event.cursor } : [];
  });
}

/**
 * The carried entries without those that this execution's events repeat. After a termination, the state has entries
 * whose events only the resumed execution records.
 */
function unreflected({ input }: Origin, carried: Entry[]): Entry[] {
  const entries = [...carried];
  for (const repeated of (input.unrecorded ?? []).flatMap((fact) => entryOf(fact) ?? [])) {
    const index = entries.findLastIndex((entry) => entry.type === repeated.type && nameOf(entry) === nameOf(repeated));
    if (index !== -1) entries.splice(index, 1);
  }
  return entries;
}

/** The earliest cursor that follows all entries before `start`, so that the next page reads no more than it must. */
function endBefore(entries: Entry[], start: number, said: Said[], oldest: ExecutionReader): End {
  const earlier = new Set(entries.slice(0, start));
  const index = said.findLastIndex(({ entry }) => earlier.has(entry));
  const skip = entries.length - said.length + index + 1 - start;
  if (index === -1) return { at: startOf(oldest.runId), skip };
  const at = parseCursor((said[index] as Said).cursor);
  return { at: { ...at, index: at.index + 1 }, skip };
}

function formatEnd({ at, skip }: End): string {
  return `${formatCursor(at)}_${skip}`;
}

function parseEnd(text: string): End {
  const [, cursor = text, skip = 0] = /^(.*)_(\d+)$/.exec(text) ?? [];
  return { at: parseCursor(cursor), skip: Number(skip) };
}
