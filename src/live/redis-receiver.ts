import { JOINS, RedisLink } from './redis-link.js';
import type { OnLine, Receiver } from './transport.js';

export class RedisReceiver implements Receiver {
  private readonly link: RedisLink;
  private readonly channels = new Set<string>();

  constructor(url: URL, prefix: string, onLine: OnLine) {
    this.link = new RedisLink(url, prefix, onLine, () =>
      Promise.all([...this.channels].map((channel) => this.announce(channel))),
    );
  }

  join(channel: string): Promise<void> {
    this.channels.add(channel);
    return this.link.isUp ? this.announce(channel) : this.link.tried;
  }

  leave(channel: string): void {
    this.channels.delete(channel);
    void this.link.unsubscribe(channel);
  }

  close(): Promise<void> {
    return this.link.close();
  }

  private async announce(channel: string): Promise<void> {
    await this.link.subscribe(channel);
    await this.link.publish(JOINS, channel);
  }
}
