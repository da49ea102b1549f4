import { tsToDate } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import { GRPC, grpcCodeOf } from '../connection/failures.js';
import { MidcourseError } from '../protocol/errors.js';
import { choiceField, FLAG, refuse } from '../protocol/fields.js';
import { asKeyword, shortDigestOf } from '../protocol/ids.js';
import { hasLabels, LABELS, type Labels, labelKeywords, type ThreadMemo } from '../protocol/labels.js';
import { LABELS_ATTRIBUTE, LABELS_MEMO, OUTCOME_MEMO, SEARCH_ATTRIBUTES, WORKFLOW_TYPE } from '../protocol/names.js';
import { BOUND, checkOptions, FILLED_TEXT } from '../protocol/options.js';
import type { TurnStatus } from '../protocol/result.js';
import { HELD_STATES, STATE_FILTERS } from '../protocol/workflow.js';
import { decode } from './history/pages.js';
import { rpc } from './rpc.js';
import { findExecution, type Session } from './session.js';

export interface ListOptions {
  open?: boolean;
  /** `agent` and `state` need midcourse's search attributes in the namespace, except for the state `stuck`. */
  agent?: string;
  /** Only `failed` and `attention` match closed threads too. */
  state?: (typeof STATE_FILTERS)[number];
  /** Only threads that have all of these, exactly. */
  labels?: Labels;
  limit?: number;
  /** The `next` of the page before. */
  after?: string;
}

export interface ThreadSummary {
  id: string;
  open: boolean;
  /**
   * For a closed thread, how its workflow ended, or `failed` if its turn ended without an answer. For an open thread,
   * its state, or `open` without search attributes. It is `stuck` once its workflow task has failed five times in a
   * row.
   */
  state: string;
  agent?: string;
  labels?: Labels;
  /** How its latest finished turn ended. */
  outcome?: TurnStatus;
  /** The cost of the whole thread with its children, as of the end of that turn. */
  costUsd?: number;
  taskQueue: string;
  /** When its latest execution started, or closed. */
  updatedAt: string;
}

export interface ThreadPage {
  threads: ThreadSummary[];
  /** Give this as `after` for the next page, which may be empty. The last page has none. */
  next?: string;
}

type Listed = temporal.api.workflow.v1.IWorkflowExecutionInfo;

const RULES = {
  open: FLAG,
  agent: FILLED_TEXT,
  state: choiceField(...STATE_FILTERS),
  labels: LABELS,
  limit: BOUND,
  after: FILLED_TEXT,
};

/** The server sets this attribute itself. */
const PROBLEMS = 'TemporalReportedProblems';
const IS_STUCK = `${PROBLEMS} IN ("category=WorkflowTaskFailed", "category=WorkflowTaskTimedOut")`;

const IS_THREAD = `WorkflowType = "${WORKFLOW_TYPE}" AND ExecutionStatus != "ContinuedAsNew"`;
const IS_OPEN = 'ExecutionStatus = "Running"';

