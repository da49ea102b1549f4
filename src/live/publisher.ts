import type { LiveEvent } from '../protocol/events.js';
import { InOrder } from './in-order.js';
import type { LivePublisher } from './live.js';
import { type Message, sizeOf } from './message.js';
import { Replies } from './replies.js';
import { nameFor, type Sender, type Transport } from './transport.js';
import type { Wire } from './wire.js';

export class Publisher implements LivePublisher {
  private readonly replies = new Replies();
  private readonly outgoing = new InOrder();
  private readonly sender: Sender;

  constructor(
    transport: Transport,
    private readonly wire: Wire,
  ) {
    this.sender = transport.sender((channel) => {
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

  close(): Promise<void> {
    return this.sender.close();
  }

  private catchUp(channel: string): void {
    const reply = this.replies.current.peek(channel);
    if (reply) for (const message of reply.messages) this.send(channel, reply.threadId, message);
  }

  private send(channel: string, threadId: string, message: Message): void {
    if (!this.sender.hasReaders(channel)) return;
    this.outgoing.add(
      sizeOf(message),
      () => this.wire.encode(threadId, message),
      (line) => this.sender.send(channel, line),
    );
  }
}
