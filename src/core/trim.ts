import type { Overflow } from '../protocol/activities.js';
import type { Definition } from '../protocol/definition.js';
import type { Trimmed } from '../protocol/events.js';
import { encodedBytes, fileBytes, isStored } from '../protocol/files.js';
import { jsonBytes, sumOf } from '../protocol/text.js';
import type { Entry } from '../protocol/transcript.js';
import type { ThreadState, Transcript } from './state.js';
import {
  archivedLength,
  BYTES_PER_TOKEN,
  filesOf,
  isOutput,
  lastReplyIndex,
  nameOf,
  TOKENS_PER_FILE,
  trimmed,
} from './transcript.js';
import { capacityOf, nextModelOf } from './window.js';

// The last resort where no summary can make room. Every entry stays, and one that is shortened says so.

const SHORTEST_BYTES = 400;

/**
 * Trims unread input that overflows the window by itself. The turn's own prompt stays whole, even if the turn then
 * fails.
 */
export function trimUnread(state: ThreadState, overflow: Overflow | undefined): Trimmed | undefined {
  const { entries } = state.transcript;
  const isBytes = overflow?.lesson?.bytes !== undefined;
  const { room } = capacityOf(state.definition as Definition, state.learned, overflow?.model ?? nextModelOf(state));
  const unread = entries.slice(lastReplyIndex(entries) + 1).filter(canBeTrimmed);
  const prompt = unread.findLastIndex(({ type }) => type === 'prompt');
  const candidates = unread.filter((_, index) => index !== prompt);
  const longest = Math.max(0, ...candidates.map((entry) => jsonBytes(entry.text)));
  const share = (room * BYTES_PER_TOKEN) / 3 / candidates.length;
  const maxBytes = Math.floor(Math.max(SHORTEST_BYTES, Math.min(share, longest / 2)));
  const long = candidates.filter(
    (entry) => jsonBytes(entry.text) > maxBytes && (isOutput(entry) || unread.indexOf(entry) < prompt),
  );
  const withFiles = candidates.filter((entry) => filesOf(entry).length > 0);

  const files = withFiles.flatMap(filesOf);
  const fileWeight = isBytes ? sumOf(files, encodedBytes) : files.length * TOKENS_PER_FILE * BYTES_PER_TOKEN;
  const textWeight = sumOf(long, (entry) => jsonBytes(entry.text) - maxBytes);
  if (fileWeight + textWeight === 0) return undefined;
  const chosen =
    textWeight > fileWeight ? { files: [], texts: long.map(nameOf) } : { files: withFiles.map(nameOf), texts: [] };
  return { type: 'transcript.trimmed', reason: "there is no room in the model's window", ...chosen, maxBytes };
}

/**
 * Trims a state that has to fit a payload now. Entries that the model has read go first: their files, then long
 * results, oldest first. `bytesWith` gives the size of the packed state with the given entries.
 */
export function trimToFit(
  transcript: Transcript,
  room: number,
  bytesWith: (entries: Entry[], trim: Trimmed) => number,
): Trimmed | undefined {
  const { entries, offset = 0 } = transcript;
  const maxBytes = 1024;
  const stepsFor = (part: Entry[]): { list: 'files' | 'texts'; entry: Entry; bytes: number }[] => [
    ...part.map((entry) => ({ list: 'files' as const, entry, bytes: inlineFileBytes(entry) })),
    ...part.map((entry) => ({
      list: 'texts' as const,
      entry,
      bytes: isOutput(entry) ? entry.text.length - maxBytes : 0,
    })),
  ];
  const unread = lastReplyIndex(entries) + 1;
  // Archived entries cannot change.
  const steps = [entries.slice(archivedLength(transcript) - offset, unread), entries.slice(unread)]
    .flatMap((part) => stepsFor(part.filter(canBeTrimmed)))
    .filter(({ bytes }) => bytes > 0);

  const trim: Trimmed = {
    type: 'transcript.trimmed',
    reason: 'the conversation grew too large to carry',
    files: [],
    texts: [],
    maxBytes,
  };
  for (;;) {
    const shortened = entries.map((entry) => trimmed(entry, trim));
    const least = leastBytesOf(shortened);
    let excess = (least > room ? least : bytesWith(shortened, trim)) - room;
    if (excess <= 0) return trim;
    if (steps.length === 0) return undefined;
    while (excess > 0 && steps.length > 0) {
      const { list, entry, bytes } = steps.shift() as (typeof steps)[number];
      trim[list].push(nameOf(entry));
      excess -= bytes;
    }
  }
}

export function trimMissing(names: string[]): Trimmed {
  return {
    type: 'transcript.trimmed',
    reason: 'the store does not have the content',
    files: names,
    texts: [],
    maxBytes: 0,
  };
}

/**
 * A lower bound for the packed size: inline files are compressed already. Checking it first can save seconds of
 * deflating.
 */
export function leastBytesOf(entries: Entry[]): number {
  return sumOf(entries, inlineFileBytes);
}

function inlineFileBytes(entry: Entry): number {
  return sumOf(filesOf(entry), (file) => (isStored(file) ? 0 : fileBytes(file)));
}

function canBeTrimmed({ type }: Entry): boolean {
  return type === 'prompt' || type === 'steer' || type === 'result' || type === 'report';
}
