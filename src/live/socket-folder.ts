import { randomBytes } from 'node:crypto';
import { lstatSync, mkdirSync, readdirSync, unlink } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { ignore } from './transport.js';

/** How often both ends look for what a cleaner of temporary files, or a missed notification, has broken. */
export const RECHECK_MS = 1000;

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
