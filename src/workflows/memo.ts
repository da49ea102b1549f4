import { upsertMemo, workflowInfo } from '@temporalio/workflow';
import { LABELS_MEMO, OUTCOME_MEMO } from '../protocol/names.js';
import type { WorkflowExecution } from './execution.js';

// A list reads a thread's labels and last outcome from its memo. The outcome rides on commands that are sent anyway.

/**
 * Puts the labels in the memo if they are missing. Our client sets them at the start, but a bare Temporal client does
 * not.
 */
export function showLabels({ state: { labels } }: WorkflowExecution): void {
  if (labels && !workflowInfo().memo?.[LABELS_MEMO]) upsertMemo({ [LABELS_MEMO]: labels });
}

/** The field for an outcome that the memo has yet to get, if there is one. */
export function takeOutcome(execution: WorkflowExecution): Record<string, unknown> {
  const { outcome } = execution;
  execution.outcome = undefined;
  return outcome ? { [OUTCOME_MEMO]: outcome } : {};
}

export function memoToCarry(execution: WorkflowExecution): Record<string, unknown> {
  return { ...workflowInfo().memo, ...takeOutcome(execution) };
}
