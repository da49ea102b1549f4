import type { Carried } from '../../core/carry.js';
import type { Conversation } from '../../core/state.js';
import type { DurableEvent } from '../../protocol/events.js';
import type { Continuation, TurnInput } from '../../protocol/workflow.js';
import type { ThreadSession } from '../session.js';
import { type Cursor, isBefore, parseCursor, startOf } from './cursor.js';
import { eventsOfHistory } from './facts.js';
import { type Decoding, decode, decodeAll, type HistoryEvent, HistoryPages, type ReadOptions } from './pages.js';

/** How one of a thread's executions began. */
export interface Origin {
  previousRunId: string | undefined;
  input: TurnInput & Partial<Continuation>;
}

export async function originOf(session: Decoding, first: HistoryEvent): Promise<Origin> {
  const started = first.workflowExecutionStartedEventAttributes;
  const input: Origin['input'] = (await decode<Origin['input']>(session, started?.input?.payloads)) ?? {};
  const previousRunId = input.version ? input.resumes || started?.continuedExecutionRunId || undefined : undefined;
  return { previousRunId, input };
}

/** The conversation with which an execution began. With a store, that holds only a tail of the transcript. */
export async function carriedInto(session: Decoding, first: HistoryEvent): Promise<Conversation> {
  // Loaded on use, since most callers only send.
  const [{ unpackConversation }, { startingState }] = await Promise.all([
    import('../../core/carry.js'),
    import('../../core/lifecycle.js'),
  ]);
  const [input, ...carried] = await decodeAll(session, first.workflowExecutionStartedEventAttributes?.input?.payloads);
  const start = (input ?? {}) as Origin['input'];
  if (start.version) return unpackConversation(carried as Carried).conversation;
  try {
    return startingState(start);
  } catch {
    // The workflow has refused that input too.
    return startingState({});
  }
}

/** Answers several questions about one execution from a single download. Ask them one at a time. */
export class ExecutionReader {
  readonly runId: string;
  readonly #session: ThreadSession;
  readonly #pages: HistoryPages;
  /** For a followed execution, which has no last page: how many history events count as its past. */
  readonly #pastLength: number | undefined;
  #held: HistoryEvent[] = [];
  #past: HistoryEvent[] = [];
  #isStreaming = false;
  #fetched = 0;
  #first: HistoryEvent | undefined;
  #origin: Promise<Origin> | undefined;
  #decoded: Promise<DurableEvent[]> | undefined;

  constructor(session: ThreadSession, runId: string, options: ReadOptions, historyLength = 0) {
    this.runId = runId;
    this.#session = session;
    this.#pages = new HistoryPages(session, runId, options);
    this.#pastLength = options.follow ? historyLength : undefined;
  }

  /** Fetches the first page, which may be as short as the start alone. */
  async open(extent: 'start' | 'page'): Promise<void> {
    if (this.#fetched === 0) await this.#fetch(extent === 'start' ? 1 : undefined);
  }

  origin(): Promise<Origin> {
    this.#origin ??= this.firstEvent().then((first) => originOf(this.#session, first));
    return this.#origin;
  }

  async firstEvent(): Promise<HistoryEvent> {
    await this.open('start');
    return this.#first ?? new ExecutionReader(this.#session, this.runId, {}).firstEvent();
  }

  /** Frees the first event. Its carried state can be 2 MB, too much to keep for every execution of a long walk. */
  forgetFirstEvent(): void {
    this.#held = this.#held.filter((event) => event !== this.#first);
    this.#first = undefined;
  }

  readAhead(): void {
    this.#pages.readAhead();
  }

  /**
   * The history events recorded before `stream` began. For a followed execution, waits until there are `length` of
   * them.
   */
  async history(length = this.#pastLength ?? Infinity): Promise<HistoryEvent[]> {
    if (this.#isStreaming) return this.#past;
    while (this.#fetched < length && (await this.#fetch()));
    this.#past = this.#held;
    return this.#past;
  }

  /** The events so far. */
  async events(after = startOf(this.runId)): Promise<DurableEvent[]> {
    if (this.#pastLength !== undefined) return all(eventsOfHistory(this.#session, await this.history(), after));
    this.#decoded ??= all(this.stream(startOf(this.runId)));
    const events = await this.#decoded;
    return after.eventId === 0 ? events : events.filter(({ cursor }) => isBefore(after, parseCursor(cursor)));
  }

  /** Streams the events to the end, without keeping them. */
  stream(after: Cursor, onClose?: (event: HistoryEvent) => Promise<void>): AsyncGenerator<DurableEvent> {
    return eventsOfHistory(this.#session, this.#drain(), after, onClose);
  }

  async *#drain(): AsyncGenerator<HistoryEvent> {
    this.#isStreaming = true;
    do {
      const held = this.#held;
      this.#held = [];
      yield* held;
    } while (await this.#fetch());
  }

  async #fetch(size?: number): Promise<boolean> {
    const page = await this.#pages.next(size);
    if (!page) return false;
    if (this.#fetched === 0) this.#first = page[0];
    this.#fetched += page.length;
    this.#held = this.#held.concat(page);
    return true;
  }
}

async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const list: Item[] = [];
  for await (const item of items) list.push(item);
  return list;
}
