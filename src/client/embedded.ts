import { isRunQueue, LEDGERS_KEY, Ledger, type Sending } from '../embedded/ledger.js';
import { MidcourseError } from '../protocol/errors.js';
import { eventually } from '../system/eventually.js';
import { rpc } from './rpc.js';
import type { Session, ThreadSession } from './session.js';

/** How long a send waits for an embedded server that may be restarting. */
const RESTART_MS = 5000;

/** Throws if the embedded server has stopped, since another project's server may now answer at its address. */
export async function assertSameServer({ isSameServer }: Session): Promise<void> {
  if (!isSameServer || (await eventually(isSameServer, RESTART_MS))) return;
  const problem = "This project's embedded server no longer runs where this client found it.";
  throw new MidcourseError(
    'server-unreachable',
    `${problem} Start it with \`midcourse server start\`, and connect again.`,
  );
}

/**
 * Notes in a run's ledger that what is about to be sent comes from the run's own user. Other users cannot access that
 * file.
 */
export async function vouchFor(session: ThreadSession, sending: Sending): Promise<void> {
  const { client, taskQueue, threadId } = session;
  if (!isRunQueue(taskQueue)) return;
  const { namespace } = client.options;
  // A server that refuses this is not the embedded one.
  const described = await rpc(session, () => client.workflowService.describeNamespace({ namespace })).catch(() => {});
  const folder = described?.namespaceInfo?.data?.[LEDGERS_KEY];
  const ledger = folder ? new Ledger(folder, taskQueue) : undefined;
  if (ledger?.exists()) ledger.addSending(threadId, sending);
}
