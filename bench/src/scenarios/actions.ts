// Counts by the rules at https://docs.temporal.io/cloud/actions
import { DEFAULT_PEERS } from '../contenders/index.js';
import { compare } from '../rig/compare.js';
import { readTokens } from '../rig/read-tokens.js';
import { newJob } from '../rig/rig.js';
import type { HistoryEvent } from '../rig/temporal-server.js';
import { least, type Sample, type Scenario } from './scenario.js';

/** These are billed when they reach the server, and history holds some or none of them. */
const OPERATIONS = {
  heartbeats: 'RecordActivityTaskHeartbeat',
  queries: 'QueryWorkflow',
  updates: 'UpdateWorkflowExecution',
};

function billedIn(events: HistoryEvent[]): { activities: number; signals: number; other: number } {
  const count = (of: (event: HistoryEvent) => unknown): number =>
    events.reduce((sum, event) => {
      const found = of(event);
      return sum + (typeof found === 'number' ? found : Number(Boolean(found)));
    }, 0);
  // All the local activities of one workflow task are one action.
  const tasksWithMarkers = new Set(
    events.flatMap(
      ({ markerRecordedEventAttributes: marker }) => marker?.workflowTaskCompletedEventId?.toString() ?? [],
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
      count((event) => event.upsertWorkflowSearchAttributesEventAttributes) +
      count((event) => event.startChildWorkflowExecutionInitiatedEventAttributes) * 2,
  };
}

export const actions: Scenario = {
  title: 'Temporal Cloud actions a step, over 3 steps with streamed 5 s replies and one reader',
  metrics: {
    total: 'actions a step',
    activities: 'activities',
    heartbeats: 'heartbeats',
    signals: 'signals',
    updates: 'updates',
    queries: 'queries',
    other: 'starts, timers, search attributes',
  },
  runs: { tuned: 1 },
  measure: (trial) =>
    compare(
      { ...trial, streams: true },
      ['midcourse', ...DEFAULT_PEERS],
      (rig) => rig.run([newJob({ steps: 2 })]),
      async (rig) => {
        const job = newJob(trial.quick ? { steps: 2, tokens: 150 } : { steps: 3, tokens: 500 });
        const before = await rig.server.requests();
        await readTokens(rig, job, false);
        const after = await rig.server.requests();
        const sample: Sample = { total: 0 };
        const add = (kind: string, count: number): void => {
          for (const key of [kind, 'total']) sample[key] = (sample[key] ?? 0) + count / job.steps;
        };
        for (const [kind, operation] of Object.entries(OPERATIONS)) add(kind, after(operation) - before(operation));
        for (const { events } of await rig.server.executionsOf(job.id)) {
          for (const [kind, count] of Object.entries(billedIn(events))) add(kind, count);
        }
        return sample;
      },
    ),
  goals: (median) => [
    { text: "a fifth of either peer's", value: median('midcourse'), atMost: least(median, DEFAULT_PEERS) / 5 },
  ],
};
