import type { DurableEvent, ThreadEvent } from '../protocol/events.js';
import { Merger } from './merger.js';
import { type LiveListener, type Message, sizeOf } from './message.js';
import { BACKLOG, ignore } from './transport.js';

/**
 * Every durable event, in order, with live events between the start and the finish of their step or call.
 * The text deltas since a step's last `model.retrying` are a prefix of the text of its `model.finished`.
 * `signal` is passed on to `durable`, which decides whether an abort throws or ends.
 */
export async function* withLive(
  durable: (signal: AbortSignal) => AsyncIterable<DurableEvent>,
  subscribe: (listener: LiveListener) => Promise<() => void>,
  signal?: AbortSignal,
): AsyncGenerator<ThreadEvent> {
  const ending = new AbortController();
  const history = durable(signal ? AbortSignal.any([signal, ending.signal]) : ending.signal)[Symbol.asyncIterator]();
  const merger = new Merger();
  const inbox: Message[] = [];
  let inboxSize = 0;
  // Not Promise.race, which would leave a reaction on the pending read for each live event.
  let wake = ignore;

  // Not awaited, so that history never waits for the live channel.
  const subscribed = subscribe((event, origin) => {
    const message = { ...origin, event };
    if (inboxSize > BACKLOG) return;
    inboxSize += sizeOf(message);
    inbox.push(message);
    wake();
  }).catch(() => ignore);

  try {
    for (;;) {
      const next = history.next();
      let isRead = false;
      const onRead = (): void => {
        isRead = true;
        wake();
      };
      next.then(onRead, onRead);
      do {
        if (inbox.length === 0) await new Promise<void>((resolve) => (wake = resolve));
        inboxSize = 0;
        for (const message of inbox.splice(0)) if (!signal?.aborted) yield* merger.live(message);
      } while (!isRead);
      const { done, value } = await next;
      if (done) return;
      yield* merger.durable(value);
    }
  } finally {
    ending.abort();
    history.return?.().catch(ignore);
    void subscribed.then((unsubscribe) => unsubscribe());
  }
}
