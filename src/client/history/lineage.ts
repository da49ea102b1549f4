import { GRPC, grpcCodeOf } from '../../connection/failures.js';
import { isMidcourseError, MidcourseError } from '../../protocol/errors.js';
import type { DurableEvent } from '../../protocol/events.js';
import { WORKFLOW_TYPE } from '../../protocol/names.js';
import { rpc } from '../rpc.js';
import { currentExecution, type ExecutionInfo, type Session, type ThreadSession } from '../session.js';
import type { Cursor } from './cursor.js';
import { ExecutionReader } from './execution-reader.js';
import { type HistoryEvent, historyOf, type ReadOptions } from './pages.js';

/** A thread's executions as they stood at one moment, through rollovers and resumes. One read shares one of these. */
export class Lineage {
  readonly session: ThreadSession;
  readonly current: ExecutionInfo;
  readonly newest: ExecutionReader;
  readonly #signal: AbortSignal | undefined;
  readonly #readers = new Map<string, ExecutionReader>();
  readonly #successors = new Map<string, ExecutionReader>();

  static async of(session: ThreadSession, options: ReadOptions = {}): Promise<Lineage> {
    return new Lineage(session, await currentExecution(session, options.signal), options);
  }

  constructor(session: ThreadSession, current: ExecutionInfo, options: ReadOptions) {
    this.session = session;
    this.current = current;
    this.newest = new ExecutionReader(session, current.runId, options, current.historyLength);
    this.#signal = options.signal;
    this.#readers.set(current.runId, this.newest);
  }

  /**
   * Walks the executions newest first, the only direction that is sure to follow the surviving branch after a reset.
   * Throws `history-expired` where retention has removed the rest. `extent` is how much of each execution to fetch.
   */
  async *back(extent: 'start' | 'page', first: string = this.newest.runId): AsyncGenerator<ExecutionReader> {
    let later: ExecutionReader | undefined;
    for (let runId: string | undefined = first; runId; runId = (await later.origin()).previousRunId) {
      const reader: ExecutionReader =
        this.#readers.get(runId) ?? new ExecutionReader(this.session, runId, { signal: this.#signal });
      this.#readers.set(runId, reader);
      await reader.open(reader === this.newest ? 'page' : extent);
      if (later) this.#successors.set(runId, later);
      later?.forgetFirstEvent();
      yield reader;
      later = reader;
    }
  }

  /**
   * The executions, oldest first: all of them, those that retention has left, or the newest and that many before it.
   */
  async from(from: 'start' | 'oldest' | number): Promise<ExecutionReader[]> {
    const executions: ExecutionReader[] = [];
    try {
      for await (const execution of this.back('start')) {
        if (executions.push(execution) > (typeof from === 'number' ? from : Infinity)) break;
      }
    } catch (error) {
      if (from === 'start' || executions.length === 0 || !isMidcourseError(error, 'history-expired')) throw error;
    }
    return executions.reverse();
  }

  /** The executions from `runId` to the newest. */
  async since(runId: string): Promise<ExecutionReader[]> {
    const executions: ExecutionReader[] = [];
    for await (const execution of this.back('start')) {
      executions.push(execution);
      if (execution.runId === runId) return executions.reverse();
    }
    throw this.#notInPast();
  }

  /** Like `since`, but without `runId` itself. */
  async after(runId: string): Promise<ExecutionReader[]> {
    const executions: ExecutionReader[] = [];
    if (runId === this.newest.runId) return executions;
    for await (const execution of this.back('start')) {
      executions.push(execution);
      if ((await execution.origin()).previousRunId === runId) return executions.reverse();
    }
    throw this.#notInPast();
  }

  /** The events so far after a cursor. Reuses the executions that an earlier walk has fetched. */
  async *eventsAfter(cursor: Cursor): AsyncGenerator<DurableEvent> {
    let execution = this.#readers.get(cursor.runId) ?? ((await this.since(cursor.runId))[0] as ExecutionReader);
    yield* await execution.events(cursor);
    while (execution !== this.newest) {
      execution = this.#successors.get(execution.runId) ?? ((await this.after(execution.runId))[0] as ExecutionReader);
      yield* await execution.events();
    }
  }

  /** Searches backwards, so the cost depends on the age of the event rather than the length of the thread. */
  async findLast(matches: (event: DurableEvent) => boolean, first?: string): Promise<DurableEvent | undefined> {
    for await (const execution of this.back('page', first)) {
      const found = (await execution.events()).findLast(matches);
      if (found) return found;
    }
    return undefined;
  }

  #notInPast(): MidcourseError {
    const message = `That point is not in the past of the thread ${JSON.stringify(this.session.threadId)}, as happens after a reset. Read it again from the start.`;
    return new MidcourseError('thread-reset', message);
  }
}

/** All that Temporal has recorded of one execution, with its payloads as they are stored. */
export interface History {
  threadId: string;
  runId: string;
  events: HistoryEvent[];
}

/** Oldest first, and only those that retention has left. */
export async function* historiesOfThread(session: ThreadSession): AsyncGenerator<History> {
  const executions = await (await Lineage.of(session)).from('oldest');
  // The walk has dropped each execution's first event, so fetch the histories again.
  for (const { runId } of executions) yield await fetchHistory(session, runId);
}

export async function* historiesMatching(session: Session, visibilityQuery: string): AsyncGenerator<History> {
  for await (const { threadId, runId } of executionsMatching(session, visibilityQuery))
    yield await fetchHistory({ ...session, threadId }, runId);
}

/** The executions of threads that match a visibility query. */
export async function* executionsMatching(
  session: Session,
  visibilityQuery: string,
): AsyncGenerator<Omit<History, 'events'>> {
  const { workflowService, options } = session.client;
  const query = [`WorkflowType = "${WORKFLOW_TYPE}"`, visibilityQuery.trim() && `(${visibilityQuery})`];
  const request = { namespace: options.namespace, query: query.filter(Boolean).join(' AND ') };
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await rpc(session, () => workflowService.listWorkflowExecutions({ ...request, nextPageToken })).catch(
      (error: { details?: string }) => {
        if (grpcCodeOf(error) !== GRPC.invalidArgument) throw error;
        throw new MidcourseError('invalid-input', `The server refuses that query: ${error.details}`);
      },
    );
    for (const { type, execution } of page.executions) {
      // Check the type again: the caller's query can escape its parentheses.
      if (type?.name !== WORKFLOW_TYPE) continue;
      yield { threadId: execution?.workflowId ?? '', runId: execution?.runId ?? '' };
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}

async function fetchHistory(session: ThreadSession, runId: string): Promise<History> {
  const events: HistoryEvent[] = [];
  for await (const event of historyOf(session, runId)) events.push(event);
  return { threadId: session.threadId, runId, events };
}
