import {
  patched,
  type WorkflowInterceptors,
  type WorkflowInternalsInterceptor,
  workflowInfo,
} from '@temporalio/workflow';
import { DETAILS_QUERY, RERUN, WORKFLOW_TYPE } from '../protocol/names.js';
import { staleQueryGuard } from './stale-queries.js';

/** The handler of `approve` gets this as its second argument, if the signal came with a reset. */
export const AFTER_RESET = 'midcourse:afterReset';

export function interceptors(): WorkflowInterceptors {
  const { workflowType } = workflowInfo();
  if (workflowType === RERUN.type) return { internals: [staleQueryGuard()] };
  if (workflowType !== WORKFLOW_TYPE) return {};
  const { internals, inbound } = resetWatch();
  return { internals: [staleQueryGuard(), RESERVED_NAMES, ...internals], inbound };
}

/** Handles the query and signal names that the SDK reserves, and lets no workflow handle itself. */
const RESERVED_NAMES: WorkflowInternalsInterceptor = {
  activate(input, next) {
    const { activation } = input;
    for (const { queryWorkflow } of activation.jobs ?? []) {
      // The UI's Call Stack tab shows the details instead of a stack trace.
      if (queryWorkflow?.queryType === '__stack_trace') queryWorkflow.queryType = DETAILS_QUERY;
    }
    // Such a signal would fail the task for ever, since there is a default handler.
    activation.jobs = activation.jobs?.filter((job) => !job.signalWorkflow?.signalName?.startsWith('__temporal_'));
    next(input);
  },
};

/**
 * Detects approvals that a reset has sent again. Temporal puts such signals into the first task after the reset, and
 * the only sign of that task is a new random generator, which is private to the SDK. So a marker records the finding,
 * and replay reads only the marker.
 */
function resetWatch(): Required<Pick<WorkflowInterceptors, 'internals' | 'inbound'>> {
  const generatorNow = (): unknown => Reflect.get(globalThis, '__TEMPORAL_ACTIVATOR__')?.random;
  let generator = generatorNow();
  let isReset = false;
  const cameWithReset = (): boolean => {
    const { unsafe, historyLength } = workflowInfo();
    return (unsafe.isReplaying || isReset) && patched(`reset-at-${historyLength}`);
  };
  return {
    internals: [
      {
        activate(input, next) {
          [isReset, generator] = [generatorNow() !== generator, generatorNow()];
          next(input);
        },
      },
    ],
    inbound: [
      {
        handleSignal: (input, next) =>
          next(
            input.signalName === 'approve' && cameWithReset()
              ? { ...input, args: [input.args[0], AFTER_RESET] }
              : input,
          ),
      },
    ],
  };
}
