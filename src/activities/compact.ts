import {
  chooseFiles,
  chooseWords,
  cutBeforeRecent,
  gainsNothing,
  listOfSteps,
  summaryBytesFor,
  wordsIn,
} from '../core/compaction.js';
import { lastReplyIndex, sizeOf, sizeOfAll, unreadFrom } from '../core/transcript.js';
import { NO_USAGE } from '../core/usage.js';
import { capacityOf, densityOf } from '../core/window.js';
import type { CompactInput, CompactResult } from '../protocol/activities.js';
import type { Compacted } from '../protocol/events.js';
import { clip } from '../protocol/text.js';
import type { Entry, KeptWords, SummaryEntry } from '../protocol/transcript.js';
import { extendArchive } from '../store/archive.js';
import type { ActivityError, Attempt } from './attempts.js';
import type { Services } from './services.js';
import { type Summary, summarize } from './summarize.js';

/** A summary is cut once it exceeds the requested length by this factor. */
const LEEWAY = 2;

/** The task's files are kept only as far as the compacted request stays within this share of its byte limit. */
const FILES_SHARE = 0.75;

/** Replaces the older part of a transcript by a summary. Its result is the event. */
export async function compact(services: Services, attempt: Attempt, input: CompactInput): Promise<CompactResult> {
  const { cache } = services;
  const definition = await cache.definition(attempt, input.definition);
  const store = definition.store ? cache.storeOf(attempt) : undefined;
  const { entries } = await cache.transcript(attempt, input.transcript);
  const capacity = capacityOf(definition, input.learned, input.fitFor);
  const density = densityOf(definition, { bytes: sizeOfAll(entries).bytes, tokens: input.tokens ?? 0 });
  const room = { tokens: capacity.room / density, bytes: capacity.bytes };

  const unread = unreadFrom(entries);
  const removed = input.keep === 'recent' ? cutBeforeRecent(entries, unread, room) : unread;
  if (gainsNothing(entries, removed)) return {};
  const [older, newer] = [entries.slice(0, removed), entries.slice(removed)];

  const words = wordsIn(older);
  const { kept, droppedSteers } = chooseWords(words, room.tokens);
  const isTaskRemoved = input.isRunning && !newer.some(({ type }) => type === 'prompt');
  const task = isTaskRemoved ? kept.findLastIndex(({ type }) => type === 'prompt') : -1;
  const open = kept.filter((word, index) => !word.done && index !== task);
  const maxBytes = summaryBytesFor(room.tokens);
  const written = await summarize(services, attempt, input, { entries, removed, maxBytes, open }).catch(
    (error: ActivityError): Summary | undefined => {
      // Any other fault would fail the turn's requests too, so it is not worth losing the summary for.
      if (input.isLastResort && (error.type === 'invalid-request' || error.type === 'overflow')) return undefined;
      throw error;
    },
  );

  const marked = kept.map((word): KeptWords => ({ ...word, done: word.done || written?.done.includes(word) }));
  // As a last resort, drop files that the model has seen to make room for unread input.
  const keepsFiles = task !== -1 && !(input.isLastResort && input.keep === 'unread');
  const earlier = older[0]?.type === 'summary' ? (older[0].omitted ?? 0) : 0;
  let summary: SummaryEntry = {
    type: 'summary',
    text: clip(written?.text ?? listOfSteps(older), maxBytes * LEEWAY),
    kept: chooseFiles(marked, keepsFiles ? task : Infinity, {
      tokens: capacity.room,
      bytes: capacity.bytes * FILES_SHARE - sizeOfAll(newer).bytes,
    }),
    omitted: earlier + words.length - kept.length || undefined,
    notes: input.notes,
  };
  let archive: Compacted['archive'];
  if (store) {
    const settled = newer.slice(0, lastReplyIndex(newer) + 1);
    const archived = await attempt.awaitStore(() => extendArchive(store, [], [summary, ...settled]));
    [summary, archive] = [archived.entries[0] as SummaryEntry, archived.archive];
  }

  const { type: _type, ...fields } = summary;
  return {
    ...{ type: 'transcript.compacted', turn: input.turn, step: input.step, removed, summary: fields, droppedSteers },
    summarized: written !== undefined,
    usage: attempt.meter.total ?? NO_USAGE,
    freed: freedBy(summary, older, entries, (input.tokens ?? 0) - (definition.tokens ?? 0)),
    archive,
  };
}

/**
 * The size that a compaction frees. The provider's token count is spread over the entries, since the estimate can be
 * far off for some scripts.
 */
function freedBy(summary: Entry, removed: Entry[], all: Entry[], countedTokens: number): Compacted['freed'] {
  const [gone, added] = [sizeOfAll(removed), sizeOf(summary)];
  const tokens = Math.floor((gone.tokens / sizeOfAll(all).tokens) * Math.max(0, countedTokens));
  return { bytes: gone.bytes - added.bytes, tokens: tokens - added.tokens };
}
