import type { LivePublisher } from '../live/publisher.js';
import type { TurnSpans } from '../observability/turn-spans.js';
import type { Store } from '../store/store.js';
import type { Catalog } from './catalog.js';
import type { Cooldowns } from './cooldowns.js';
import type { SearchAttributes } from './search-attributes.js';
import type { SentRecorder } from './sent-recorder.js';
import type { Stops } from './stops.js';
import type { ThreadCache } from './thread-cache.js';

/** What a worker's activities share. */
export interface Services {
  catalog: Catalog;
  cache: ThreadCache;
  live: LivePublisher;
  stops: Stops;
  store: Store | undefined;
  /** The time between heartbeats, as the definition records it. */
  heartbeatMs: number | undefined;
  /**
   * The models that have answered this worker. If one becomes unreachable, that is an outage rather than a wrong
   * address.
   */
  reached: Set<string>;
  cooldowns: Cooldowns;
  searchAttributes: SearchAttributes;
  sent: SentRecorder;
  turnSpans: TurnSpans;
  /** Whether the worker has an `onEvent`. */
  notifies: boolean;
  codecGrowth(): Promise<number | undefined>;
}
