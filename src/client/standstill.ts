import { optionalTsToMs } from '@temporalio/common';
import { eventsSinceLastTask } from '../connection/workflow-tasks.js';
import { isMidcourseError, MidcourseError } from '../protocol/errors.js';
import { WORKFLOW_TYPE } from '../protocol/names.js';
import { preview } from '../protocol/text.js';
import { rpc, rpcOnce } from './rpc.js';
import type { ExecutionInfo, Session } from './session.js';

// Detects two causes of a standstill that look like a missing worker: a failing workflow task, and throttling.

/**
 * Harmless causes of a failed workflow task: a signal came as it closed, the worker changed, a reset, or a failover.
 */
const PASSING_CAUSES = [1, 13, 17, 18, 20];

/** A successful retry of a task takes less than this. A failing retry is left to time out, after 10 s. */
const RETRY_MS = 8000;

/** Why the execution's workflow task keeps failing, if it does. A healthy one costs no request. */
export async function taskFailureOf(
  session: Session,
  { workflowId, runId, raw }: ExecutionInfo,
): Promise<string | undefined> {
  const attempt = raw.pendingWorkflowTask?.attempt ?? 0;
  if (attempt < 2) return undefined;
  for await (const event of eventsSinceLastTask(session.client, { workflowId, runId }, (call) => rpc(session, call))) {
    const failed = event.workflowTaskFailedEventAttributes;
    if (!failed || PASSING_CAUSES.includes(failed.cause ?? 0)) continue;
    // History has only the first of the attempts that fail alike.
    if (attempt > 2 || Date.now() - (optionalTsToMs(event.eventTime) ?? 0) > RETRY_MS)
      return preview(failed.failure?.message || 'no reason is given', 500);
  }
  // A single timeout only means that a worker was lost.
  return attempt > 2 ? 'it times out' : undefined;
}

export function stuckError(threadId: string, reason: string): MidcourseError {
  const message = `The thread ${JSON.stringify(threadId)} is stuck: its workflow task keeps failing (${reason}). It goes on once that is cured. See the workers' log, and if workers of an earlier release of midcourse still run, replace them.`;
  return new MidcourseError('thread-stuck', message);
}

const PROBES = 3;
const PROBE_TIMEOUT_MS = 1000;

/**
 * Probes whether the namespace is throttled. At its limit a server still answers clients while it refuses workers'
 * polls. It refuses long polls for history first of all, so the probe is one of those, for an unused id.
 */
export async function throttlingOf(session: Pick<Session, 'client'>): Promise<MidcourseError | undefined> {
  const { workflowService, options } = session.client;
  const execution = { workflowId: `${WORKFLOW_TYPE}-probe-${crypto.randomUUID()}` };
  const request = { namespace: options.namespace, execution, waitNewEvent: true };
  for (let probe = 0; probe < PROBES; probe++) {
    const call = (): Promise<unknown> => workflowService.getWorkflowExecutionHistory(request);
    const error = await rpcOnce(session, call, AbortSignal.timeout(PROBE_TIMEOUT_MS)).catch(
      (thrown: unknown) => thrown,
    );
    // A limit on concurrent long polls does not affect workers.
    if (isMidcourseError(error, 'throttled') && !/concurrent/.test(error.message)) return error;
  }
  return undefined;
}
