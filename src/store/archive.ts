import { mapFiles } from '../core/transcript.js';
import type { Archive, Entry } from '../protocol/transcript.js';
import type { ThreadStore } from './store.js';

// The older part of a working transcript, in segments that are written once.

/** A thread carries at most this many segment links. Then the next segment stores them, and becomes the first link. */
const LINKS = 16;

export interface Segment {
  entries: Entry[];
  /** What comes before these entries, if the thread no longer carries it. */
  earlier?: Archive;
}

/** Adds entries to an archive. Their files become content of their own, and `entries` refer to them. */
export async function extendArchive(
  store: ThreadStore,
  archive: Archive,
  added: Entry[],
): Promise<{ archive: Archive; entries: Entry[] }> {
  const entries = await mapFiles(added, (file) => store.putFile(file));
  const isFull = archive.length >= LINKS;
  const ref = await store.putJson({ entries, earlier: isFull ? archive : undefined } satisfies Segment);
  const link = { ref, end: (archive.at(-1)?.end ?? 0) + entries.length };
  return { archive: isFull ? [link] : [...archive, link], entries };
}

/** The entries from index `from` up to `to`. Only the segments that hold some, or lead to them, are fetched. */
export async function readArchive(store: ThreadStore, archive: Archive, from: number, to: number): Promise<Entry[]> {
  const links = archive.filter(({ end }, index) => end > from && (archive[index - 1]?.end ?? 0) < to);
  if (from >= to || links.length === 0) return [];
  const parts = await Promise.all(
    links.map(async ({ ref, end }) => {
      const { entries, earlier = [] } = await store.getJson<Segment>(ref);
      const start = end - entries.length;
      const before = await readArchive(store, earlier, from, Math.min(to, start));
      return before.concat(entries.slice(Math.max(0, from - start), Math.max(0, to - start)));
    }),
  );
  return parts.flat();
}
