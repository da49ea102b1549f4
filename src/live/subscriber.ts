import { InOrder, type LiveListener, type Wire } from './packets.js';
import { ignore, nameFor, type Receiver, type Transport } from './transports/transport.js';

/** How long `subscribe` waits for its join to be confirmed. It keeps trying afterwards. */
const JOIN_WAIT_MS = 500;

export interface LiveSubscriber {
  /** Resolves to the function that unsubscribes, soon, whether or not the channel is up. */
  subscribe(threadId: string, listener: LiveListener): Promise<() => void>;
  close(): Promise<void>;
}

interface Audience {
  threadId: string;
  listeners: Set<LiveListener>;
  incoming: InOrder;
}

export class Subscriber implements LiveSubscriber {
  private readonly audiences = new Map<string, Audience>();
  private receiver?: Receiver;
  private closed = false;

  constructor(
    private readonly transport: Transport,
    private readonly wire: Wire,
  ) {}

  async subscribe(threadId: string, listener: LiveListener): Promise<() => void> {
    if (this.closed) return ignore;
    const channel = nameFor(threadId);
    const audience = this.audiences.get(channel) ?? { threadId, listeners: new Set(), incoming: new InOrder() };
    this.audiences.set(channel, audience);
    const guarded: LiveListener = (event, origin) => {
      try {
        listener(event, origin);
      } catch {
        // One listener's fault must not cost the others their events.
      }
    };
    audience.listeners.add(guarded);

    this.receiver ??= this.transport.receiver((from, line) => this.receive(from, line));
    const { receiver } = this;
    await new Promise<void>((resolve) => {
      setTimeout(resolve, JOIN_WAIT_MS).unref();
      void receiver.join(channel).then(resolve);
    });

    return () => {
      if (!audience.listeners.delete(guarded) || audience.listeners.size > 0) return;
      this.audiences.delete(channel);
      if (this.audiences.size > 0) receiver.leave(channel);
      else void this.disconnect();
    };
  }

  close(): Promise<void> {
    this.closed = true;
    for (const { listeners } of this.audiences.values()) listeners.clear();
    this.audiences.clear();
    return this.disconnect();
  }

  private async disconnect(): Promise<void> {
    const { receiver } = this;
    this.receiver = undefined;
    await receiver?.close();
  }

  private receive(channel: string, line: string): void {
    const audience = this.audiences.get(channel);
    audience?.incoming.add(
      line.length,
      () => this.wire.decode(audience.threadId, line),
      ({ event, runId, offset }) => {
        for (const listener of audience.listeners) listener(event, { runId, offset });
      },
    );
  }
}