/** Temporal's SQL visibility store cannot find an id that contains one of these characters. */
export const UNFINDABLE = /['"\\\p{Cc}]/u;

/** As many ids as one query can name. */
const PAGE_SIZE = 100;
const OPEN_PAGE_SIZE = 1000;

export async function listThreads(session: Session, options: ListOptions): Promise<ThreadSummary[]> {
  return (await listPage(session, options, Infinity)).threads;
}

export async function listPage(session: Session, options: ListOptions, defaultLimit = PAGE_SIZE): Promise<ThreadPage> {
  checkOptions(options, RULES);
  const { open, agent, state, labels = {}, limit = defaultLimit } = options;
  const conditions = [
    IS_THREAD,
    open === false ? 'ExecutionStatus != "Running"' : open && IS_OPEN,
    agent && `${SEARCH_ATTRIBUTES.agent} = ${literal(asKeyword(agent))}`,
    state && conditionFor(state),
  ].filter(Boolean);
  const read = async (...narrowing: string[]): Promise<ThreadPage> => {
    const query = [...conditions, ...narrowing].join(' AND ');
    const reading = { ...options, limit: Math.ceil(limit) };
    const { movedSince, ...page } = await readPage(session, query, reading);
    if (!movedSince || limit !== Infinity || options.after) return page;
    const moved = await readPage(session, `${query} AND StartTime >= "${movedSince.toISOString()}"`, reading);
    return { threads: withMissed(page.threads, moved.threads) };
  };
  // Labels are matched against the memo. The attribute only narrows the search, and a namespace or a thread may lack
  // it.
  const indexed = labelKeywords(labels).map((keyword) => `${LABELS_ATTRIBUTE} = "${keyword}"`);
  try {
    if (indexed.length === 0) return await read();
    return await read(`((${indexed.join(' AND ')}) OR ${LABELS_ATTRIBUTE} IS NULL)`).catch((error: unknown) => {
      if (grpcCodeOf(error) !== GRPC.invalidArgument) throw error;
      return read();
    });
  } catch (error) {
    if (grpcCodeOf(error) !== GRPC.invalidArgument || !(agent || state)) throw error;
    const names = Object.values(SEARCH_ATTRIBUTES).join(' and ');
    throw new MidcourseError(
      'invalid-config',
      state === 'stuck' && !agent
        ? `Listing stuck threads needs a server that sets the search attribute ${PROBLEMS}.`
        : `Listing by agent or state needs the keyword search attributes ${names} in the namespace.${state === 'attention' ? ` \`attention\` also needs a server that sets ${PROBLEMS}.` : ''}`,
    );
  }
}

function conditionFor(state: NonNullable<ListOptions['state']>): string {
  if (state === 'attention') return `(${[...HELD_STATES, 'stuck' as const].map(conditionFor).join(' OR ')})`;
  const isInState = state === 'stuck' ? IS_STUCK : `${SEARCH_ATTRIBUTES.state} = ${literal(state)}`;
  // A terminated thread keeps the state that it had.
  return state === 'failed' ? isInState : `(${IS_OPEN} AND ${isInState})`;
}

/** Adds the threads that paging missed, in the usual order: open threads first, then the newest. */
function withMissed(threads: ThreadSummary[], moved: ThreadSummary[]): ThreadSummary[] {
  const known = new Set(threads.map(({ id }) => id));
  return [...moved.filter(({ id }) => !known.has(id)), ...threads].sort((a, b) => Number(b.open) - Number(a.open));
}

/**
 * Reads one page of ours from the server's pages. A thread that gets a new execution meanwhile moves to the front,
 * where later pages miss it. Any such execution started at or after `movedSince`.
 */
async function readPage(
  session: Session,
  query: string,
  { open, labels, limit, after }: ListOptions & { limit: number },
): Promise<ThreadPage & { movedSince?: Date }> {
  const threads = new Map<string, ThreadSummary>();
  const most = open ? OPEN_PAGE_SIZE : PAGE_SIZE;
  let token = after === undefined ? undefined : tokenIn(after);
  let shorter: number | undefined;
  let movedSince: Date | undefined;
  do {
    const room = limit - threads.size;
    const page = await fetchPage(session, query, shorter ?? (labels ? most : Math.min(room, most)), token);
    const rows = await Promise.all(page.rows.map((listed, index) => rowOf(session, listed, index, labels)));
    const matching = rows.filter(({ thread }) => hasLabels(thread.labels, labels ?? {}) && !threads.has(thread.id));
    const superseded = await supersededAmong(session, matching);
    const fresh = matching.filter((row) => !superseded.includes(row));
    // The server's token marks the end of its page, so a page with too many rows is fetched again at a smaller size.
    shorter = fresh[room]?.index;
    if (shorter) continue;
    for (const { thread } of fresh) threads.set(thread.id, thread);
    token = page.token;
    if (token) movedSince ??= tsToDate(page.rows[0]?.startTime ?? {});
  } while (shorter || (token && threads.size < limit));
  return { threads: [...threads.values()], next: token && cursorOf(token), movedSince };
}

interface Row {
  thread: ThreadSummary;
  runId: string | null | undefined;
  /** The row's index in the server's page. */
  index: number;
}

async function rowOf(session: Session, listed: Listed, index: number, filter: Labels | undefined): Promise<Row> {
  const threadId = idOf(listed);
  const field = async <Name extends keyof ThreadMemo>(name: Name): Promise<ThreadMemo[Name]> => {
    const payload = listed.memo?.fields?.[name];
    return payload && decode<ThreadMemo[Name]>({ ...session, threadId }, [payload]);
  };
  // A client without the codec can still list, though not by label.
  const labels = await field(LABELS_MEMO).catch((cause: unknown) => {
    if (!filter) return undefined;
    const message = `The labels of a thread cannot be decoded. To list by label, this client needs the workers' data converter.`;
    throw new MidcourseError('invalid-config', message, { cause });
  });
  const outcome = await field(OUTCOME_MEMO).catch(() => undefined);
  const thread = { ...summaryOf(listed), labels, outcome: outcome?.status, costUsd: outcome?.costUsd };
  return { thread, runId: listed.execution?.runId, index };
}

