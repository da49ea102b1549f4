import { type Payload, tsToDate } from '@temporalio/common';
import type { MemoPiece } from '../../core/memo.js';
import type { ActivityInput, RunToolResult } from '../../protocol/activities.js';
import { isFact } from '../../protocol/event-types.js';
import type { DurableEvent, Fact, ModelStarted, ToolStarted } from '../../protocol/events.js';
import { ACTIVITIES, EVENTS_MEMO } from '../../protocol/names.js';
import type { Continuation } from '../../protocol/workflow.js';
import { type Cursor, formatCursor } from './cursor.js';
import { type Decoding, decode, type HistoryEvent } from './pages.js';

type Scheduled = ActivityInput & (ModelStarted | ToolStarted | { type?: undefined });

/** What decoding a history event needs to know about earlier events. */
interface Earlier {
  /** Activity ids, by the id of the event that scheduled each. */
  activityIds: Map<number, string>;
  /** Requests and summaries, by the same key. True once the workflow has abandoned one, and so ignores its result. */
  abandoned: Map<number, boolean>;
  /** The unbroken run of memo upserts up to this event, which holds the pieces of a large event. */
  memos: Payload[];
}

const ABANDONABLE: string[] = [ACTIVITIES.callModel, ACTIVITIES.compact];

const LOCAL_ACTIVITY_MARKER = 'core_local_activity';

export async function* eventsOfHistory(
  session: Decoding,
  history: Iterable<HistoryEvent> | AsyncIterable<HistoryEvent>,
  after: Cursor,
  onClose?: (event: HistoryEvent) => Promise<void>,
): AsyncGenerator<DurableEvent> {
  const { runId } = after;
  const earlier: Earlier = { activityIds: new Map(), abandoned: new Map(), memos: [] };
  const background = new BackgroundCalls(session);
  for await (const event of history) {
    const eventId = Number(event.eventId);
    const { activityId, activityType } = event.activityTaskScheduledEventAttributes ?? {};
    if (activityId) earlier.activityIds.set(eventId, activityId);
    if (ABANDONABLE.includes(activityType?.name ?? '')) earlier.abandoned.set(eventId, false);
    const cancelled = Number(event.activityTaskCancelRequestedEventAttributes?.scheduledEventId);
    if (earlier.abandoned.has(cancelled)) earlier.abandoned.set(cancelled, true);
    const memo = memoIn(event);
    if (memo) earlier.memos.push(memo);
    else earlier.memos.length = 0;
    if (isClose(event)) await onClose?.(event);
    if (eventId < after.eventId) {
      background.skip(event, { ...earlier, memos: [...earlier.memos] });
      continue;
    }
    for (const [index, read] of (await factsOf(session, event, earlier)).entries()) {
      const fact = read && (await background.mark(read, event));
      if (!fact || (eventId === after.eventId && index <= after.index)) continue;
      const time = tsToDate(event.eventTime ?? {}).toISOString();
      yield { ...fact, time, runId, cursor: formatCursor({ runId, eventId, index }) };
    }
  }
}

/** An activity cannot know that its call has gone to the background, so its result is marked as it is read. */
class BackgroundCalls {
  readonly #calls = new Set<string>();
  /** Events before the reader's cursor, which are decoded only for a call that began among them. */
  #skipped: [HistoryEvent, Earlier][] = [];

  constructor(private readonly session: Decoding) {}

  skip(event: HistoryEvent, earlier: Earlier): void {
    if (event.activityTaskScheduledEventAttributes || memoIn(event)) this.#skipped.push([event, earlier]);
  }

  async mark(fact: Fact, holder: HistoryEvent): Promise<Fact> {
    if (fact.type === 'tool.backgrounded') this.#calls.add(fact.call);
    const scheduled = Number(holder.activityTaskCompletedEventAttributes?.scheduledEventId);
    if (fact.type !== 'tool.finished' || !scheduled) return fact;
    const since = this.#skipped.findLastIndex(([event]) => Number(event.eventId) <= scheduled) + 1;
    for (const [event, earlier] of this.#skipped.splice(since)) {
      for (const skipped of await factsOf(this.session, event, earlier)) if (skipped) await this.mark(skipped, event);
    }
    return this.#calls.has(fact.call) ? { ...fact, background: true } : fact;
  }
}

