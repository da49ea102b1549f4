import type { ThreadEvent } from '../protocol/events.js';
import type { Json } from '../protocol/json.js';
import type { TurnResult } from '../protocol/result.js';
import { withLiveEvents } from './events.js';
import type { Receipt } from './receipt.js';
import type { Abortable, Address } from './session.js';
import type { SteerOutcome } from './steers.js';
import { warningOfNoWorker } from './workers.js';

export interface Turn<Output = Json> {
  /** The id of the message that starts or steers the turn. */
  id: string;
  /** Waits for the turn, if it is queued, and ends with its `turn.finished`. */
  events(options?: Abortable): AsyncGenerator<ThreadEvent>;
  /** A turn that fails resolves too, with the status `failed`. */
  result(options?: Abortable): Promise<TurnResult<Output>>;
}

export interface SentSteer {
  id: string;
  /** Waits until the steer is settled, or has missed its turn. */
  outcome(options?: Abortable): Promise<SteerOutcome>;
  /** These two do nothing once the steer is settled: `outcome()` tells which came first. */
  edit(text: string): Promise<void>;
  withdraw(): Promise<void>;
}

export interface SentMessage<Output = Json> extends Turn<Output>, Pick<SentSteer, 'outcome'> {}

export function turnOf<Output>(address: Address, id: string, receipt: Receipt): Turn<Output> {
  return {
    id,
    events: ({ signal } = {}) => withLiveEvents(address, (aborted) => receipt.turnEvents(aborted), signal),
    result: (options) => warningOfNoWorker(address, () => receipt.turnResult(options) as Promise<TurnResult<Output>>),
  };
}
