import type { Redis } from 'ioredis';
import { BACKLOG, ignore, type OnLine, warnNotLive } from './transport.js';

/** The channel on which readers name the channel that they have joined. */
export const JOINS = 'joins';

/** Two connections, since one that subscribes cannot publish. Commands made while either is down are dropped. */
export class RedisLink {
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
