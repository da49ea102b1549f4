import type { WorkflowHandle } from '@temporalio/client';
import { ACTIVITIES } from '../../protocol/names.js';

/** The model requests and tool calls that each worker started, by its identity, as the server recorded them. */
export async function workByWorker(handle: WorkflowHandle): Promise<Map<string, string[]>> {
  const events = (await handle.fetchHistory()).events ?? [];
  const work = new Map<string, string[]>();
  for (const { activityTaskStartedEventAttributes: started } of events) {
    if (!started?.identity) continue;
    const scheduled = events[Number(started.scheduledEventId) - 1];
    const name = scheduled?.activityTaskScheduledEventAttributes?.activityType?.name;
    if (!name || name === ACTIVITIES.loadAgent) continue;
    work.set(started.identity, [...(work.get(started.identity) ?? []), name === ACTIVITIES.callModel ? 'model' : name]);
  }
  return work;
}
