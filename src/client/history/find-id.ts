import type { DurableEvent } from '../../protocol/events.js';
import { isSignalName, nameIn, operationOf } from '../../protocol/operations.js';
import type { IdQuery, Sighting, TurnInput } from '../../protocol/workflow.js';
import { rpc } from '../rpc.js';
import type { ThreadSession } from '../session.js';
import type { Cursor } from './cursor.js';
import type { Lineage } from './lineage.js';
import { decode, type HistoryEvent } from './pages.js';

// Finds a message or a control by its id, without reading the whole thread.

/** Most lookups are for a recent id, so this many executions are searched before a worker is queried. */
const RECENT_EXECUTIONS = 3;

/** The search needs no worker, so it does not wait long for one. */
const QUERY_PATIENCE_MS = 2000;

/** The event types that a later event about the same message may follow. */
const UNSETTLED = /\.(queued|kept|prompted|undelivered|rejected)$/;

/** The last event that `matches`, which has to be about this id. */
export async function findEarlier(
  lineage: Lineage,
  id: IdQuery,
  matches: (event: DurableEvent) => boolean,
): Promise<DurableEvent | undefined> {
  let searched = 0;
  for await (const execution of lineage.back('page')) {
    const found = (await execution.events()).findLast(matches);
    if (found) return found;
    if (++searched !== RECENT_EXECUTIONS || !(await execution.origin()).previousRunId) continue;
    const { isUnknown, by } = await sightingOf(lineage, id);
    if (isUnknown) return undefined;
    const old = by && (await lineage.findLast(matches, by));
    if (old && !UNSETTLED.test(old.type)) return old;
  }
  return undefined;
}

/** Any failure only makes the search longer. A worker of release 0.1.0 does not know this query. */
function sightingOf({ session, newest }: Lineage, id: IdQuery): Promise<Sighting> {
  const handle = session.client.workflow.getHandle(session.threadId, newest.runId);
  const ask = (): Promise<Sighting> => handle.query<Sighting, [IdQuery]>('sighting', id);
  return rpc(session, ask, AbortSignal.timeout(QUERY_PATIENCE_MS)).catch(() => ({}));
}

const TASK_STARTED = 2;

/**
 * The latest signal with this id in the current execution. No event mentions the id until a worker has seen the signal.
 */
export async function findSignal(
  { session, newest, current }: Lineage,
  kind: 'message' | 'control',
  id: string,
): Promise<Cursor | undefined> {
  const search = async (length: number): Promise<Cursor | undefined> => {
    for (const event of (await newest.history(length)).toReversed()) {
      // Anyone can send a payload that does not decode.
      const sent = await idIn(session, kind, event).catch(() => undefined);
      if (sent === id) return { runId: newest.runId, eventId: Number(event.eventId), index: 0 };
    }
    return undefined;
  };
  const found = await search(current.historyLength);
  // The server keeps a signal out of history until the workflow task that is under way has ended.
  return found || current.raw.pendingWorkflowTask?.state !== TASK_STARTED ? found : search(current.historyLength + 1);
}

async function idIn(session: ThreadSession, kind: 'message' | 'control', event: HistoryEvent): Promise<unknown> {
  const started = event.workflowExecutionStartedEventAttributes;
  if (started && kind === 'message')
    return nameIn((await decode<TurnInput>(session, started.input?.payloads)).prompt, 'id');
  const { signalName, input } = event.workflowExecutionSignaledEventAttributes ?? {};
  if (!signalName || !isSignalName(signalName)) return undefined;
  const { control } = operationOf(signalName);
  if (Boolean(control) !== (kind === 'control')) return undefined;
  return nameIn(await decode(session, input?.payloads), control?.idField ?? 'id');
}