/** The rows of closed executions whose thread has since been resumed. */
async function supersededAmong(session: Session, rows: Row[]): Promise<Row[]> {
  const closed = rows.filter(({ thread }) => !thread.open);
  const ids = [...new Set(closed.map(({ thread }) => thread.id))];
  const findable = ids.filter((id) => !UNFINDABLE.test(id));
  const latest = new Map<string, Row['runId']>();
  const query = `${IS_THREAD} AND WorkflowId IN (${findable.map(literal).join(', ')})`;
  for (let token: Uint8Array | undefined, hasMore = findable.length > 0; hasMore; hasMore = Boolean(token)) {
    const page = await fetchPage(session, query, OPEN_PAGE_SIZE, token);
    for (const listed of page.rows) if (!latest.has(idOf(listed))) latest.set(idOf(listed), listed.execution?.runId);
    token = page.token;
  }
  for (const threadId of ids.filter((id) => UNFINDABLE.test(id)))
    latest.set(threadId, (await findExecution({ ...session, threadId }))?.runId);
  return closed.filter(({ thread, runId }) => (latest.get(thread.id) ?? runId) !== runId);
}

/** Bypasses the SDK's listing, which decodes whole memos, and cannot go on after a page that was throttled. */
async function fetchPage(
  session: Session,
  query: string,
  pageSize: number,
  nextPageToken: Uint8Array | undefined,
): Promise<{ rows: Listed[]; token?: Uint8Array }> {
  const { workflowService, options } = session.client;
  const request = { namespace: options.namespace, query, pageSize, nextPageToken };
  const page = await rpc(session, () => workflowService.listWorkflowExecutions(request));
  return { rows: page.executions, token: page.nextPageToken?.length ? page.nextPageToken : undefined };
}

/** Encodes a page token with a checksum, since the server reports a damaged token as its own fault. */
function cursorOf(token: Uint8Array): string {
  const text = Buffer.from(token).toString('base64url');
  return `${text}.${shortDigestOf(text)}`;
}

function tokenIn(cursor: string): Uint8Array {
  const token = Buffer.from(cursor.split('.')[0] ?? '', 'base64url');
  return cursorOf(token) === cursor ? token : refuse('Invalid options: after must be the `next` of a page.');
}

function idOf({ execution }: Listed): string {
  return execution?.workflowId ?? '';
}

/** Status names, indexed by Temporal's number for each. */
const STATUSES = [
  'unspecified',
  'running',
  'completed',
  'failed',
  'cancelled',
  'terminated',
  'continued_as_new',
  'timed_out',
  'paused',
];

function summaryOf(listed: Listed): ThreadSummary {
  const keyword = (name: string): string | undefined => {
    const data = listed.searchAttributes?.indexedFields?.[name]?.data;
    return (data?.length && [JSON.parse(new TextDecoder().decode(data))].flat()[0]) || undefined;
  };
  const status = STATUSES[listed.status ?? 0] ?? 'unknown';
  const open = status === 'running';
  const state = keyword(SEARCH_ATTRIBUTES.state);
  // A job that reaches a limit still returns a result, so Temporal calls it completed.
  const end = status === 'completed' && state === 'failed' ? state : status;
  return {
    id: idOf(listed),
    open,
    state: open ? (keyword(PROBLEMS) ? 'stuck' : (state ?? 'open')) : end,
    agent: keyword(SEARCH_ATTRIBUTES.agent),
    taskQueue: listed.taskQueue ?? '',
    updatedAt: tsToDate(listed.closeTime ?? listed.startTime ?? {}).toISOString(),
  };
}

export function literal(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&')}"`;
}
