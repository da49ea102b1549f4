import { inflateRawSync } from 'node:zlib';
import { optionalTsToMs } from '@temporalio/common';
import { isMidcourseError, MidcourseError, messageOf } from '../protocol/errors.js';
import { isObject } from '../protocol/json.js';
import { FORMAT_VERSION, WORKFLOW_TYPE } from '../protocol/names.js';
import { sumOf } from '../protocol/text.js';
import type { Item } from '../store/backend.js';
import { wholeResultRef } from '../store/results.js';
import type { Holdings, Store } from '../store/store.js';
import { assertSameServer } from './embedded.js';
import { originOf } from './history/execution-reader.js';
import { decodeAll, type HistoryEvent, historyOf } from './history/pages.js';
import { UNFINDABLE } from './list.js';
import { rpc } from './rpc.js';
import { type Abortable, findExecution, type Session, type ThreadSession } from './session.js';

export interface PruneOptions extends Abortable {
  /** Only counts what would be removed. */
  dryRun?: boolean;
  /** Called after each thread, with the totals so far. */
  onProgress?(progress: PruneResult & { total: number }): void;
}

export interface PruneResult {
  /** How many threads' content was looked at. */
  threads: number;
  /** In a dry run, what would be removed. */
  removed: { items: number; bytes: number };
  /** Threads that another cluster has written to, or whose owner is not on record. They are left alone. */
  foreign: number;
  /** Threads that could not be judged or pruned, such as for want of their codec. */
  failed: { threadId: string | undefined; reason: string }[];
}

/**
 * Content younger than this is kept: files are stored before their thread starts, and the store's clock may differ from
 * the server's.
 */
const GRACE_MS = 24 * 60 * 60_000;

export async function pruneStore(session: Session, { dryRun, onProgress, signal }: PruneOptions): Promise<PruneResult> {
  const { store } = session;
  if (!store) throw new MidcourseError('invalid-config', 'There is no store to prune. Set MIDCOURSE_STORE.');
  await assertSameServer(session);
  await rpc(session, () => store.namespaceId(), signal);
  const folders = await store.folders();
  // Start at a random folder, so that runs which are cut short do not all cover the same threads.
  folders.push(...folders.splice(0, Math.floor(Math.random() * folders.length)));
  let result: PruneResult = { threads: 0, removed: { items: 0, bytes: 0 }, foreign: 0, failed: [] };
  for (const folder of folders) {
    signal?.throwIfAborted();
    result = { ...result, threads: result.threads + 1 };
    let threadId: string | undefined;
    try {
      const holdings = await store.holdingsIn(folder);
      threadId = holdings.threadId;
      if (threadId !== undefined) {
        const unused = await unusedOf({ ...session, threadId }, store, holdings, signal);
        // Check again: if another server has taken the port meanwhile, all content would look unused.
        await assertSameServer(session);
        if (!dryRun) await store.remove(folder, unused);
        const { items, bytes } = result.removed;
        result.removed = { items: items + unused.length, bytes: bytes + sumOf(unused, (item) => item.bytes) };
      } else if (holdings.owners.length + holdings.content.length > 0) result.foreign++;
    } catch (error) {
      if (signal?.aborted || isMidcourseError(error, 'server-unreachable')) throw error;
      result.failed.push({ threadId, reason: messageOf(error) });
    }
    onProgress?.({ ...result, total: folders.length });
  }
  return result;
}

/**
 * The items that a thread can no longer reach. An execution can reach what was written since it began, and what its
 * input or signals refer to. So an item is unused if it is older than every remaining execution and none mentions it.
 * Throws when in doubt.
 */
