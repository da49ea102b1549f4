import { messageOf } from './errors.js';

/** How a child agent or a workflow tool's workflow has ended. */
export interface WorkflowEnd {
  /** `cut`: the workflow was cancelled, terminated or timed out, or never started. */
  how: 'completed' | 'failed' | 'cut';
  /** The workflow's result, or the first detail of its failure. */
  value?: unknown;
  reason?: string;
}

const MOST_CAUSES = 5;

/** Reads how a workflow ended from the error of a child handle or a client handle. Both errors wrap the real cause. */
export function endOfFailure(error: unknown): WorkflowEnd {
  const cause = ((error as Error).cause ?? error) as Error & { details?: unknown[] };
  const reasons: string[] = [];
  for (let each: unknown = cause; each && reasons.length < MOST_CAUSES; each = (each as Error).cause)
    reasons.push(messageOf(each));
  const hasFailed = ['ApplicationFailure', 'ActivityFailure', 'ChildWorkflowFailure'].includes(cause.name);
  return { how: hasFailed ? 'failed' : 'cut', value: cause.details?.[0], reason: reasons.join(': ') };
}
