import type { TranscriptDelta } from '../protocol/activities.js';
import type { Fact, Size, Trimmed } from '../protocol/events.js';
import { type Attachment, encodedBytes, isStored } from '../protocol/files.js';
import { clip, jsonBytes, sumOf } from '../protocol/text.js';
import type { Entry, PlannedCall, ReplyEntry } from '../protocol/transcript.js';
import type { TranscriptPage, TranscriptQuery } from '../protocol/workflow.js';
import type { Transcript } from './state.js';
import { totalTokens } from './usage.js';

export const BYTES_PER_TOKEN = 4;
export const TOKENS_PER_FILE = 1600;
const PAGE_BYTES = 1024 * 1024;

/** How much of the archived entries the workflow also keeps, for operators to see. */
const TAIL_BYTES = 6 * 1024;

/**
 * The sizes of unarchived entries at which a request also moves them to the store. A turn's first request does so
 * sooner, because each turn writes what is unarchived to history twice.
 */
const UNARCHIVED_BYTES = { firstStep: 2 * 1024, laterSteps: 64 * 1024, atMost: 256 * 1024 };

/** Applies one event to the transcript. `held` converts an entry to the form that its format stores. */
export function applyFact(transcript: Transcript, fact: Fact, held = (entry: Entry): Entry => entry): void {
  if (fact.type === 'transcript.trimmed') return applyTrim(transcript, fact);
  if (fact.type === 'transcript.compacted') {
    const offset = transcript.offset ?? 0;
    if (fact.removed > offset)
      transcript.entries.splice(0, fact.removed - offset, { type: 'summary', ...fact.summary });
    transcript.offset = fact.removed > offset ? undefined : offset - fact.removed + 1;
    transcript.archive = fact.archive;
    transcript.compactions += 1;
    if (fact.freed) return shrink(transcript, fact.freed);
    Object.assign(transcript, sizeOfAll(transcript.entries));
    return;
  }
  const made = entryOf(fact);
  if (!made) return;
  const entry = held(made);
  transcript.entries.splice(placeOf(transcript.entries, entry), 0, entry);
  const { bytes, tokens } = sizeOf(entry);
  transcript.bytes += bytes;
  const isCounted = fact.type === 'model.finished' && !fact.multiPass;
  transcript.tokens = isCounted ? totalTokens(fact.usage) : transcript.tokens + tokens;
  if (fact.type === 'model.finished' && fact.archive) transcript.archive = fact.archive;
}

export function entryOf(fact: Fact): Entry | undefined {
  switch (fact.type) {
    case 'turn.started': {
      const { id, text, images, from, turn, role } = fact;
      return { type: 'prompt', id, text, images, from, turn, role };
    }
    case 'steer.delivered': {
      const { id, text, images, from, turn, role, earlier, apart } = fact;
      return { type: 'steer', id, text, images, from, turn, role, earlier, apart };
    }
    case 'model.finished': {
      const { id, text, calls, reasoning, native, turn } = fact;
      return { type: 'reply', id, text, calls, reasoning, native, turn };
    }
    case 'tool.finished': {
      const { call, tool, status, text, images, trusted, whole, turn } = fact;
      return fact.background ? undefined : { type: 'result', call, tool, status, text, images, trusted, whole, turn };
    }
    case 'tool.backgrounded': {
      const { call, tool, text, turn } = fact;
      return { type: 'result', call, tool, status: 'running', text, trusted: true, turn };
    }
    case 'tool.reported': {
      const { call, tool, status, text, images, whole, turn, apart } = fact;
      return { type: 'report', call, tool, status, text, images, whole, turn, apart };
    }
    case 'output.invalid':
      return { type: 'notice', text: fact.text, turn: fact.turn };
    case 'turn.stalled':
      return { type: 'notice', text: fact.text, aside: true, turn: fact.turn };
    default:
      return undefined;
  }
}

/** The index at which to insert an entry. Results follow the order of their calls, whichever finishes first. */
export function placeOf(entries: Entry[], entry: Entry): number {
  if (entry.type !== 'result') return entries.length;
  const rank = new Map(lastReply(entries)?.calls.map((call, index) => [call.id, index]));
  const rankOf = (call: string): number => rank.get(call) ?? 0;
  return entries.findLastIndex((other) => other.type !== 'result' || rankOf(other.call) < rankOf(entry.call)) + 1;
}

