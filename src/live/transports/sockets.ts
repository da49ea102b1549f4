import { randomBytes } from 'node:crypto';
import { existsSync, type FSWatcher, lstatSync, mkdirSync, readdirSync, renameSync, unlink, watch } from 'node:fs';
import { rm } from 'node:fs/promises';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { BACKLOG, ignore, type OnLine, type OnMissed, type Receiver, type Transmitter } from './transport.js';

/** How often both ends look for what a cleaner of temporary files, or a missed notification, has broken. */
const RECHECK_MS = 1000;

/** Where the workers of one namespace listen. Only its owner can enter it, which is all the access control. */
export class SocketFolder {
  constructor(
    readonly path: string,
    private readonly scope: string,
  ) {}

  /** Creates the folder if need be, and throws unless it is private. */
  ensure(): void {
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
    const stats = lstatSync(this.path);
    if (!stats.isDirectory() || stats.uid !== process.getuid?.() || stats.mode & 0o077) {
      throw new Error(`${this.path} must be a folder, owned by this user, with mode 700`);
    }
  }

  newSocketPath(): string {
    return join(this.path, `${this.scope}-${randomBytes(6).toString('hex')}.sock`);
  }

  socketPaths(): string[] {
    this.ensure();
    return readdirSync(this.path)
      .filter((name) => name.startsWith(this.scope) && name.endsWith('.sock'))
      .map((name) => join(this.path, name));
  }

  /** Removes the socket if its worker has died. */
  connect(path: string): Socket {
    return connect(path).on('error', (error: NodeJS.ErrnoException) => {
      if (error.code === 'ECONNREFUSED') unlink(path, ignore);
    });
  }
}

interface Reader {
  socket: Socket;
  channels: Set<string>;
  /** Channels on which lines were dropped, to catch up once the reader reads again. */
  missed: Set<string>;
}

/**
 * The socket protocol: a reader writes `+channel`, which an empty line confirms, or `-channel`. It receives `channel
 * line`.
 */
export class SocketTransmitter implements Transmitter {
  private readonly readers = new Set<Reader>();
  private readonly recheck = setInterval(() => this.listen(), RECHECK_MS).unref();
  private server?: Server;
  private path = '';

  constructor(
    private readonly folder: SocketFolder,
    private readonly onMissed: OnMissed,
  ) {
    this.listen();
  }

  hasReaders(channel: string): boolean {
    for (const { channels } of this.readers) if (channels.has(channel)) return true;
    return false;
  }

  send(channel: string, line: string): void {
    for (const { socket, channels, missed } of this.readers) {
      if (!channels.has(channel)) continue;
      if (socket.writableLength > BACKLOG) missed.add(channel);
      else socket.write(`${channel} ${line}\n`);
    }
  }

  async close(): Promise<void> {
    clearInterval(this.recheck);
    this.hangUp();
    await rm(this.path).catch(ignore);
  }

  private listen(): void {
    if (existsSync(this.path)) return;
    this.hangUp();
    try {
      // Connecting clears away the sockets of killed workers.
      for (const path of this.folder.socketPaths()) this.folder.connect(path).unref().end();
      this.path = this.folder.newSocketPath();
      // Rename the socket only once it listens: between bind and listen, it would be mistaken for a killed worker's.
      const draft = `${this.path}~`;
      this.server = createServer((socket) => this.accept(socket));
      this.server.on('error', ignore).listen({ path: draft, exclusive: true }).unref();
      renameSync(draft, this.path);
    } catch {
      // The next check tries again.
    }
  }

  private hangUp(): void {
    this.server?.close();
    for (const { socket } of this.readers) socket.destroy();
  }

  private accept(socket: Socket): void {
    const reader: Reader = { socket, channels: new Set(), missed: new Set() };
    this.readers.add(reader);
    socket.unref().on('error', ignore);
    socket.on('close', () => this.readers.delete(reader));
    socket.on('drain', () => {
      for (const channel of reader.missed) this.onMissed(channel);
      reader.missed.clear();
    });
    createInterface({ input: socket })
      .on('error', ignore)
      .on('line', (line) => {
        const channel = line.slice(1);
        if (line.startsWith('+')) {
          reader.channels.add(channel);
          socket.write('\n');
          this.onMissed(channel);
        } else reader.channels.delete(channel);
      });
  }
}

/** A worker that leaves this many joins unconfirmed is stuck, and is connected to afresh. */
const UNCONFIRMED_JOINS = 50_000;

interface Peer {
  socket: Socket;
  /** Resolves the joins that await confirmation, oldest first. */
  joins: (() => void)[];
}

/** Stays connected to every worker in the folder, since any of them may run a thread's next step. */
export class SocketReceiver implements Receiver {
  private readonly channels = new Set<string>();
  private readonly workers = new Map<string, Peer>();
  private readonly recheck = setInterval(() => this.scan(), RECHECK_MS);
  private readonly watcher?: FSWatcher;

  constructor(
    private readonly folder: SocketFolder,
    private readonly onLine: OnLine,
  ) {
    try {
      this.watcher = watch(folder.path, () => this.scan()).on('error', ignore);
    } catch {
      // The system is out of watches, so new workers are found by the periodic check.
    }
  }

  async join(channel: string): Promise<void> {
    this.scan();
    this.channels.add(channel);
    await Promise.all([...this.workers.values()].map((worker) => joinAt(worker, channel)));
  }

  leave(channel: string): void {
    this.channels.delete(channel);
    for (const { socket } of this.workers.values()) socket.write(`-${channel}\n`);
  }

  async close(): Promise<void> {
    clearInterval(this.recheck);
    this.watcher?.close();
    for (const { socket } of this.workers.values()) socket.destroy();
  }

  private scan(): void {
    try {
      for (const path of this.folder.socketPaths()) if (!this.workers.has(path)) this.connect(path);
    } catch {
      // The next check tries again.
    }
  }

  private connect(path: string): void {
    const worker: Peer = { socket: this.folder.connect(path), joins: [] };
    this.workers.set(path, worker);
    worker.socket.on('close', () => {
      this.workers.delete(path);
      for (const resolve of worker.joins) resolve();
    });
    createInterface({ input: worker.socket })
      .on('error', ignore)
      .on('line', (line) => {
        const space = line.indexOf(' ');
        if (space < 0) worker.joins.shift()?.();
        else this.onLine(line.slice(0, space), line.slice(space + 1));
      });
    for (const channel of this.channels) void joinAt(worker, channel);
  }
}

function joinAt({ socket, joins }: Peer, channel: string): Promise<void> {
  if (joins.length > UNCONFIRMED_JOINS) socket.destroy();
  else socket.write(`+${channel}\n`);
  return new Promise((resolve) => joins.push(resolve));
}
