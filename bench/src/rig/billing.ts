import pMap from 'p-map';
import type { Sample } from './compare.js';
import type { Rig } from './rig.js';
import type { HistoryEvent } from './servers.js';

// Counts by the rules at https://docs.temporal.io/cloud/actions

/** These are billed when they reach the server, and history holds some or none of them. */
const OPERATIONS = {
  heartbeats: 'RecordActivityTaskHeartbeat',
  queries: 'QueryWorkflow',
  updates: 'UpdateWorkflowExecution',
};

/** The one that Temporal's SDK makes for a patch is exempt. */
function isBilledUpsert({ upsertWorkflowSearchAttributesEventAttributes: upsert }: HistoryEvent): boolean {
  return Object.keys(upsert?.searchAttributes?.indexedFields ?? {}).some((name) => name !== 'TemporalChangeVersion');
}

function billedIn(events: HistoryEvent[]): { activities: number; signals: number; other: number } {
  const count = (of: (event: HistoryEvent) => unknown): number =>
    events.reduce((sum, event) => {
      const found = of(event);
      return sum + (typeof found === 'number' ? found : Number(Boolean(found)));
    }, 0);
  // All the local activities of one workflow task are one action.
  const tasksWithMarkers = new Set(
    events.flatMap(({ markerRecordedEventAttributes: marker }) =>
      marker?.markerName === 'core_local_activity' ? String(marker.workflowTaskCompletedEventId) : [],
    ),
  );
  return {
    activities:
      count((event) => event.activityTaskScheduledEventAttributes) +
      count((event) => (event.activityTaskStartedEventAttributes?.attempt ?? 1) - 1) +
      tasksWithMarkers.size,
    signals: count((event) => event.workflowExecutionSignaledEventAttributes),
    other:
      count((event) => event.workflowExecutionStartedEventAttributes) +
      count((event) => event.timerStartedEventAttributes) +
      count(isBilledUpsert) +
      count((event) => event.startChildWorkflowExecutionInitiatedEventAttributes) * 2,
  };
}

/** The actions that the work adds to these workflows, by kind and in `total`. `areNew` if none of them exists yet. */
export async function actionsOf(
  rig: Rig,
  ids: string[],
  areNew: boolean,
  work: () => Promise<unknown>,
): Promise<Sample> {
  const countAll = async (withHistories: boolean): Promise<Sample> => {
    const requests = await rig.server.requests();
    const executions = await pMap(withHistories ? ids : [], (id) => rig.server.executionsOf(id), { concurrency: 8 });
    const sample: Sample = { total: 0, activities: 0, signals: 0, other: 0 };
    const parts = [
      ...Object.entries(OPERATIONS).map(([kind, operation]) => [kind, requests(operation)] as const),
      ...executions.flat().flatMap(({ events }) => Object.entries(billedIn(events))),
    ];
    for (const [kind, count] of parts) for (const key of [kind, 'total']) sample[key] = (sample[key] ?? 0) + count;
    return sample;
  };
  const before = await countAll(!areNew);
  await work();
  return minus(await countAll(true), before);
}

export function minus(sample: Sample, other: Sample): Sample {
  return Object.fromEntries(Object.entries(sample).map(([kind, count]) => [kind, count - (other[kind] ?? 0)]));
}

export function per(sample: Sample, parts: number): Sample {
  return Object.fromEntries(Object.entries(sample).map(([kind, count]) => [kind, count / parts]));
}
