import type { Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import type { OutageReport } from '../protocol/activities.js';
import { OUTAGE } from '../protocol/names.js';

/**
 * A fault counts as an outage once it reaches either limit. With the usual backoff, it reaches both at about the same
 * time.
 */
const LASTING = { failures: 5, ms: 30_000 };
const SIGNAL_TIMEOUT_MS = 5000;

/** Tells a workflow of a lasting fault, once for each activity. A workflow cannot see its activities' attempts. */
export class Outages {
  readonly #told = new LRUCache<string, true>({ max: 10_000 });

  /** Reports the fault if it has lasted. If the signal fails, the next fault sends it again. */
  async note(
    { info, client }: Context,
    report: Omit<OutageReport, 'since'>,
    fault: { failures: number; since: number; nextInMs: number },
  ): Promise<void> {
    const { workflowId = '', runId } = info.workflowExecution ?? {};
    const key = `${runId} ${info.activityId}`;
    const lasts = fault.failures >= LASTING.failures || Date.now() + fault.nextInMs - fault.since >= LASTING.ms;
    if (!lasts || this.#told.has(key)) return;
    const told: OutageReport = { ...report, since: fault.since };
    await client
      .withDeadline(Date.now() + SIGNAL_TIMEOUT_MS, () =>
        client.workflow.getHandle(workflowId, runId).signal(OUTAGE, told),
      )
      .then(
        () => this.#told.set(key, true),
        () => {},
      );
  }
}