function isClose(event: HistoryEvent): boolean {
  return Boolean(
    event.workflowExecutionContinuedAsNewEventAttributes ||
      event.workflowExecutionCompletedEventAttributes ||
      event.workflowExecutionFailedEventAttributes ||
      event.workflowExecutionCanceledEventAttributes ||
      event.workflowExecutionTerminatedEventAttributes ||
      event.workflowExecutionTimedOutEventAttributes,
  );
}

/**
 * Our events within one history event. An event that this release does not know leaves an empty place, so indexes stay
 * stable.
 */
export async function factsOf(
  session: Decoding,
  event: HistoryEvent,
  earlier?: Earlier,
): Promise<(Fact | undefined)[]> {
  const candidates = await candidatesIn(session, event, earlier);
  return Array.isArray(candidates) ? candidates.map((candidate) => (isFact(candidate) ? candidate : undefined)) : [];
}

/**
 * The values in a history event that may be our events. Each needs checking, since an interceptor can add its own
 * activities and markers.
 */
async function candidatesIn(
  session: Decoding,
  event: HistoryEvent,
  earlier: Earlier | undefined,
): Promise<unknown[] | undefined> {
  const scheduled = event.activityTaskScheduledEventAttributes;
  if (scheduled) {
    const activity = { activityId: scheduled.activityId ?? undefined, isLocal: false };
    const input = await decode<Scheduled | undefined>(session, scheduled.input?.payloads, { activity });
    const isStart = (input?.type === 'model.started' || input?.type === 'tool.started') && !input.rescheduled;
    return [...(Array.isArray(input?.events) ? input.events : []), ...(isStart ? [startedBy(input)] : [])];
  }

  const completed = event.activityTaskCompletedEventAttributes;
  if (completed) {
    if (earlier?.abandoned.get(Number(completed.scheduledEventId))) return [];
    const activity = { activityId: earlier?.activityIds.get(Number(completed.scheduledEventId)), isLocal: false };
    return [await decode(session, completed.result?.payloads, { activity })];
  }

  const { markerName, details } = event.markerRecordedEventAttributes ?? {};
  if (markerName === LOCAL_ACTIVITY_MARKER && details?.result) {
    // The SDK's core writes `data` itself, as plain JSON.
    const activityId = JSON.parse(new TextDecoder().decode(details.data?.payloads?.[0]?.data ?? undefined)).activity_id;
    const activity = { activityId, isLocal: true };
    const result = await decode<RunToolResult | undefined>(session, details.result.payloads, { activity });
    if (result?.type !== 'tool.finished') return [];
    const { input = {}, ...finished } = result;
    return [startedBy({ ...finished, type: 'tool.started', input }), finished];
  }

  const memo = memoIn(event);
  if (memo) {
    const value = await decode<unknown[] | MemoPiece | undefined>(session, [memo]);
    if (!value || Array.isArray(value)) return value;
    if (!value.of) return [];
    const pieces = earlier?.memos.slice(-value.of).map((piece) => decode<MemoPiece>(session, [piece])) ?? [];
    return JSON.parse((await Promise.all(pieces)).map(({ text }) => text).join(''));
  }

  const continued = event.workflowExecutionContinuedAsNewEventAttributes;
  if (continued) return (await decode<Continuation>(session, continued.input?.payloads)).events;

  const wasEnded = event.workflowExecutionTerminatedEventAttributes || event.workflowExecutionTimedOutEventAttributes;
  return wasEnded ? [{ type: 'thread.closed', reason: 'terminated' }] : [];
}

function memoIn(event: HistoryEvent): Payload | undefined {
  return event.workflowPropertiesModifiedEventAttributes?.upsertedMemo?.fields?.[EVENTS_MEMO];
}

function startedBy(started: ModelStarted | ToolStarted): Fact {
  const { turn, step } = started;
  if (started.type === 'model.started') return { type: started.type, turn, step };
  return { type: started.type, turn, step, call: started.call, tool: started.tool, input: started.input };
}
