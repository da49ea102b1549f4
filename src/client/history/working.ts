import { follow } from '../../core/execution.js';
import type { Conversation } from '../../core/state.js';
import { isMidcourseError, MidcourseError } from '../../protocol/errors.js';
import type { DurableEvent } from '../../protocol/events.js';
import type { Archive, Entry, NoticeEntry } from '../../protocol/transcript.js';
import { readArchive } from '../../store/archive.js';
import { needStore } from '../../store/store.js';
import { queryTranscript } from '../queries.js';
import { currentExecution, type ThreadSession } from '../session.js';
import { carriedInto, type ExecutionReader, type Origin } from './execution-reader.js';
import { Lineage } from './lineage.js';

// With a store, an execution begins with only a tail of the working transcript. A reader puts placeholders ("gaps") in
// place of the rest, applies the events, and then fills the gaps that it still needs: from the store, or else from
// earlier executions.

/** Holds the place of the entry that had this index when the execution began. */
interface Gap extends NoticeEntry {
  gap: number;
}

export function isGap(entry: Entry | undefined): entry is Gap {
  return entry !== undefined && 'gap' in entry;
}

export function withGaps(conversation: Conversation): Conversation {
  const { entries, offset = 0 } = conversation.transcript;
  const transcript = { ...conversation.transcript, entries: gaps(offset).concat(entries), offset: undefined };
  return { ...conversation, transcript };
}

function gaps(length: number): Entry[] {
  return Array.from({ length }, (_, gap): Gap => ({ type: 'notice', text: '', gap }));
}

/** An execution's events, without the leading ones that its carried state already reflects after a termination. */
export function newIn({ input }: Origin, events: DurableEvent[]): DurableEvent[] {
  return events.slice(input.unrecorded?.length ?? 0);
}

/** What an execution began with, and how to fill the gaps in that. */
export interface Beginning {
  conversation: Conversation;
  fill(entries: Entry[]): Promise<Entry[]>;
}

export async function beginningOf(lineage: Lineage, execution: ExecutionReader): Promise<Beginning> {
  const conversation = withGaps(await carriedInto(lineage.session, await execution.firstEvent()));
  const { archive = [] } = conversation.transcript;
  const { previousRunId } = await execution.origin();
  const rebuild = (entries: Entry[]): Promise<Entry[]> => fillFromHistory(lineage, previousRunId, entries);
  return { conversation, fill: (entries) => fill(lineage.session, archive, entries, rebuild) };
}

/** The entries that the model is given now. */
export async function workingTranscript(session: ThreadSession): Promise<Entry[]> {
  const { entries, offset, archive, compactions } = await queryTranscript(session, await currentExecution(session));
  return fill(session, archive ?? [], gaps(offset ?? 0).concat(entries), async (gapped) => {
    const lineage = await Lineage.of(session);
    return fillFromHistory(lineage, lineage.newest.runId, gapped, compactions);
  });
}

/** Fills the gaps from the store, or with `rebuild` if the store is unavailable. */
export async function fill(
  session: ThreadSession,
  archive: Archive,
  entries: Entry[],
  rebuild: (entries: Entry[]) => Promise<Entry[]>,
): Promise<Entry[]> {
  const [first, last] = [entries.find(isGap), entries.findLast(isGap)];
  if (!first || !last) return entries;
  let storeProblem: string;
  try {
    const store = needStore(session.store, 'This client').of(session.threadId);
    const stored = await readArchive(store, archive, first.gap, last.gap + 1);
    return entries.map((entry) => (isGap(entry) ? (stored[entry.gap - first.gap] as Entry) : entry));
  } catch (error) {
    if (!isMidcourseError(error, 'store-unavailable')) throw error;
    storeProblem = error.message;
  }
  let why = 'it was forked with them';
  try {
    const rebuilt = await rebuild(entries);
    if (!rebuilt.some(isGap)) return rebuilt;
  } catch (error) {
    if (!isMidcourseError(error, 'history-expired')) throw error;
    why = "they are older than the namespace's retention";
  }
  const message = `Only the store has the earlier entries of the thread ${JSON.stringify(session.threadId)}, since ${why}. ${storeProblem}`;
  throw new MidcourseError('store-unavailable', message);
}

/**
 * Fills gaps from history. They index the transcript that execution `runId` ended with, or had after that many
 * `compactions`. Gaps remain if the thread began with them.
 */
async function fillFromHistory(
  lineage: Lineage,
  runId: string | undefined,
  gapped: Entry[],
  compactions = Infinity,
): Promise<Entry[]> {
  let entries = gapped;
  for await (const execution of runId ? lineage.back('page', runId) : []) {
    const conversation = withGaps(await carriedInto(lineage.session, await execution.firstEvent()));
    const { transcript } = conversation;
    if (transcript.compactions > compactions) continue;
    for (const event of newIn(await execution.origin(), await execution.events())) {
      if (event.type.startsWith('transcript.') && transcript.compactions === compactions) break;
      follow(conversation, event);
    }
    entries = entries.map((entry) => (isGap(entry) ? (transcript.entries[entry.gap] ?? disagree()) : entry));
    if (!entries.some(isGap)) break;
  }
  return entries;
}

function disagree(): never {
  throw new MidcourseError('thread-reset', "The thread's history lacks entries that it carries. Read it again.");
}
