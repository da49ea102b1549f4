import type { Redis } from 'ioredis';
import { LRUCache } from 'lru-cache';
import {
  BACKLOG,
  ignore,
  type OnLine,
  type OnMissed,
  type Receiver,
  type Transmitter,
  warnNotLive,
} from './transport.js';

export class RedisTransmitter implements Transmitter {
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
      // A join arrives on the other connection and can overtake this answer, so check that none came meanwhile.
      if (receivers === 0 && joins === this.joins) this.unread.set(channel, true);
    });
  }

  close(): Promise<void> {
    return this.link.close();
  }
}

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

/** The channel on which readers name the channel that they have joined. */
const JOINS = 'joins';

/** Two connections, since one that subscribes cannot publish. Commands made while either is down are dropped. */
class RedisLink {
  /** Resolves when the link is first up, has first failed, or is closed. */
  readonly tried: Promise<void>;
  private markTried = ignore;
  private connections?: { reading: Redis; writing: Redis };
  private closed = false;
  private warned = false;

  /** `onUp` runs each time the link comes up, and has to subscribe afresh. */
  constructor(
    private readonly url: URL,
    private readonly prefix: string,
    private readonly onLine: OnLine,
    private readonly onUp: () => Promise<unknown>,
  ) {
    this.tried = new Promise((resolve) => {
      this.markTried = resolve;
    });
    this.open().catch((error) => this.fail(error));
  }

  get isUp(): boolean {
    return this.connections?.reading.status === 'ready' && this.connections.writing.status === 'ready';
  }

  /** Resolves to the number of receivers, if the line was sent. */
  async publish(channel: string, line: string): Promise<number | undefined> {
    return this.run('writing', (redis) => redis.publish(this.prefix + channel, line));
  }

  async subscribe(channel: string): Promise<void> {
    await this.run('reading', (redis) => redis.subscribe(this.prefix + channel));
  }

  async unsubscribe(channel: string): Promise<void> {
    await this.run('reading', (redis) => redis.unsubscribe(this.prefix + channel));
  }

  async close(): Promise<void> {
    this.closed = true;
    this.markTried();
    this.connections?.reading.disconnect();
    this.connections?.writing.disconnect();
  }

  private async run<T>(side: 'reading' | 'writing', command: (redis: Redis) => Promise<T>): Promise<T | undefined> {
    const redis = this.connections?.[side];
    if (redis?.status !== 'ready' || redis.stream.writableLength > BACKLOG) return undefined;
    return command(redis).catch((error) => this.fail(error));
  }

  private async open(): Promise<void> {
    const { Redis } = await import('ioredis');
    if (this.closed) return;
    const connect = (): Redis =>
      new Redis(this.url.href, {
        enableOfflineQueue: false,
        enableReadyCheck: false,
        autoResubscribe: false,
        autoResendUnfulfilledCommands: false,
        maxRetriesPerRequest: 0,
        retryStrategy: (tries) => Math.min(tries * 100, 2000),
        keepAlive: 10_000,
        // The default holds the process open for two seconds after a disconnect from a dead server.
        disconnectTimeout: 50,
      })
        .on('error', (error) => this.fail(error))
        .on('ready', () => {
          if (this.isUp) void this.onUp().then(this.markTried);
        });
    this.connections = { reading: connect(), writing: connect() };
    this.connections.reading.on('message', (channel, line) => this.onLine(channel.slice(this.prefix.length), line));
  }

  private fail(error: NodeJS.ErrnoException): undefined {
    this.markTried();
    if (this.warned || this.closed) return;
    this.warned = true;
    // Only the code is shown: the rest of an error can quote the password.
    const code = error.code ?? /^[A-Z]{3,}\b/.exec(error.message)?.[0] ?? error.name;
    warnNotLive(`Live events cannot use Redis at ${this.url.host} (${code})`);
  }
}
