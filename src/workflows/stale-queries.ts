import type { ActivateInput, WorkflowInternalsInterceptor } from '@temporalio/workflow';

type Activation = ActivateInput['activation'];

/**
 * A query that waits for a worker comes with the history as it is by then, which can end in events that no workflow
 * task has taken. The SDK applies those at once and keeps the execution. The task that follows would then act in two
 * rounds, where every replay acts in one, and leave a history that cannot be replayed. So that task fails, which drops
 * the execution from the cache, and its retry starts from a replay. The query must not fail: a terminated execution
 * can end in such events for good.
 */
export function staleQueryGuard(): WorkflowInternalsInterceptor {
  let previous: Activation | undefined;
  /** The last event that the workflow has acted on, if it did so outside a task of this worker's. */
  let unconfirmed: Activation['historyLength'];
  let isAhead = false;
  const activate: WorkflowInternalsInterceptor['activate'] = (input, next) => {
    const { jobs, historyLength, historySizeBytes, timestamp, isReplaying } = input.activation;
    if (jobs?.some(({ queryWorkflow }) => queryWorkflow)) {
      // Had a task acted on that event, its completion would have followed in history.
      isAhead ||= historyLength === unconfirmed;
    } else if (input.batchIndex === 0 && historyLength !== previous?.historyLength) {
      const current = { historyLength, historySizeBytes, timestamp };
      // Older SDKs do not count such events as replayed. Only the start of a task sets the size and the time.
      const isOutsideTask = isReplaying || taskOf(current) === taskOf(previous);
      if (isAhead && !isOutsideTask) throw new Error('A query ran ahead of this task. The retry will succeed.');
      unconfirmed = isOutsideTask ? historyLength : undefined;
      previous = current;
    }
    next(input);
  };
  return { activate };
}

function taskOf({ historySizeBytes, timestamp }: Activation = {}): string {
  return `${historySizeBytes} ${timestamp?.seconds} ${timestamp?.nanos}`;
}
