import type { DurableEvent, LiveEvent, ThreadEvent } from '../protocol/events.js';
import type { Position } from '../protocol/transcript.js';
import { type Delta, type LiveListener, type Packet, packetSize } from './packets.js';
import { BACKLOG, ignore } from './transports/transport.js';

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
  const inbox: Packet[] = [];
  let inboxSize = 0;
  // Not Promise.race, which would leave a reaction on the pending read for each live event.
  let wake = ignore;

  // Not awaited, so that history never waits for the live channel.
  const subscribed = subscribe((event, origin) => {
    const packet = { ...origin, event };
    if (inboxSize > BACKLOG) return;
    inboxSize += packetSize(packet);
    inbox.push(packet);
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
        for (const packet of inbox.splice(0)) if (!signal?.aborted) yield* merger.live(packet);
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

/** Decides which live events are shown, and where among the durable ones. */
export class Merger {
  private readonly replies = new Map<string, ShownReply>();
  private readonly calls = new Set<string>();
  /**
   * Packets for steps and calls that are not open. Late packets, and those of other servers, stay until newer ones push
   * them out.
   */
  private readonly held = new Map<string, Packet[]>();
  private heldSize = 0;

  durable(event: DurableEvent): ThreadEvent[] {
    switch (event.type) {
      case 'model.started': {
        const key = keyOf(event.runId, event);
        const reply = this.replies.get(key) ?? new ShownReply({ turn: event.turn, step: event.step });
        // The step may have started before in an execution that has since rolled over.
        const voided = [...this.replies.values()].flatMap((open) => open.restart('The step was started again.'));
        this.replies.clear();
        this.replies.set(key, reply);
        return [...voided, event, ...this.release(key)];
      }
      case 'model.finished': {
        const voided = this.replies.get(keyOf(event.runId, event))?.finish(event.text) ?? [];
        this.replies.clear();
        return [...voided, event];
      }
      case 'tool.started':
        this.calls.add(keyOf(event.runId, event));
        return [event, ...this.release(keyOf(event.runId, event))];
      case 'tool.finished':
        this.calls.delete(keyOf(event.runId, event));
        return [event];
      case 'turn.finished':
      case 'thread.closed':
        this.replies.clear();
        this.calls.clear();
        return [event];
      default:
        return [event];
    }
  }

  live(packet: Packet): LiveEvent[] {
    const { event, runId, offset } = packet;
    const key = keyOf(runId, event);
    if (this.calls.has(key)) return [event];
    const reply = this.replies.get(key);
    if (!reply) {
      this.hold(key, packet);
      return [];
    }
    if ('attempt' in event) return reply.add(event, offset);
    if (event.type === 'model.retrying') reply.restart(event.reason);
    return [event];
  }

  private hold(key: string, packet: Packet): void {
    const packets = this.held.get(key) ?? [];
    packets.push(packet);
    this.held.set(key, packets);
    this.heldSize += packetSize(packet);
    for (const oldest of this.held.keys()) {
      if (this.heldSize <= BACKLOG) break;
      this.take(oldest);
    }
  }

  private release(key: string): LiveEvent[] {
    return this.take(key).flatMap((packet) => this.live(packet));
  }

  private take(key: string): Packet[] {
    const packets = this.held.get(key) ?? [];
    this.held.delete(key);
    for (const packet of packets) this.heldSize -= packetSize(packet);
    return packets;
  }
}

function keyOf(runId: string, { turn, step, call }: Position & { call?: string }): string {
  return JSON.stringify([runId, turn, step, call]);
}

/** What a reader has been shown of one step's reply: always a gapless prefix of a single attempt. */
class ShownReply {
  private readonly voided = new Set<string>();
  private attempt?: string;
  /** The length of text and reasoning together, which is how offsets count. */
  private length = 0;
  private text = '';

  constructor(private readonly position: Position) {}

  /** The events to show for a delta. */
  add(delta: Delta, offset: number): LiveEvent[] {
    if (this.voided.has(delta.attempt)) return [];
    const events = delta.attempt === this.attempt ? [] : this.restart('The request was made again.');
    this.attempt = delta.attempt;
    const text = offset <= this.length ? delta.text.slice(this.length - offset) : '';
    if (text === '') return events;
    this.length += text.length;
    if (delta.type === 'text.delta') this.text += text;
    return [...events, { ...delta, text }];
  }

  /** Voids the current attempt. Returns the event that says so, if any of it was shown. */
  restart(reason: string): LiveEvent[] {
    const wasShown = this.length > 0;
    if (this.attempt !== undefined) this.voided.add(this.attempt);
    this.attempt = undefined;
    this.length = 0;
    this.text = '';
    return wasShown ? [{ type: 'model.retrying', ...this.position, reason }] : [];
  }

  /**
   * Voids the streamed text if the final reply does not extend it, as when the reply came from an attempt that the
   * reader missed.
   */
  finish(text: string): LiveEvent[] {
    return text.startsWith(this.text) ? [] : this.restart('The reply differs from the text streamed so far.');
  }
}
