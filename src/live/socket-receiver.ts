import { type FSWatcher, watch } from 'node:fs';
import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { RECHECK_MS, type SocketFolder } from './socket-folder.js';
import { ignore, type OnLine, type Receiver } from './transport.js';

/** A worker that leaves this many joins unconfirmed is stuck, and is connected to afresh. */
const UNCONFIRMED_JOINS = 50_000;

interface Worker {
  socket: Socket;
  /** Resolves the joins that await confirmation, oldest first. */
  joins: (() => void)[];
}

/** Stays connected to every worker in the folder, since any of them may run a thread's next step. */
export class SocketReceiver implements Receiver {
  private readonly channels = new Set<string>();
  private readonly workers = new Map<string, Worker>();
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
    const worker: Worker = { socket: this.folder.connect(path), joins: [] };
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

function joinAt({ socket, joins }: Worker, channel: string): Promise<void> {
  if (joins.length > UNCONFIRMED_JOINS) socket.destroy();
  else socket.write(`+${channel}\n`);
  return new Promise((resolve) => joins.push(resolve));
}
