import type { ActivityInput, RunToolResult } from '../protocol/activities.js';
import type { Fact, ModelStarted, ToolStarted } from '../protocol/events.js';
import { EVENTS_MEMO } from '../protocol/names.js';
import type { Continuation } from '../protocol/workflow.js';
import { type Decoding, decode, type HistoryEvent } from './history.js';

type Scheduled = ActivityInput & (ModelStarted | ToolStarted | { type?: undefined });

/** The events that one history event holds. `activityIds` are those of the activities scheduled before it. */
export async function factsOf(
  address: Decoding,
  event: HistoryEvent,
  activityIds?: Map<number, string>,
): Promise<Fact[]> {
  const scheduled = event.activityTaskScheduledEventAttributes;
  if (scheduled) {
    const activity = { activityId: scheduled.activityId ?? undefined, isLocal: false };
    const input = await decode<Scheduled>(address, scheduled.input?.payloads, { activity });
    return [...(input.events ?? []), ...(input.type && !input.rescheduled ? [startedBy(input)] : [])];
  }

  const completed = event.activityTaskCompletedEventAttributes;
  if (completed) {
    const activity = { activityId: activityIds?.get(Number(completed.scheduledEventId)), isLocal: false };
    const result = await decode<Fact | null>(address, completed.result?.payloads, { activity });
    return result?.type ? [result] : [];
  }

  const marker = event.markerRecordedEventAttributes?.details;
  if (marker?.result) {
    // The SDK's core writes `data` itself, as plain JSON.
    const activityId = JSON.parse(new TextDecoder().decode(marker.data?.payloads?.[0]?.data ?? undefined)).activity_id;
    const activity = { activityId, isLocal: true };
    const { input = {}, ...finished } = await decode<RunToolResult>(address, marker.result.payloads, { activity });
    return [startedBy({ ...finished, type: 'tool.started', input }), finished];
  }

  const memo = event.workflowPropertiesModifiedEventAttributes?.upsertedMemo?.fields?.[EVENTS_MEMO];
  if (memo) return (await decode<Fact[] | undefined>(address, [memo])) ?? [];

  const continued = event.workflowExecutionContinuedAsNewEventAttributes;
  if (continued) return (await decode<Continuation>(address, continued.input?.payloads)).events ?? [];

  const wasEnded = event.workflowExecutionTerminatedEventAttributes || event.workflowExecutionTimedOutEventAttributes;
  return wasEnded ? [{ type: 'thread.closed', reason: 'terminated' }] : [];
}

function startedBy(started: ModelStarted | ToolStarted): Fact {
  const { turn, step } = started;
  if (started.type === 'model.started') return { type: started.type, turn, step };
  return { type: started.type, turn, step, call: started.call, tool: started.tool, input: started.input };
}
