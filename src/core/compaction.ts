import type { Compacted, Size } from '../protocol/events.js';
import { encodedBytes, isStored } from '../protocol/files.js';
import { LIMITS } from '../protocol/limits.js';
import { clip, jsonBytes, preview } from '../protocol/text.js';
import type { Entry, KeptWords, SummaryEntry } from '../protocol/transcript.js';
import { BYTES_PER_TOKEN, filesOf, isOutput, lastReplyIndex, sizeOf, TOKENS_PER_FILE } from './transcript.js';

// What a compaction removes, and what it keeps in its place.

// Fractions of the room that the model's window leaves for the transcript.
const RECENT_STEPS = 0.2;
const LAST_STEP = 0.45;
const KEPT_WORDS = 0.15;
const SUMMARY = 0.08;

/** Moves a cut back from `latest`, so that the most recent steps stay. It never parts a call from its result. */
export function cutBeforeRecent(entries: Entry[], latest: number, room: Size): number {
  const lastStep = lastReplyIndex(entries);
  let [cut, tokens, bytes] = [latest, 0, 0];
  for (let index = entries.length - 1; index > 1; index--) {
    const entry = entries[index] as Entry;
    const size = sizeOf(entry);
    tokens += size.tokens;
    bytes += size.bytes;
    const share = index >= lastStep ? LAST_STEP : RECENT_STEPS;
    if (tokens > room.tokens * share || bytes > room.bytes * share) break;
    if (index < cut && (entry.type === 'reply' || entry.type === 'prompt')) cut = index;
  }
  return cut;
}

/** Summarizing a summary alone gains nothing, unless it has files to give up. */
export function gainsNothing(entries: Entry[], cut: number): boolean {
  return cut === 0 || (cut === 1 && entries[0]?.type === 'summary' && filesOf(entries[0]).length === 0);
}

export function summaryBytesFor(roomTokens: number): number {
  return Math.floor(Math.min(LIMITS.summaryBytes, roomTokens * BYTES_PER_TOKEN * SUMMARY));
}

/** The user's messages among the entries, oldest first. */
export function wordsIn(entries: Entry[]): KeptWords[] {
  return entries.flatMap((entry) => {
    if (entry.type === 'summary') return entry.kept;
    if (entry.type !== 'prompt' && entry.type !== 'steer') return [];
    const { type, id, text, images, from, turn, role } = entry;
    return { type, id, text, images, from, turn, role };
  });
}

/**
 * Chooses the messages that a summary keeps verbatim. Priority: the latest task, an operator's messages, the user's
 * steers and older prompts, then events, each newest first. Only the task is ever shortened.
 */
export function chooseWords(
  words: KeptWords[],
  roomTokens: number,
): Pick<SummaryEntry, 'kept'> & Pick<Compacted, 'droppedSteers'> {
  const maxBytes = Math.min(LIMITS.keptWordsBytes, roomTokens * BYTES_PER_TOKEN * KEPT_WORDS);
  const newestFirst = (type: KeptWords['type']): KeptWords[] => words.filter((word) => word.type === type).reverse();
  const [task, ...olderPrompts] = newestFirst('prompt');
  const kept = new Map<KeptWords, KeptWords>();
  let room = maxBytes;
  const keep = (word: KeptWords, text: string): void => {
    const bytes = jsonBytes({ type: word.type, id: word.id, text });
    if (bytes > room && word !== task) return;
    room -= bytes;
    kept.set(word, { ...word, text });
  };
  if (task) keep(task, clip(task.text, Math.floor(maxBytes * 0.75)));
  const rest = [...newestFirst('steer'), ...olderPrompts];
  for (const role of ['operator', undefined, 'event']) {
    for (const word of rest) if (word.role === role) keep(word, word.text);
  }
  return {
    kept: words.flatMap((word) => kept.get(word) ?? []),
    droppedSteers: words.filter((word) => word.type === 'steer' && !kept.has(word)).map((word) => word.id),
  };
}

/** Keeps the files of the messages from `first` on, as far as there is room, and counts those that it leaves out. */
export function chooseFiles(words: KeptWords[], first: number, room: Size): KeptWords[] {
  const left = {
    files: Math.floor((room.tokens * 2 * KEPT_WORDS) / TOKENS_PER_FILE),
    bytes: room.bytes,
    inline: LIMITS.promptBytes,
  };
  return words.map(({ images = [], ...word }, index) => {
    const kept = images.filter((file) => {
      const [bytes, inline] = [encodedBytes(file), isStored(file) ? 0 : encodedBytes(file)];
      if (index < first || left.files < 1 || bytes > left.bytes || inline > left.inline) return false;
      Object.assign(left, { files: left.files - 1, bytes: left.bytes - bytes, inline: left.inline - inline });
      return true;
    });
    const filesLeftOut = (word.filesLeftOut ?? 0) + images.length - kept.length || undefined;
    return { ...word, images: kept.length > 0 ? kept : undefined, filesLeftOut };
  });
}

/** Stands in for a summary that the model did not give: the previous summary, and what was done since. */
export function listOfSteps(entries: Entry[]): string {
  const lines = entries.flatMap((entry) => {
    if (entry.type === 'summary') return entry.text;
    if (isOutput(entry)) return entry.status === 'ok' ? [] : `A call of ${entry.tool} ended as: ${entry.status}`;
    if (entry.type !== 'reply') return [];
    const calls = entry.calls.map((call) => `You called ${call.name} ${preview(JSON.stringify(call.input))}`);
    return entry.text.trim() ? [`You said: ${preview(entry.text, 400)}`, ...calls] : calls;
  });
  return ['No summary could be made, and the results of these steps are no longer available.', ...lines].join('\n');
}
