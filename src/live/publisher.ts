import { LRUCache } from 'lru-cache';
import type { LiveEvent } from '../protocol/events.js';
import type { Usage } from '../protocol/result.js';
import { type Delta, InOrder, type Packet, packetSize, type Wire } from './packets.js';
import { nameFor, type Receiver, type Transmitter, type Transport } from './transports/transport.js';

/** What one worker tells the others: to stop some work, or what a request had cost when it stopped. It has no content. */
export interface Notice {
  stop?: string[];
  spent?: { work: string; usage: Usage };
}

/** The channel for notices. A thread's channel is a hash, so it never has this name. */
const NOTICES = 'workers';

export interface LivePublisher {
  /** Never throws or waits: what cannot be sent is dropped. */
  publish(threadId: string, runId: string, event: LiveEvent): void;
  /** Lets go of the text kept for late readers, once a model request is over. */
  end(threadId: string): void;
  /** Reaches every worker that listens, this one too. */
  announce(notice: Notice): void;
  listen(onNotice: (notice: Notice) => void): void;
  close(): Promise<void>;
}

export class Publisher implements LivePublisher {
  private readonly replies = new KeptReplies();
  private readonly outgoing = new InOrder();
  private readonly transmitter: Transmitter;
  private receiver?: Receiver;

  constructor(
    private readonly transport: Transport,
    private readonly wire: Wire,
  ) {
    this.transmitter = transport.transmitter((channel) => {
      for (const missed of channel ? [channel] : [...this.replies.current.keys()]) this.catchUp(missed);
    });
  }

  publish(threadId: string, runId: string, event: LiveEvent): void {
    const channel = nameFor(threadId);
    if (event.type === 'model.retrying') this.end(threadId);
    // A tool written in JavaScript can report anything as its progress.
    else if (typeof event.text !== 'string' || event.text === '') return;
    const offset = 'attempt' in event ? this.replies.add(channel, threadId, runId, event) : 0;
    this.send(channel, threadId, { runId, offset, event });
  }

  end(threadId: string): void {
    this.replies.current.delete(nameFor(threadId));
  }

  announce(notice: Notice): void {
    this.transmitter.send(NOTICES, JSON.stringify(notice));
  }

  listen(onNotice: (notice: Notice) => void): void {
    this.receiver = this.transport.receiver((_channel, line) => {
      try {
        onNotice(JSON.parse(line));
      } catch {
        // A worker that was killed leaves half a line.
      }
    });
    void this.receiver.join(NOTICES);
  }

  async close(): Promise<void> {
    await Promise.all([this.receiver?.close(), this.transmitter.close()]);
  }

  private catchUp(channel: string): void {
    const reply = this.replies.current.peek(channel);
    if (reply) for (const packet of reply.packets) this.send(channel, reply.threadId, packet);
  }

  private send(channel: string, threadId: string, packet: Packet): void {
    if (!this.transmitter.hasReaders(channel)) return;
    this.outgoing.add(
      packetSize(packet),
      () => this.wire.encode(threadId, packet),
      (line) => this.transmitter.send(channel, line),
    );
  }
}

const KEPT_CHARACTERS = 1024 * 1024;
const REMEMBERED = 20_000;

interface KeptReply {
  threadId: string;
  /** The attempt from its start, with neighbouring deltas of one type joined. */
  packets: (Packet & { event: Delta })[];
}

/** The replies that a worker is streaming, by channel, kept to catch readers up. */
class KeptReplies {
  readonly current = new LRUCache<string, KeptReply>({ max: REMEMBERED });
  /**
   * Each attempt's length so far. Kept longer than its text: a cancelled request can end, or keep streaming, after the
   * thread's next one has begun.
   */
  private readonly lengths = new LRUCache<string, number>({ max: REMEMBERED });

  /** Returns the delta's offset. */
  add(channel: string, threadId: string, runId: string, delta: Delta): number {
    const key = `${channel} ${runId} ${delta.turn} ${delta.step} ${delta.attempt}`;
    const offset = this.lengths.get(key) ?? 0;
    this.lengths.set(key, offset + delta.text.length);

    const packet = { runId, offset, event: { ...delta } };
    const packets = this.current.get(channel)?.packets ?? [];
    const last = packets.at(-1)?.event;
    if (offset === 0) this.current.set(channel, { threadId, packets: [packet] });
    else if (last?.attempt !== delta.attempt || last.turn !== delta.turn || last.step !== delta.step) return offset;
    else if (offset > KEPT_CHARACTERS) this.current.delete(channel);
    else if (last.type === delta.type) last.text += delta.text;
    else packets.push(packet);
    return offset;
  }
}