/**
 * Applies a trim. Doing so twice changes no entry further, so the trim can be recorded after carried state was already
 * trimmed.
 */
function applyTrim(transcript: Transcript, trim: Trimmed): void {
  const before = sizeOfAll(transcript.entries);
  transcript.entries = transcript.entries.map((entry) => trimmed(entry, trim));
  const after = sizeOfAll(transcript.entries);
  shrink(transcript, { bytes: before.bytes - after.bytes, tokens: before.tokens - after.tokens });
  transcript.compactions += 1;
  transcript.trimmedTurn = transcript.entries.at(-1)?.turn;
}

export function trimmed(entry: Entry, { files, texts, maxBytes, reason, kept }: Trimmed): Entry {
  // A trim starts a new prefix, under which the provider's own data is not valid.
  if (entry.type === 'reply') return entry.native ? { ...entry, native: undefined } : entry;
  if (entry.type === 'notice' || entry.type === 'summary') return entry;
  let { text, images } = entry;
  if (images?.length && files.includes(nameOf(entry)))
    [text, images] = [`${text}\n${filesLeftOut(images.length, reason)}`, undefined];
  if (!texts.includes(nameOf(entry))) return images === entry.images ? entry : { ...entry, text, images };
  if (!isOutput(entry)) return { ...entry, text: clip(text, maxBytes), images };
  const whole = entry.whole ?? kept?.[entry.call];
  const advice = whole ? howToReadOn(entry.call) : '';
  return { ...entry, text: clip(text, maxBytes, advice, whole?.characters), images, whole };
}

/**
 * Whether an entry is sure to be as its event recorded it. False after a trim, and for entries without a turn:
 * summaries, and those that release 0.1.0 carried.
 */
export function isAsSaid({ turn = 0 }: Entry, { trimmedTurn = 0 }: Pick<Transcript, 'trimmedTurn'>): boolean {
  return turn > trimmedTurn;
}

/** Whether an entry is a tool's output. */
export function isOutput(entry: Entry): entry is Extract<Entry, { call: string }> {
  return entry.type === 'result' || entry.type === 'report';
}

export function filesLeftOut(count: number, reason: string): string {
  return `(${count === 1 ? 'A file that came with this is' : `${count} files that came with this are`} left out: ${reason}.)`;
}

export function howToReadOn(call: string): (offset: number) => string {
  return (offset) =>
    ` The whole is kept: page or search it with read_result, as call "${call}". The cut begins at offset ${offset}.`;
}

/** How an event refers to an entry: by a message's id, or a result's call. */
export function nameOf(entry: Entry): string {
  return isOutput(entry) ? entry.call : 'id' in entry ? entry.id : entry.type;
}

function shrink(transcript: Transcript, freed: Size): void {
  transcript.bytes = Math.max(0, transcript.bytes - freed.bytes);
  transcript.tokens = Math.max(0, transcript.tokens - freed.tokens);
}

export function filesOf(entry: Entry): Attachment[] {
  if (entry.type === 'summary') return entry.kept.flatMap(({ images = [] }) => images);
  return ('images' in entry && entry.images) || [];
}

/** Copies of the entries that have files, with each file changed. */
export function mapFiles(entries: Entry[], change: (file: Attachment) => Promise<Attachment>): Promise<Entry[]> {
  const changed = async <Holder extends { images?: Attachment[] }>(holder: Holder): Promise<Holder> =>
    holder.images ? { ...holder, images: await Promise.all(holder.images.map(change)) } : holder;
  return Promise.all(
    entries.map(async (entry) => {
      if (entry.type === 'summary') return { ...entry, kept: await Promise.all(entry.kept.map(changed)) };
      return 'images' in entry ? changed(entry) : entry;
    }),
  );
}

/** What an entry adds to a request, whether its files are inline or stored. */
export function sizeOf(entry: Entry): Size {
  const files = filesOf(entry);
  const textBytes = jsonBytes(entry) - sumOf(files, (file) => (isStored(file) ? 0 : encodedBytes(file)));
  return {
    bytes: textBytes + sumOf(files, encodedBytes),
    tokens: Math.ceil(textBytes / BYTES_PER_TOKEN) + files.length * TOKENS_PER_FILE,
  };
}

export function sizeOfAll(entries: Entry[]): Size {
  const sizes = entries.map(sizeOf);
  return { bytes: sumOf(sizes, (size) => size.bytes), tokens: sumOf(sizes, (size) => size.tokens) };
}