async function unusedOf(
  session: ThreadSession,
  store: Store,
  { content, owners, temporary }: Holdings,
  signal: AbortSignal | undefined,
): Promise<Item[]> {
  const now = Date.now();
  const isStale = (item: Item): boolean => item.writtenAt < now - GRACE_MS;
  const leftovers = temporary.filter(isStale);
  let unused = content.filter(isStale);
  if (unused.length === 0 && !owners.every(isStale)) return leftovers;

  const unreadRefs = new Set(content.map(({ name }) => name));
  /**
   * Keeps the items that this JSON mentions. It matches words, so as not to depend on the shape of the workflow's
   * state.
   */
  const keepMentioned = async (json: string): Promise<void> => {
    const words = new Set(json.replace(/\\(u.{4}|.)/g, ' ').match(/[a-z\d]+/g));
    unused = unused.filter(({ name }) => isUnmentioned(name, words));
    for (const ref of segmentsIn(json)) {
      if (unused.length === 0 || !unreadRefs.delete(ref)) continue;
      await keepMentioned(JSON.stringify(await store.of(session.threadId).getJson(ref)));
    }
  };

  let isGone = true;
  for await (const event of inputsOf(session, signal)) {
    isGone = false;
    const { workflowExecutionStartedEventAttributes: started, workflowExecutionSignaledEventAttributes: signaled } =
      event;
    const startedAt = optionalTsToMs(event.eventTime) ?? 0;
    if (started) unused = unused.filter(({ writtenAt }) => writtenAt < startedAt - GRACE_MS);
    if (unused.length === 0) break;
    for (const value of await decodeAll(session, (started ?? signaled)?.input?.payloads)) {
      await keepMentioned(jsonOf(value));
    }
    if (unused.length === 0) break;
  }
  if (!isGone) return [...leftovers, ...unused];
  // The owner record goes last, so that a later run can finish a run that was cut short.
  return [...content, ...owners, ...temporary].every(isStale) ? [...leftovers, ...content, ...owners] : leftovers;
}

/**
 * Whether no word refers to this item. A whole result is matched by its call id, which may survive only in a summary or
 * in notes.
 */
function isUnmentioned(ref: string, words: Set<string>): boolean {
  const prefix = wholeResultRef('');
  const word = ref.startsWith(prefix) ? ref.slice(prefix.length).replace(/\.\d+$/, '') : ref;
  // A reference that is not a single word cannot be matched, so it is kept.
  return /^[a-z\d]+$/.test(word) && !words.has(word);
}

function segmentsIn(json: string): string[] {
  const refs: string[] = [];
  JSON.parse(json, (_, value: unknown) => {
    if (isObject(value) && typeof value.ref === 'string' && 'end' in value) refs.push(value.ref);
    return value;
  });
  return refs;
}

/** Carried state may be deflated. */
function jsonOf(value: unknown): string {
  return ArrayBuffer.isView(value) ? inflateRawSync(value as Uint8Array).toString() : JSON.stringify(value ?? null);
}

/**
 * The start and signal events of every remaining execution, roughly oldest first. Visibility also knows the branches
 * that resets left behind, to which an operator can still return. It may lag, so the current chain is walked too.
 */
async function* inputsOf(session: ThreadSession, signal: AbortSignal | undefined): AsyncGenerator<HistoryEvent> {
  const listed = await rpc(session, () => listedRunIds(session), signal);
  const current = (await rpc(session, () => findExecution(session), signal))?.runId;
  const runIds = new Set(current ? [...listed, current] : listed);
  for (const runId of runIds) {
    try {
      for await (const event of historyOf(session, runId, { signal })) {
        if (event.workflowExecutionSignaledEventAttributes) yield event;
        if (!event.workflowExecutionStartedEventAttributes) continue;
        yield event;
        const { previousRunId, input } = await originOf(session, event);
        if ((input.version ?? 0) > FORMAT_VERSION) throw new Error('Its state needs a later release of midcourse.');
        if (previousRunId) runIds.add(previousRunId);
      }
    } catch (error) {
      if (runId === current || !isMidcourseError(error, 'history-expired')) throw error;
    }
  }
}

async function listedRunIds({ client, threadId }: ThreadSession): Promise<string[]> {
  // The visibility store cannot match some characters, so search by the prefix before the first of them.
  const [start] = threadId.split(UNFINDABLE);
  const id = start && `WorkflowId ${start === threadId ? '=' : 'STARTS_WITH'} "${start}"`;
  const query = [`WorkflowType = "${WORKFLOW_TYPE}"`, id].filter(Boolean).join(' AND ');
  const request = { namespace: client.options.namespace, query, nextPageToken: undefined as Uint8Array | undefined };
  const found: { runId: string; startedAt: number }[] = [];
  do {
    // The SDK's own listing decodes memos, and another thread's may need another codec.
    const { executions, nextPageToken } = await rpc({ client }, () =>
      client.workflowService.listWorkflowExecutions(request),
    );
    for (const { execution, startTime } of executions) {
      if (execution?.workflowId !== threadId) continue;
      found.push({ runId: execution.runId ?? '', startedAt: optionalTsToMs(startTime) ?? 0 });
    }
    request.nextPageToken = nextPageToken;
  } while (request.nextPageToken?.length);
  return found.sort((a, b) => a.startedAt - b.startedAt).map(({ runId }) => runId);
}
