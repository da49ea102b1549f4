import { existsSync, renameSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { createServer, type Server, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { RECHECK_MS, type SocketFolder } from './socket-folder.js';
import { BACKLOG, ignore, type OnMissed, type Sender } from './transport.js';

interface Reader {
  socket: Socket;
  channels: Set<string>;
  /** Channels on which lines were dropped, to catch up once the reader reads again. */
  missed: Set<string>;
}

/** A reader writes `+channel`, which an empty line confirms, or `-channel`. It is sent `channel line`. */
export class SocketSender implements Sender {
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
      // Named only once it listens: between bind and listen, it would be taken for a killed worker's.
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
