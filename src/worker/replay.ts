import { type InjectedSinks, Worker } from '@temporalio/worker';
import type { History } from '../client/history/lineage.js';
import type { WorkerSinks } from '../protocol/activities.js';
import { messageOf } from '../protocol/errors.js';
import { checkOptions } from '../protocol/options.js';
import { eventsIn, REPLAY_RULES, type ReplayOptions } from './saved-history.js';
import { workflowBundle } from './workflow-bundle.js';

export interface ReplayResult {
  history: History;
  /** `mismatch`: this release's workflow would not have acted as recorded. `unreadable`: a payload cannot be decoded. */
  status: 'ok' | 'mismatch' | 'unreadable';
  reason?: string;
}

/** Runs the workflow over each history in turn, on one worker that has no activities, and so calls no model or tool. */
export async function* replay(
  histories: Iterable<History> | AsyncIterable<History>,
  options: ReplayOptions = {},
): AsyncGenerator<ReplayResult> {
  checkOptions(options, REPLAY_RULES);
  // The worker asks for a history only after reporting on the previous one, so each report is about the last entry
  // here.
  const results: ReplayResult[] = [];
  async function* feed(): AsyncGenerator<{ workflowId: string; history: History }> {
    for await (const history of histories) {
      const result = await tryReading(history, options);
      results.push(result);
      // Without a workflow task there is nothing to compare, and the worker may wait for one for ever.
      const hasRun = history.events.some((event) => event.workflowTaskCompletedEventAttributes);
      if (hasRun && result.status === 'ok') yield { workflowId: history.threadId, history };
    }
  }
  const { dataConverter, namespace } = options;
  // No sink is called during replay, but the SDK logs an error for one that is missing.
  const unused = { fn: () => {} };
  const sinks: InjectedSinks<WorkerSinks> = { midcourse: { stop: unused, report: unused, useAttributes: unused } };
  const settings = { workflowBundle: await workflowBundle(), dataConverter, namespace, sinks };
  for await (const { error } of Worker.runReplayHistories(settings, feed())) {
    if (error) Object.assign(results.at(-1) as ReplayResult, { status: 'mismatch', reason: error.message });
    yield* results.splice(0);
  }
  yield* results;
}

/**
 * Checks that the history decodes. The workflow treats an undecodable payload as bad input, so a missing codec would
 * look like a mismatch.
 */
async function tryReading(history: History, options: ReplayOptions): Promise<ReplayResult> {
  try {
    for await (const _event of eventsIn(history, options));
    return { history, status: 'ok' };
  } catch (error) {
    const reason = `A payload cannot be decoded (${messageOf(error)}). Use the codecs with which it was written.`;
    return { history, status: 'unreadable', reason };
  }
}
