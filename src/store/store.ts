import { randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import type { Payload, PayloadCodec, SerializationContext } from '@temporalio/common';
import { MidcourseError, messageOf } from '../protocol/errors.js';
import { type Attachment, isStored, type StoredFile } from '../protocol/files.js';
import type { Image } from '../protocol/model.js';
import { digestOf } from '../system/digest.js';
import { type Backend, type Item, TEMPORARY } from './backend.js';

interface Tenancy {
  namespace: string;
  codecs: PayloadCodec[];
  /**
   * Asks the server for the namespace's id. Clusters that share a store may use the same namespace name, but never the
   * same id.
   */
  namespaceId(): Promise<string>;
}

/** What lies in a thread's folder. */
export interface Holdings {
  /** Undefined unless this namespace, and no other, is on record as its owner. */
  threadId: string | undefined;
  owners: Item[];
  content: Item[];
  temporary: Item[];
}

/**
 * The name prefix of the record that says who writes to a folder, since the folder's name is only a hash. No reference
 * can match it.
 */
const OWNER = '_owner-';

/** A process renews a thread's owner record once in this time. It must be well within pruning's grace period. */
const CLAIM_MS = 60 * 60_000;

const REF = /^[a-z\d][a-z\d.-]*$/;

/** Large content of one namespace's threads. */
export class Store {
  readonly backend: Backend;
  readonly #tenancy: Tenancy;
  #namespaceId: Promise<string> | undefined;
  #claims = { since: 0, byThread: new Map<string, Promise<void>>() };

  constructor(backend: Backend, tenancy: Tenancy) {
    this.backend = backend;
    this.#tenancy = tenancy;
  }

  of(threadId: string): ThreadStore {
    return new ThreadStore(this.backend, this.#tenancy, threadId, (isAnew) => this.#claim(threadId, isAnew));
  }

  namespaceId(): Promise<string> {
    this.#namespaceId ??= this.#tenancy.namespaceId().catch((error: unknown) => {
      this.#namespaceId = undefined;
      throw error;
    });
    return this.#namespaceId;
  }

  /** The store's folders: one for each thread that has content. */
  async folders(): Promise<string[]> {
    const top = digestOf(this.#tenancy.namespace);
    const { folders } = await trying(this.backend, 'read', () => this.backend.list(top));
    return folders.map((name) => `${top}/${name}`);
  }

  holdingsIn(folder: string): Promise<Holdings> {
    return trying(this.backend, 'read', async () => {
      const { items } = await this.backend.list(folder);
      const named = (start: string): Item[] => items.filter(({ name }) => name.startsWith(start));
      const [owners, ours] = [named(OWNER), await this.#ownerName()];
      const record = owners.length === 1 && owners[0]?.name === ours && (await this.backend.get(`${folder}/${ours}`));
      const threadId: string | undefined = record ? JSON.parse(asBuffer(record).toString()).threadId : undefined;
      return {
        threadId: threadId !== undefined && folderOf(this.#tenancy, threadId) === folder ? threadId : undefined,
        owners,
        content: items.filter(({ name }) => REF.test(name)),
        temporary: named(TEMPORARY),
      };
    });
  }

  async remove(folder: string, items: Item[]): Promise<void> {
    const names = items.map(({ name }) => name);
    if (names.length > 0) await trying(this.backend, 'written', () => this.backend.remove(folder, names));
  }

  /** Removes all of a thread's content, unless a thread of another cluster has content there too. */
  async erase(threadId: string): Promise<void> {
    const folder = folderOf(this.#tenancy, threadId);
    const { owners, content, temporary } = await this.holdingsIn(folder);
    const ours = await this.#ownerName();
    if (owners.some(({ name }) => name !== ours)) {
      const message = `Another cluster has a thread ${JSON.stringify(threadId)} in the store at ${this.backend.location}, so its folder ${folder} is left alone.`;
      throw new MidcourseError('store-unavailable', message);
    }
    // The owner goes last, so that pruning can finish what was cut short.
    await this.remove(folder, [...content, ...temporary]);
    await this.remove(folder, owners);
    this.#claims.byThread.delete(threadId);
  }

  #claim(threadId: string, isAnew = false): Promise<void> {
    if (Date.now() - this.#claims.since > CLAIM_MS) this.#claims = { since: Date.now(), byThread: new Map() };
    const { byThread } = this.#claims;
    if (isAnew) byThread.delete(threadId);
    const write = async (): Promise<void> => {
      const key = `${folderOf(this.#tenancy, threadId)}/${await this.#ownerName()}`;
      await this.backend.put(key, Buffer.from(JSON.stringify({ threadId })));
    };
    const claim =
      byThread.get(threadId) ??
      write().catch((error: unknown) => {
        byThread.delete(threadId);
        throw error;
      });
    byThread.set(threadId, claim);
    return claim;
  }

  async #ownerName(): Promise<string> {
    return OWNER + digestOf(await this.namespaceId());
  }
}

/** For work that cannot be done without a store. `who` begins the error's sentence. */
export function needStore(store: Store | undefined, who: string): Store {
  if (store) return store;
  const message = `${who} has no store, and the thread keeps content in one. Set MIDCOURSE_STORE.`;
  throw new MidcourseError('store-unavailable', message);
}

/**
 * One thread's content. The folder comes from the thread's id and never from a reference, so no reference can reach
 * another thread's content. Every failure is a `store-unavailable` error.
 */
export class ThreadStore {
  readonly #backend: Backend;
  readonly #codecs: PayloadCodec[];
  readonly #context: SerializationContext;
  readonly #folder: string;
  readonly #claim: (isAnew?: boolean) => Promise<void>;

  constructor(backend: Backend, tenancy: Tenancy, threadId: string, claim: (isAnew?: boolean) => Promise<void>) {
    this.#backend = backend;
    this.#codecs = tenancy.codecs;
    this.#context = { type: 'workflow', namespace: tenancy.namespace, workflowId: threadId };
    this.#folder = folderOf(tenancy, threadId);
    this.#claim = claim;
  }

  /** For a write long after its work began. Deleting the thread meanwhile has removed the record that pruning needs. */
  claimAnew(): Promise<void> {
    return trying(this.#backend, 'written', () => this.#claim(true));
  }

  async putFile(file: Attachment): Promise<StoredFile> {
    if (isStored(file)) return file;
    const bytes = Buffer.from(file.data, 'base64');
    return { mediaType: file.mediaType, ref: await this.put(bytes), bytes: bytes.length };
  }

  async getFile(file: Attachment): Promise<Image> {
    if (!isStored(file)) return file;
    return { mediaType: file.mediaType, data: (await this.get(file.ref)).toString('base64') };
  }

  async putJson(value: unknown, ref?: string): Promise<string> {
    return this.put(await promisify(gzip)(JSON.stringify(value), { level: 1 }), ref);
  }

  async getJson<Value>(ref: string): Promise<Value> {
    return this.parseJson(await this.get(ref));
  }

  /** Decodes bytes that `putJson` has stored. */
  parseJson<Value>(bytes: Buffer): Promise<Value> {
    return trying(this.#backend, 'read', async () => JSON.parse((await promisify(gunzip)(bytes)).toString()));
  }

  /**
   * Stores data, and returns its reference. References are random, since a hash could reveal what encrypted content is.
   */
  put(data: Uint8Array, ref = randomBytes(16).toString('hex')): Promise<string> {
    return trying(this.#backend, 'written', async () => {
      let payloads: Payload[] = [{ metadata: { encoding: Buffer.from('binary/plain') }, data }];
      for (const codec of this.#codecs) payloads = await codec.encode(payloads, this.#context);
      // Write the owner record first, so that no content is left without an owner to prune it.
      await this.#claim();
      await this.#backend.put(this.#keyOf(ref), serialize(payloads[0] as Payload));
      return ref;
    });
  }

  async get(ref: string): Promise<Buffer> {
    const found = await this.find(ref);
    if (found) return found;
    const message = `The store at ${this.#backend.location} lacks content of this thread (${ref}). Check that it is the store which the thread has used so far.`;
    throw new MidcourseError('store-unavailable', message);
  }

  /** Undefined if the store answers that it has no such content. */
  find(ref: string): Promise<Buffer | undefined> {
    return trying(this.#backend, 'read', async () => {
      const stored = await this.#backend.get(this.#keyOf(ref));
      if (!stored) return undefined;
      let payloads = [deserialize(stored)];
      for (const codec of this.#codecs.toReversed()) payloads = await codec.decode(payloads, this.#context);
      const { metadata, data } = payloads[0] as Payload;
      if (Buffer.from(metadata?.encoding ?? []).toString() !== 'binary/plain') throw new Error('a codec is missing');
      return asBuffer(data ?? new Uint8Array());
    });
  }

  #keyOf(ref: string): string {
    if (!REF.test(ref)) throw new Error('that is not a reference');
    return `${this.#folder}/${ref}`;
  }
}

async function trying<Result>(
  { location }: Backend,
  verb: 'read' | 'written',
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw new MidcourseError('store-unavailable', `The store at ${location} cannot be ${verb}: ${messageOf(error)}`);
  }
}

function folderOf({ namespace }: Tenancy, threadId: string): string {
  return `${digestOf(namespace)}/${digestOf(threadId)}`;
}

/** A line of JSON with the payload's metadata in base64, and then its data. */
function serialize({ metadata, data }: Payload): Buffer {
  const fields = Object.entries(metadata ?? {}).map(([name, value]) => [name, asBuffer(value).toString('base64')]);
  return Buffer.concat([Buffer.from(`${JSON.stringify(Object.fromEntries(fields))}\n`), data ?? new Uint8Array()]);
}

function deserialize(stored: Uint8Array): Payload {
  const bytes = asBuffer(stored);
  const end = bytes.indexOf('\n');
  const fields = Object.entries<string>(JSON.parse(bytes.toString('utf8', 0, end)));
  const metadata = Object.fromEntries(fields.map(([name, value]) => [name, Buffer.from(value, 'base64')]));
  return { metadata, data: bytes.subarray(end + 1) };
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
