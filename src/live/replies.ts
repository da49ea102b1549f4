import { LRUCache } from 'lru-cache';
import type { Delta, Message } from './message.js';

const KEPT_CHARACTERS = 1024 * 1024;
const REMEMBERED = 20_000;

export interface Reply {
  threadId: string;
  /** The attempt from its start, with neighbouring deltas of one type joined. */
  messages: (Message & { event: Delta })[];
}

/** The replies that a worker is streaming, by channel, kept to catch readers up. */
export class Replies {
  readonly current = new LRUCache<string, Reply>({ max: REMEMBERED });
  /** Outlives the text: a cancelled request can end, or stream on, after the thread's next one has begun. */
  private readonly lengths = new LRUCache<string, number>({ max: REMEMBERED });

  /** Returns the delta's offset. */
  add(channel: string, threadId: string, runId: string, delta: Delta): number {
    const key = `${channel} ${runId} ${delta.turn} ${delta.step} ${delta.attempt}`;
    const offset = this.lengths.get(key) ?? 0;
    this.lengths.set(key, offset + delta.text.length);

    const message = { runId, offset, event: { ...delta } };
    const messages = this.current.get(channel)?.messages ?? [];
    const last = messages.at(-1)?.event;
    if (offset === 0) this.current.set(channel, { threadId, messages: [message] });
    else if (last?.attempt !== delta.attempt || last.turn !== delta.turn || last.step !== delta.step) return offset;
    else if (offset > KEPT_CHARACTERS) this.current.delete(channel);
    else if (last.type === delta.type) last.text += delta.text;
    else messages.push(message);
    return offset;
  }
}
