import { EventEmitter, once } from 'node:events';
import { LRUCache } from 'lru-cache';
import { NO_USAGE } from '../core/usage.js';
import type { LivePublisher, Notice } from '../live/publisher.js';
import type { Usage } from '../protocol/result.js';
import type { Meter } from './meter.js';

/** How long a workflow's worker waits to hear from another what a request had cost. */
const ACCOUNT_WAIT_MS = 100;

/** Stops are remembered briefly, because a stop can reach a worker before its activity does. */
const STOPS = { max: 10_000, ttl: 10_000 };
const ACCOUNTS = { max: 10_000 };

/** Carries stops from a workflow to its activities, on any worker that shares the live channel, and their cost back. */
export class Stops {
  readonly #live: LivePublisher;
  readonly #running = new Map<string, () => void>();
  readonly #stopped = new LRUCache<string, true>(STOPS);
  /** The meters of requests that run here or did, since a stop can come between attempts or race the reply. */
  readonly #meters = new LRUCache<string, Pick<Meter, 'total'>>(ACCOUNTS);
  readonly #accounts = new LRUCache<string, Usage>(ACCOUNTS);
  readonly #arrivals = new EventEmitter();

  constructor(live: LivePublisher) {
    this.#live = live;
  }

  listen(): void {
    this.#live.listen((notice) => this.#hear(notice));
  }

  stop(runId: string, names: string[]): void {
    this.#tell({ stop: names.map((name) => keyOf(runId, name)) });
  }

  /** Registers an attempt, so that it can be stopped. Returns the function to call when the attempt is over. */
  watch(runId: string, name: string, meter: Meter | undefined, stop: () => void): () => void {
    const key = keyOf(runId, name);
    if (this.#stopped.has(key)) stop();
    this.#running.set(key, stop);
    if (meter) this.#meters.set(key, meter);
    return () => {
      if (this.#running.get(key) === stop) this.#running.delete(key);
      // Keep only the total, since a meter holds its request in memory.
      if (meter && this.#meters.has(key)) this.#meters.set(key, { total: meter.total });
    };
  }

  /** What a request that was just stopped had cost, if its worker says so in time. */
  async spent(runId: string, name: string): Promise<Usage | undefined> {
    const key = keyOf(runId, name);
    if (!this.#accounts.has(key))
      await once(this.#arrivals, key, { signal: AbortSignal.timeout(ACCOUNT_WAIT_MS) }).catch(() => {});
    return this.#accounts.get(key);
  }

  #tell(notice: Notice): void {
    this.#live.announce(notice);
    this.#hear(notice);
  }

  #hear({ stop = [], spent }: Notice): void {
    for (const key of stop) {
      const meter = this.#meters.get(key);
      this.#meters.delete(key);
      this.#stopped.set(key, true);
      if (meter) this.#tell({ spent: { work: key, usage: meter.total ?? NO_USAGE } });
      this.#running.get(key)?.();
    }
    if (!spent) return;
    this.#accounts.set(spent.work, spent.usage);
    this.#arrivals.emit(spent.work);
  }
}

function keyOf(runId: string, name: string): string {
  return `${runId} ${name}`;
}
