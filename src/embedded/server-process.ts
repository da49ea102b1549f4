import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { MidcourseError } from '../protocol/errors.js';
import { eventually } from '../system/eventually.js';
import { inodeOf, isRunning, LOOPBACK, type Ports, RECORD_FILE, type ServerRecord } from './find.js';
import { DEV_SERVER_ARGS } from './temporal-cli.js';

const START_TIMEOUT_MS = 60_000;
const STOP_TIMEOUT_MS = 5_000;
const TRIES = 5;

/**
 * The only variables that the server inherits. It outlives the shell that started it, and needs none of that shell's
 * keys.
 */
const INHERITED = /^(PATH|HOME|USER|TZ|TMPDIR|TEMP|TMP|SYSTEMROOT|USERPROFILE|APPDATA)$/i;

export interface Launch {
  binary: string;
  folder: string;
  /** Relative to `folder`: SQLite would read a `?` or `#` in a full path as part of a URL. */
  database: string;
  ports(): Promise<Ports>;
}

/** Resolves once the server answers. Its record is written at once, as not ready, in case the caller dies. */
export async function launchServer(launch: Launch): Promise<ServerRecord> {
  const logFile = join(launch.folder, 'server.log');
  for (let tries = 1; ; tries++) {
    const record = await tryLaunch(launch, logFile);
    if (record) return record;
    const log = readFileSync(logFile, 'utf8');
    // Another program can take a port between our check and the server's.
    if (tries < TRIES && /\bbind: /.test(log)) continue;
    const reason = log.trim().slice(0, 500) || 'it gave no reason';
    throw new MidcourseError('server-unreachable', `The embedded server did not start: ${reason}\nSee ${logFile}`);
  }
}

async function tryLaunch(launch: Launch, logFile: string): Promise<ServerRecord | undefined> {
  const ports = await launch.ports();
  const mark = `midcourse-${randomUUID()}`;
  const log = openSync(logFile, 'w', 0o600);
  const [program = '', ...args] = [...watchdog(launch), launch.binary, ...serverArgs(launch.database, ports, mark)];
  const child = spawn(program, args, {
    cwd: launch.folder,
    env: Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name))),
    stdio: ['ignore', log, log],
    detached: true,
    windowsHide: true,
  });
  closeSync(log);
  child.unref();
  if (child.pid === undefined) throw (await once(child, 'error'))[0];
  const record = { ...ports, pid: child.pid, mark, ready: false };
  writeRecord(launch.folder, record);

  const hasExited = (): boolean => child.exitCode !== null || child.signalCode !== null;
  // The server prints its URLs once it is set up. An answer on the port would prove less, since it could come from
  // another server.
  const isUp = (): boolean => /UI:\s+http/.test(readFileSync(logFile, 'utf8'));
  if ((await eventually(() => hasExited() || isUp(), START_TIMEOUT_MS)) && !hasExited()) return record;
  await endServer(record, 'SIGKILL');
  return undefined;
}

/**
 * A shell wrapper that ends the server once its database is deleted, since its record is then gone too. The shell execs
 * the server, and a background job in the same process group watches the folder, even if it is moved. Windows needs no
 * wrapper: it cannot delete a folder that is in use.
 */
function watchdog({ database }: Launch): string[] {
  const script = '{ while kill -0 $$ && [ -d "$0" ]; do sleep 1; done; kill -s KILL 0; } >/dev/null 2>&1 & exec "$@"';
  return process.platform === 'win32' ? [] : ['/bin/sh', '-c', script, dirname(database)];
}

export function writeRecord(folder: string, record: ServerRecord): void {
  writeFileAtomic.sync(join(folder, RECORD_FILE), JSON.stringify({ ...record, inode: inodeOf(folder) }));
}

function serverArgs(database: string, { port, uiPort }: Ports, mark: string): string[] {
  return [
    'server',
    'start-dev',
    `--ip=${LOOPBACK}`,
    `--port=${port}`,
    `--ui-port=${uiPort}`,
    `--db-filename=${database}`,
    '--log-level=error',
    '--dynamic-config-value=frontend.enableServerVersionCheck=false',
    // This file does not exist. Naming it puts the mark on the command line, and keeps the user's presets from loading.
    `--env-file=${mark}.yaml`,
    ...DEV_SERVER_ARGS,
  ];
}

/** Whether there was a process to end. What the server has acknowledged is on disk, so even a kill loses nothing. */
export async function endServer(record: ServerRecord, signal: 'SIGTERM' | 'SIGKILL'): Promise<boolean> {
  if (!isRunning(record)) return false;
  // The whole group, since `temporal` may be a version manager's wrapper.
  process.kill(process.platform === 'win32' ? record.pid : -record.pid, signal);
  if (await eventually(() => !isRunning(record), STOP_TIMEOUT_MS)) return true;
  if (signal === 'SIGKILL') throw new Error(`The embedded server (process ${record.pid}) does not stop.`);
  await endServer(record, 'SIGKILL');
  return true;
}

const USUAL: Ports = { port: 7233, uiPort: 8233 };

// A port must be free on all of these, or "localhost" could reach two servers. On Linux, binding the first also fails
// if the wildcard is taken.
const HOSTS = [LOOPBACK, '::1', ...(process.platform === 'linux' ? [] : ['0.0.0.0'])];

/** The previous ports, at which workers may be waiting; else Temporal's usual ones, or the next free ones above. */
export async function choosePorts(previous?: Ports): Promise<Ports> {
  return { port: await choose(USUAL.port, previous?.port), uiPort: await choose(USUAL.uiPort, previous?.uiPort) };
}

export async function arbitraryPorts(): Promise<Ports> {
  return { port: await tryListening(0, LOOPBACK), uiPort: await tryListening(0, LOOPBACK) };
}

async function choose(usual: number, previous: number | undefined): Promise<number> {
  // A server that was just killed holds its ports a moment longer.
  if (previous && (await eventually(() => isFree(previous), 500))) return previous;
  let port = usual;
  while (!(await isFree(port))) port++;
  return port;
}

async function isFree(port: number): Promise<boolean> {
  for (const host of HOSTS) {
    const error = await tryListening(port, host).then(
      () => undefined,
      (refusal: NodeJS.ErrnoException) => refusal,
    );
    if (error?.code === 'EADDRINUSE' || error?.code === 'EACCES') return false;
  }
  return true;
}

async function tryListening(port: number, host: string): Promise<number> {
  // A waiting worker may connect in this instant.
  const server = createServer((socket) => socket.destroy()).listen({ port, host, exclusive: true });
  await once(server, 'listening');
  const bound = (server.address() as AddressInfo).port;
  await once(server.close(), 'close');
  return bound;
}
