import type { ThreadEvent } from '../../protocol/events.js';
import type { OpenCall } from '../../protocol/workflow.js';
import { endsWait, waitBegunBy } from '../waiting-calls.js';

/** A call that waits for a person. */
export interface Ask extends OpenCall {
  /** The thread of the child agent that made it. */
  child?: string;
}

/** Calls that wait for a person, oldest first. Each stays the same object for as long as it waits. */
export class Asks {
  #asks: Ask[] = [];

  /** One is shown at a time, so that it is clear what a reply is for. */
  get first(): Ask | undefined {
    return this.#asks[0];
  }

  get size(): number {
    return this.#asks.length;
  }

  add(ask: Ask): void {
    if (!this.#asks.some(({ call, child }) => call === ask.call && child === ask.child)) this.#asks.push(ask);
  }

  apply(event: ThreadEvent, child?: string): void {
    const begun = waitBegunBy(event);
    if (begun) this.add({ ...begun, child });
    else if (endsWait(event)) this.#asks = this.#asks.filter((ask) => ask.child !== child || ask.call !== event.call);
    else if (event.type === 'thread.closed') this.#asks = this.#asks.filter((ask) => ask.child !== child);
  }

  clear(): void {
    this.#asks = [];
  }
}
