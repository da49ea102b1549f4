import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Connection, type WorkflowService } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import { lock } from 'proper-lockfile';
import {
  connectionOptionsOf,
  describeServer,
  EMBEDDED_NAMESPACE,
  type EmbeddedServer,
  LOCK_FILE,
  type Ports,
  readRecord,
  serverIn,
} from './find.js';
import { createServerFolder, serverFolder } from './home.js';
import { LEDGERS_KEY } from './ledger.js';
import { arbitraryPorts, choosePorts, endServer, launchServer, writeRecord } from './server-process.js';
import { findTemporalBinary, type Log } from './temporal-cli.js';

export interface EmbeddedOptions {
  cwd?: string;
  /** Receives news of an installation or a start. Not called when the server is already up. */
  log?: Log;
}

/** The project's server, started if need be. It runs on after this process has ended. */
export async function ensureEmbeddedServer({ cwd, log }: EmbeddedOptions = {}): Promise<EmbeddedServer> {
  const folder = serverFolder(cwd);
  const running = serverIn(folder);
  if (running) return running;
  const binary = await findTemporalBinary({ log });
  createServerFolder(folder);
  return exclusively(folder, async () => serverIn(folder) ?? (await start(binary, folder, log)));
}

/** Stops the server and keeps its data. Returns whether one was running. */
export async function stopEmbeddedServer({ cwd }: { cwd?: string } = {}): Promise<boolean> {
  const folder = serverFolder(cwd);
  if (!existsSync(folder)) return false;
  return exclusively(folder, async () => {
    const record = readRecord(folder);
    if (!record) return false;
    writeRecord(folder, { ...record, ready: false });
    return endServer(record, 'SIGTERM');
  });
}

async function start(binary: string, folder: string, log: Log | undefined): Promise<EmbeddedServer> {
  const previous = readRecord(folder);
  // Left by a command that died while it was starting or stopping the server.
  if (previous) await endServer(previous, 'SIGKILL');
  const isNew = !hasDatabase(folder);
  if (isNew) await createDatabase(binary, folder);
  const ports = (): Promise<Ports> => choosePorts(isNew ? undefined : previous);
  const record = await launchServer({ binary, folder, database: DATABASE, ports });
  writeRecord(folder, { ...record, ready: true });
  const server = describeServer(folder, record);
  log?.(
    `Started the embedded Temporal server at ${server.address} (UI ${server.uiUrl}). \`midcourse server stop\` stops it.`,
  );
  return server;
}

async function exclusively<T>(folder: string, work: () => Promise<T>): Promise<T> {
  const release = await lock(folder, {
    lockfilePath: join(folder, LOCK_FILE),
    // How long a command that was killed outright keeps the others waiting.
    stale: 10_000,
    retries: { retries: 3_000, factor: 1, minTimeout: 50 },
  });
  try {
    return await work();
  } finally {
    await release();
  }
}

const RETENTION = '400 days';
const FILE = 'temporal.db';
const DATA = 'data';
const DRAFT = 'data.new';

const DATABASE = `${DATA}/${FILE}`;

function hasDatabase(folder: string): boolean {
  return existsSync(join(folder, DATABASE));
}

/**
 * Creates the database with a longer retention. The dev server has no flag for that: it starts at one day, and is fixed
 * for each run as it closes. So a temporary server on random ports prepares a draft, which is moved into place once
 * complete.
 */
async function createDatabase(binary: string, folder: string): Promise<void> {
  for (const leftover of [DRAFT, DATA]) rmSync(join(folder, leftover), { recursive: true, force: true });
  mkdirSync(join(folder, DRAFT));
  const record = await launchServer({ binary, folder, database: `${DRAFT}/${FILE}`, ports: arbitraryPorts });
  try {
    const config = { workflowExecutionRetentionTtl: msToTs(RETENTION) };
    await withService(describeServer(folder, record), (service) => service.updateNamespace({ ...NAMESPACE, config }));
  } finally {
    await endServer(record, 'SIGKILL');
  }
  renameSync(join(folder, DRAFT), join(folder, DATA));
}

export function announceLedgers(server: EmbeddedServer, folder: string): Promise<void> {
  return withService(server, async (service) => {
    const { namespaceInfo } = await service.describeNamespace(NAMESPACE);
    if (namespaceInfo?.data?.[LEDGERS_KEY] === folder) return;
    await service.updateNamespace({ ...NAMESPACE, updateInfo: { data: { [LEDGERS_KEY]: folder } } });
  });
}

const NAMESPACE = { namespace: EMBEDDED_NAMESPACE };

async function withService(server: EmbeddedServer, use: (service: WorkflowService) => Promise<unknown>): Promise<void> {
  const connection = await Connection.connect(connectionOptionsOf(server));
  try {
    await use(connection.workflowService);
  } finally {
    await connection.close();
  }
}
