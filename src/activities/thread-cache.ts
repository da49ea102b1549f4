import { LRUCache } from 'lru-cache';
import { filesOf, markOf } from '../core/transcript.js';
import type { TranscriptDelta } from '../protocol/activities.js';
import type { Definition } from '../protocol/definition.js';
import { isStored, type StoredFile } from '../protocol/files.js';
import type { Image } from '../protocol/model.js';
import { jsonBytes, sumOf } from '../protocol/text.js';
import type { Entry, ReplyEntry } from '../protocol/transcript.js';
import type { TranscriptPage } from '../protocol/workflow.js';
import { readArchive } from '../store/archive.js';
import { needStore, type Store, type ThreadStore } from '../store/store.js';
import { ActivityError, type Attempt } from './attempts.js';

const TRANSCRIPT_BYTES = 128 * 1024 * 1024;
const DEFINITION_BYTES = 16 * 1024 * 1024;
const FILES = { bytes: 128 * 1024 * 1024, ms: 5 * 60_000 };
const QUERY_TIMEOUT_MS = 30_000;

export interface Loaded {
  entries: Entry[];
  bytes: number;
}

const NOTHING: Loaded = { entries: [], bytes: 0 };

/** This worker's cache of threads. It queries the workflow for what it lacks, so any worker can serve any step. */
export class ThreadCache {
  readonly #transcripts = new LRUCache<string, Loaded & { mark: string | undefined }>({
    maxSize: TRANSCRIPT_BYTES,
    sizeCalculation: ({ bytes }) => bytes + 1024,
  });
  readonly #definitions = new LRUCache<string, Definition>({ maxSize: DEFINITION_BYTES, sizeCalculation: jsonBytes });

  readonly #files = new LRUCache<string, Image>({
    maxSize: FILES.bytes,
    sizeCalculation: ({ data }) => data.length + 1,
    ttl: FILES.ms,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });
  readonly #store: Store | undefined;

  constructor(store: Store | undefined) {
    this.#store = store;
  }

  storeOf({ threadId }: Attempt): ThreadStore {
    return needStore(this.#store, 'This worker').of(threadId);
  }

  /** Fetches the entries' files up front, so that a missing file cannot fail the request itself. */
  async files(attempt: Attempt, entries: Entry[]): Promise<(file: StoredFile) => Promise<Image>> {
    const loading = entries
      .flatMap(filesOf)
      .filter(isStored)
      .map(async (file) => {
        const key = keyOf(attempt, file);
        const image = this.#files.get(key) ?? (await this.storeOf(attempt).getFile(file));
        this.#files.set(key, image);
        return [file.ref, image] as const;
      });
    const loaded = new Map(await Promise.all(loading));
    return async ({ ref }) => loaded.get(ref) as Image;
  }

  /** Drops a thread's files from the cache: the thread may be idle for long, and files are far larger than text. */
  forgetFiles(attempt: Attempt, entries: Entry[]): void {
    for (const file of entries.flatMap(filesOf).filter(isStored)) this.#files.delete(keyOf(attempt, file));
  }

  keepDefinition(definition: Definition): void {
    if (!this.#definitions.has(definition.hash)) this.#definitions.set(definition.hash, definition);
  }

  async definition(attempt: Attempt, hash: string): Promise<Definition> {
    const definition = this.#definitions.get(hash) ?? (await query<Definition>(attempt, 'definition'));
    this.keepDefinition(definition);
    return definition;
  }

  async transcript(attempt: Attempt, delta: TranscriptDelta): Promise<Loaded> {
    const wanted = delta.length - delta.entries.length;
    const kept = this.#transcripts.get(attempt.threadId);
    const cached = kept && kept.entries.length <= wanted ? kept : undefined;
    let known: Loaded = cached ?? NOTHING;
    let mark = cached?.mark;
    let isVerified = mark === delta.mark;
    while (wanted > 0 && !(isVerified && known.entries.length === wanted)) {
      attempt.signal.throwIfAborted();
      const page = await query<TranscriptPage>(attempt, 'transcript', { from: known.entries.length, mark });
      if (page.compactions !== delta.compactions || page.length < delta.length || page.from > wanted) {
        throw new ActivityError('lost', 'The thread has moved on from this attempt.', 1000);
      }
      const isKnown = page.from === known.entries.length && (mark === undefined || page.from > (page.offset ?? 0));
      if (!isKnown) known = await this.#upTo(attempt, page, known, mark);
      known = extend(known, page.entries.slice(0, wanted - page.from));
      [mark, isVerified] = [undefined, true];
    }
    return extend(known, delta.entries);
  }

  /**
   * The entries before a page, read from the store. `known` is reused if the store has the same reply at its last
   * index.
   */
  async #upTo(attempt: Attempt, page: TranscriptPage, known: Loaded, mark: string | undefined): Promise<Loaded> {
    const read = (from: number): Promise<Entry[]> =>
      readArchive(this.storeOf(attempt), page.archive ?? [], from, page.from);
    if (page.from === 0) return NOTHING;
    const [last, ...later] = mark ? await read(known.entries.length - 1) : [];
    return mark && markOf(last, page.compactions) === mark ? extend(known, later) : extend(NOTHING, await read(0));
  }

  /**
   * Caches the transcript with its new reply. This is safe before history records the reply: if it never does, no later
   * request has this mark.
   */
  keepTranscript({ threadId }: Attempt, asked: Loaded, reply: ReplyEntry, compactions: number): void {
    const answered = extend(asked, [reply]);
    this.#transcripts.set(threadId, {
      ...answered,
      mark: markOf(reply, compactions),
    });
  }
}

function keyOf({ threadId }: Attempt, { ref, mediaType }: StoredFile): string {
  return `${ref} ${mediaType} ${threadId}`;
}

/** Replaces the newest entries with their stored form, in which files are references. */
export function withNewest({ entries, bytes }: Loaded, newest: Entry[]): Loaded {
  const replaced = entries.slice(-newest.length);
  return extend({ entries: entries.slice(0, -newest.length), bytes: bytes - sumOf(replaced, jsonBytes) }, newest);
}

function extend({ entries, bytes }: Loaded, added: Entry[]): Loaded {
  return { entries: entries.concat(added), bytes: bytes + sumOf(added, jsonBytes) };
}

async function query<Result>(
  { context: { client }, threadId, runId }: Attempt,
  name: string,
  ...args: unknown[]
): Promise<Result> {
  try {
    const handle = client.workflow.getHandle(threadId, runId);
    return await client.withDeadline(Date.now() + QUERY_TIMEOUT_MS, () =>
      handle.query<Result, unknown[]>(name, ...args),
    );
  } catch {
    throw new ActivityError('lost', `The workflow did not answer the query "${name}".`, 1000);
  }
}
