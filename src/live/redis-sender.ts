import { LRUCache } from 'lru-cache';
import { JOINS, RedisLink } from './redis-link.js';
import type { OnMissed, Sender } from './transport.js';

export class RedisSender implements Sender {
  private readonly link: RedisLink;
  /** Channels on which the last line reached nobody. Nothing more is sent on them until a reader joins. */
  private readonly unread = new LRUCache<string, true>({ max: 20_000 });
  private joins = 0;

  constructor(url: URL, prefix: string, onMissed: OnMissed) {
    const joined = (channel?: string): void => {
      this.joins++;
      if (channel) this.unread.delete(channel);
      else this.unread.clear();
      onMissed(channel);
    };
    this.link = new RedisLink(
      url,
      prefix,
      (_, channel) => joined(channel),
      // Any reader may have joined while the link was down.
      () => this.link.subscribe(JOINS).then(() => joined()),
    );
  }

  hasReaders(channel: string): boolean {
    return this.link.isUp && !this.unread.get(channel);
  }

  send(channel: string, line: string): void {
    const { joins } = this;
    void this.link.publish(channel, line).then((receivers) => {
      // A join comes by the other connection, and can overtake this answer.
      if (receivers === 0 && joins === this.joins) this.unread.set(channel, true);
    });
  }

  close(): Promise<void> {
    return this.link.close();
  }
}
