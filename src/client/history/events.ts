import type { DurableEvent, ThreadEvent } from '../../protocol/events.js';
import { descriptionOf, type HistorySource, type ThreadDescription, type ThreadSession } from '../session.js';
import { type Cursor, endOf, parseCursor, startOf } from './cursor.js';
import { ExecutionReader } from './execution-reader.js';
import { eventsOfHistory } from './facts.js';
import { Lineage } from './lineage.js';
import { type HistoryEvent, historyOf, type ReadOptions } from './pages.js';

export interface EventOptions extends ReadOptions {
  /** The cursor of the last event seen. */
  after?: string;
  /**
   * Where to begin without a cursor. `oldest` is what retention has left, `recent` is the current execution, and a number
   * goes that many executions further back: about as many turns.
   */
  from?: 'start' | 'oldest' | 'recent' | 'now' | number;
  /** Called once the place to begin has been found, which may be long before there is an event. */
  onStart?(thread: ThreadDescription): void;
}

/** How many executions are fetched side by side. */
const READ_AHEAD = 8;

export async function* durableEvents(session: ThreadSession, options: EventOptions): AsyncGenerator<DurableEvent> {
  const { after, from = 'start', follow = true, signal } = options;
  const cursor = after === undefined ? undefined : parseCursor(after);
  const lineage = await Lineage.of(session, { follow, signal });
  const extent = from === 'recent' || from === 'now' ? 0 : from;
  const executions = await (cursor ? lineage.since(cursor.runId) : lineage.from(extent));
  options.onStart?.(descriptionOf(session, lineage.current));
  const first = cursor ?? (from === 'now' ? endOf(lineage.current) : undefined);
  yield* eventsThrough(session, executions, first, { follow, signal });
}

/** The events that come after those that a followed lineage has already read. */
export async function* eventsToCome(lineage: Lineage, signal: AbortSignal | undefined): AsyncGenerator<DurableEvent> {
  const { session, newest, current } = lineage;
  const historyLength = Number((await newest.history()).at(-1)?.eventId ?? current.historyLength);
  yield* eventsThrough(session, [newest], endOf({ runId: newest.runId, historyLength }), { follow: true, signal });
}

/** The events of these executions, the last of which is the newest, and of any that come after it. */
export async function* eventsThrough(
  session: ThreadSession,
  executions: ExecutionReader[],
  after: Cursor | undefined,
  options: ReadOptions,
): AsyncGenerator<DurableEvent> {
  const waiting = [...executions];
  for (let execution = waiting.shift(); execution; execution = waiting.shift()) {
    const { runId } = execution;
    const onClose = async (close: HistoryEvent): Promise<void> => {
      if (waiting.length > 0) return;
      const next = close.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
      if (next) waiting.push(new ExecutionReader(session, next, options));
      // A closed thread may have been resumed, or reset.
      else waiting.push(...(await (await Lineage.of(session, options)).after(runId)));
    };
    // Do not read ahead in the newest execution: that read may wait for new events, which the caller may never ask for.
    for (const later of waiting.slice(0, Math.min(READ_AHEAD, waiting.length - 1))) later.readAhead();
    yield* execution.stream(runId === after?.runId ? after : startOf(runId), onClose);
  }
}

export function executionEvents(
  session: HistorySource,
  after: Cursor,
  options: ReadOptions = {},
): AsyncGenerator<DurableEvent> {
  return eventsOfHistory(session, historyOf(session, after.runId, options), after);
}

/** Adds tokens and tool progress to durable events. */
export async function* withLiveEvents(
  session: ThreadSession,
  durable: (signal: AbortSignal) => AsyncIterable<DurableEvent>,
  signal: AbortSignal | undefined,
): AsyncGenerator<ThreadEvent> {
  const [{ withLive }, subscriber] = await Promise.all([import('../../live/with-live.js'), session.live()]);
  yield* withLive(durable, (listener) => subscriber.subscribe(session.threadId, listener), signal);
}

export async function firstOf(
  events: AsyncIterable<DurableEvent>,
  matches: (event: DurableEvent) => boolean,
): Promise<DurableEvent | undefined> {
  for await (const event of events) if (matches(event)) return event;
  return undefined;
}
