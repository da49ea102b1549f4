import { setTimeout as sleep } from 'node:timers/promises';
import { GRPC, grpcCodeOf } from '../connection/failures.js';
import { isMidcourseError } from '../protocol/errors.js';
import { NOTIFIER, WORKFLOW_TYPE } from '../protocol/names.js';
import { needStore } from '../store/store.js';
import { assertSameServer } from './embedded.js';
import { carriedInto } from './history/execution-reader.js';
import { Lineage } from './history/lineage.js';
import { closeEventOf, historyOf } from './history/pages.js';
import { literal, UNFINDABLE } from './list.js';
import { rpc } from './rpc.js';
import { type ExecutionInfo, findExecution, isNamed, isOpen, type ThreadSession } from './session.js';

// Deletes in an order that can be repeated if it is cut short: whatever points to other data goes last. So children go
// before their parent, and older executions before newer ones.

/** How long running calls get to stop, so that none writes to the store afterwards. */
const STOP_MS = 5000;

/** Temporal deletes in the background: at once, or a minute or two later if the execution has only just closed. */
const GONE = { withinMs: 500, lookEveryMs: 50 };

export async function deleteThread(session: ThreadSession, signal: AbortSignal | undefined): Promise<void> {
  await assertSameServer(session);
  await erase(session, signal);
  for (const deadline = Date.now() + GONE.withinMs; Date.now() < deadline && (await findExecution(session)); ) {
    await sleep(GONE.lookEveryMs, undefined, { signal });
  }
}

async function erase(session: ThreadSession, signal: AbortSignal | undefined): Promise<void> {
  const current = await findExecution(session);
  if (current && !session.store && (await usesStore(session, current))) needStore(undefined, 'This client');
  if (current && isOpen(current)) await stopExecution(session, current, signal);

  const runIds = await runIdsOf(session, signal);
  const children = await childrenOf(session, runIds, signal);
  for (const [threadId, type] of children) {
    if (type === WORKFLOW_TYPE) await erase({ ...session, threadId }, signal);
    // A workflow tool's workflow is the user's own.
    else if (type === NOTIFIER.type) await deleteExecution({ ...session, threadId }, undefined, signal);
  }
  await session.store?.erase(session.threadId);
  for (const runId of runIds) await deleteExecution(session, runId, signal);
}

async function usesStore(session: ThreadSession, current: ExecutionInfo): Promise<boolean> {
  const { newest } = new Lineage(session, current, {});
  const { definition } = await carriedInto(session, await newest.firstEvent());
  const changes = (await newest.events()).flatMap((event) => (event.type === 'agent.changed' ? event.definition : []));
  return [definition, ...changes].some((each) => each?.store);
}

export async function stopExecution(
  session: ThreadSession,
  { runId, raw }: ExecutionInfo,
  signal: AbortSignal | undefined,
): Promise<void> {
  const handle = session.client.workflow.getHandle(session.threadId);
  const unlessClosed = (error: unknown): void => {
    if (!isNamed(error, 'WorkflowNotFoundError')) throw error;
  };
  // Cancel first, since a termination reaches a tool only with its next heartbeat.
  if (raw.pendingActivities?.some(({ lastStartedTime }) => lastStartedTime)) {
    await rpc(session, () => handle.cancel(), signal).catch(unlessClosed);
    await closeEventOf(session, runId, AbortSignal.timeout(STOP_MS)).catch(() => {});
  }
  await rpc(session, () => handle.terminate('The thread is being deleted.'), signal).catch(unlessClosed);
}

/**
 * The thread's run ids, with the current one last. The index adds those that a reset has left aside, though it may lack
 * the newest.
 */
async function runIdsOf(session: ThreadSession, signal: AbortSignal | undefined): Promise<string[]> {
  const indexed = await listed(session, 'WorkflowId', signal);
  const walked = await Lineage.of(session, { signal })
    .then((lineage) => lineage.from('oldest'))
    .catch((error: unknown) => {
      if (!isMidcourseError(error, 'thread-not-found') && !isMidcourseError(error, 'history-expired')) throw error;
      return [];
    });
  const chain = new Set(walked.map(({ runId }) => runId));
  const aside = indexed.filter(({ runId, type }) => type === WORKFLOW_TYPE && !chain.has(runId));
  return [...aside.map(({ runId }) => runId), ...chain];
}

/** Each child's workflow type, by its id. The index adds children whose start event retention has removed. */
async function childrenOf(
  session: ThreadSession,
  runIds: string[],
  signal: AbortSignal | undefined,
): Promise<Map<string, string>> {
  const children = new Map(
    (await listed(session, 'ParentWorkflowId', signal)).map(({ workflowId, type }) => [workflowId, type]),
  );
  for (const runId of runIds) {
    try {
      for await (const event of historyOf(session, runId, { signal })) {
        const { workflowId, workflowType } = event.startChildWorkflowExecutionInitiatedEventAttributes ?? {};
        if (workflowId) children.set(workflowId, workflowType?.name ?? '');
        // If the start failed, the id belongs to another workflow.
        children.delete(event.startChildWorkflowExecutionFailedEventAttributes?.workflowId ?? '');
      }
    } catch (error) {
      if (!isMidcourseError(error, 'history-expired')) throw error;
    }
  }
  return children;
}

async function listed(
  session: ThreadSession,
  attribute: 'WorkflowId' | 'ParentWorkflowId',
  signal: AbortSignal | undefined,
): Promise<{ workflowId: string; runId: string; type: string }[]> {
  const { client, threadId } = session;
  if (UNFINDABLE.test(threadId)) return [];
  const list = async (): ReturnType<typeof listed> => {
    const found = [];
    for await (const { workflowId, runId, type } of client.workflow.list({
      query: `${attribute} = ${literal(threadId)}`,
    }))
      found.push({ workflowId, runId, type });
    return found;
  };
  return rpc(session, list, signal);
}

/** Deletes one execution. Temporal terminates it first if it is running. */
export async function deleteExecution(
  session: ThreadSession,
  runId: string | undefined,
  signal: AbortSignal | undefined,
): Promise<void> {
  const { client, threadId: workflowId } = session;
  const request = { namespace: client.options.namespace, workflowExecution: { workflowId, runId } };
  await rpc(session, () => client.workflowService.deleteWorkflowExecution(request), signal).catch((error: unknown) => {
    if (grpcCodeOf(error) !== GRPC.notFound) throw error;
  });
}
