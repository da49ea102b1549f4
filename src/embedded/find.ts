import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { commandLineOf, isAlive } from '../system/processes.js';
import { serverFolder } from './home.js';

// Clients load this file, so it imports no library and nothing that starts a server.

export const LOOPBACK = '127.0.0.1';
export const EMBEDDED_NAMESPACE = 'default';

export interface EmbeddedServer {
  address: string;
  uiUrl: string;
  pid: number;
  /** Holds the database and the log. */
  folder: string;
  /** The folder of its store. */
  store: string;
}

/** The project's embedded server, if it is running. Opens no connection. */
export function findEmbeddedServer(options: { cwd?: string } = {}): EmbeddedServer | undefined {
  return serverIn(serverFolder(options.cwd));
}

/** The project's embedded server, if it is running at that address. */
export function embeddedServerAt(address: string, cwd?: string): EmbeddedServer | undefined {
  const [local, port = '7233'] =
    /^(?:https?:\/\/)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::(\d+))?\/?$/i.exec(address) ?? [];
  const server = local ? findEmbeddedServer({ cwd }) : undefined;
  return server?.address === `${LOOPBACK}:${port}` ? server : undefined;
}

export function serverIn(folder: string): EmbeddedServer | undefined {
  const record = readRecord(folder);
  return record?.ready && isRunning(record) ? describeServer(folder, record) : undefined;
}

/** Returns a check of whether this server, or a later one from the same folder, still runs at its address. */
export function presenceOf({ address, folder, pid: first }: EmbeddedServer): () => boolean {
  let pid: number | undefined = first;
  return () => {
    if (pid !== undefined && isAlive(pid)) return true;
    const record = readRecord(folder);
    pid = record && describeServer(folder, record).address === address && isRunning(record) ? record.pid : undefined;
    return pid !== undefined;
  };
}

export function describeServer(folder: string, { pid, port, uiPort }: ServerRecord): EmbeddedServer {
  return {
    address: `${LOOPBACK}:${port}`,
    uiUrl: `http://${LOOPBACK}:${uiPort}`,
    pid,
    folder,
    store: join(folder, 'store'),
  };
}

export function connectionOptionsOf({ address }: EmbeddedServer): {
  address: string;
  channelArgs: Record<string, number>;
} {
  // gRPC would send even loopback traffic to the machine's `https_proxy`.
  return { address, channelArgs: { 'grpc.enable_http_proxy': 0 } };
}

export interface Ports {
  port: number;
  uiPort: number;
}

/** The last launch of a folder's server. It outlives the process, so that a restart finds its old ports. */
export interface ServerRecord extends Ports {
  pid: number;
  /** Unique to the launch and part of its command line, which tells the process from a later one with its pid. */
  mark: string;
  ready: boolean;
}

export const RECORD_FILE = 'server.json';
/** Exists while a command is starting or stopping the server. */
export const LOCK_FILE = 'lock';

export function readRecord(folder: string): ServerRecord | undefined {
  try {
    const { inode, ...record } = JSON.parse(readFileSync(join(folder, RECORD_FILE), 'utf8'));
    // A copy of the folder has another inode, and so does not claim the original's server. A moved one keeps it.
    return inode === inodeOf(folder) ? record : undefined;
  } catch {
    // Absent, or cut short by a power failure: either way no server is known.
    return undefined;
  }
}

export function isRunning({ pid, mark }: ServerRecord): boolean {
  return commandLineOf(pid).includes(mark);
}

export function inodeOf(folder: string): string {
  return String(statSync(folder, { bigint: true }).ino);
}
