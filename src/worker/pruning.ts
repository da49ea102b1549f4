import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Runtime, type Worker } from '@temporalio/worker';
import type { EmbeddedServer } from '../embedded/find.js';
import { messageOf } from '../protocol/errors.js';

const EVERY_MS = 24 * 60 * 60_000;
const LOOK_EVERY_MS = 60 * 60_000;

/** A file whose age tells a project's workers when one of them last began pruning. */
const STAMP = 'store-pruned';

/** Nobody operates an embedded server, so its workers prune its store, beside their work, until `signal` fires. */
export async function keepPruned(
  { client }: Worker,
  server: EmbeddedServer,
  store: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  const stamp = join(server.folder, STAMP);
  do {
    try {
      if (Date.now() - (statSync(stamp, { throwIfNoEntry: false })?.mtimeMs ?? 0) < EVERY_MS) continue;
      writeFileSync(stamp, `${new Date().toISOString()}\n`);
      const { connect } = await import('../client/connect.js');
      const { removed, failed } = await (await connect({ client, store })).pruneStore({ signal });
      Runtime.instance().logger.debug('Pruned the store', { ...removed, failed: failed.length });
    } catch (error) {
      if (!signal.aborted) Runtime.instance().logger.warn(`Cannot prune the store: ${messageOf(error)}`);
    }
  } while (await sleep(LOOK_EVERY_MS, true, { signal, ref: false }).catch(() => false));
}
