import type { ActivateInput, WorkflowInternalsInterceptor } from '@temporalio/workflow';

type Activation = ActivateInput['activation'];

/**
 * Guards against a query that runs ahead of the workflow tasks. A query that waited for a worker comes with the latest
 * history, which can end in events that no task has handled. The SDK applies them at once and caches the execution. The
 * next task would then act in two rounds where a replay acts in one, leaving a history that cannot be replayed.
 *
 * So that task is failed, which evicts the execution, and its retry starts from a replay. The query itself must not
 * fail, because a terminated execution can end in such events for good.
 */
export function staleQueryGuard(): WorkflowInternalsInterceptor {
  let previous: Activation | undefined;
  /** The last event that the workflow has handled, if it did so outside a live task on this worker. */
  let unconfirmed: Activation['historyLength'];
  let isAhead = false;
  const activate: WorkflowInternalsInterceptor['activate'] = (input, next) => {
    const { jobs, historyLength, historySizeBytes, timestamp, isReplaying } = input.activation;
    if (jobs?.some(({ queryWorkflow }) => queryWorkflow)) {
      // If a task had handled that event, history would continue with the task's completion.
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