export function lastReplyIndex(entries: Entry[]): number {
  return entries.findLastIndex((entry) => entry.type === 'reply');
}

export function lastReply(entries: Entry[]): ReplyEntry | undefined {
  return entries.findLast((entry) => entry.type === 'reply');
}

/** The calls of the last reply that have no result yet. */
export function openCalls(entries: Entry[]): PlannedCall[] {
  const answered = new Set(entries.slice(lastReplyIndex(entries) + 1).map((e) => e.type === 'result' && e.call));
  return lastReply(entries)?.calls.filter((call) => !answered.has(call.id)) ?? [];
}

/** The index at which the entries that the model has not read begin, including the reply that they answer. */
export function unreadFrom(entries: Entry[]): number {
  const index = lastReplyIndex(entries);
  const isAnswered = lastReply(entries)?.calls.length || entries[index + 1]?.type === 'notice';
  return isAnswered && index !== -1 ? index : Math.max(index + 1, entries[0]?.type === 'summary' ? 1 : 0);
}

/** Drops the entries that the store has, apart from a short tail. The last reply stays, since its batch needs it. */
export function releaseArchived(transcript: Transcript): void {
  const { entries, archive, offset = 0 } = transcript;
  if (!archive) return;
  const reply = lastReplyIndex(entries);
  let cut = Math.min(archivedLength(transcript) - offset, reply === -1 ? 0 : reply);
  let bytes = sumOf(entries.slice(cut), jsonBytes);
  while (cut > 0) {
    bytes += jsonBytes(entries[cut - 1]);
    if (bytes > TAIL_BYTES) break;
    cut -= 1;
  }
  entries.splice(0, cut);
  transcript.offset = offset + cut || undefined;
}

export function holdsStoredContent({ archive, entries }: Transcript): boolean {
  return (
    Boolean(archive) || entries.some((entry) => filesOf(entry).some(isStored) || ('whole' in entry && entry.whole))
  );
}

export function archivedLength({ archive }: Pick<Transcript, 'archive'>): number {
  return archive?.at(-1)?.end ?? 0;
}

/** Whether a request should also move entries to the store, and whether it may go on if that fails. */
export function archivingOf(transcript: Transcript, step: number): TranscriptDelta['archiving'] {
  const { entries, archive = [], offset = 0 } = transcript;
  const bytes = sumOf(entries.slice(archivedLength(transcript) - offset), jsonBytes);
  if (bytes < (step === 1 ? UNARCHIVED_BYTES.firstStep : UNARCHIVED_BYTES.laterSteps)) return undefined;
  return { onto: archive, isUrgent: bytes > UNARCHIVED_BYTES.atMost };
}

/**
 * A key for the transcript up to this entry, if the entry is a reply. Each attempt gives its reply a new random id, so
 * a copy cached by an attempt that timed out, or before a reset, never matches.
 */
export function markOf(entry: Entry | undefined, compactions: number): string | undefined {
  return entry?.type === 'reply' ? `${compactions}:${entry.id}` : undefined;
}

export function deltaOf({ entries, compactions, offset = 0 }: Transcript, maxBytes: number): TranscriptDelta {
  const from = lastReplyIndex(entries) + 1;
  const added = entries.slice(from);
  const whole = { length: offset + entries.length, compactions };
  return jsonBytes(added) > maxBytes
    ? { ...whole, entries: [] }
    : { ...whole, mark: markOf(entries[from - 1], compactions), entries: added };
}

export function pageOf(transcript: Transcript, query: TranscriptQuery): TranscriptPage {
  const { entries, compactions, archive, offset = 0, trimmedTurn } = transcript;
  const length = offset + entries.length;
  const asked = Math.max(0, Math.trunc(query.last ? length - Number(query.last) : Number(query.from)) || 0);
  const isOthers = query.mark && query.mark !== markOf(entries[asked - offset - 1], compactions);
  const from = Math.max(offset, isOthers ? 0 : asked);
  const page: Entry[] = [];
  let bytes = 0;
  for (const entry of entries.slice(from - offset)) {
    bytes += jsonBytes(entry);
    if (bytes > PAGE_BYTES && page.length > 0) break;
    page.push(entry);
  }
  return { entries: page, from, length, compactions, offset, archive, trimmedTurn };
}
