import {
  CancellationScope,
  condition,
  defineSignal,
  ParentClosePolicy,
  scheduleActivity,
  setHandler,
  sleep,
  startChild,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { heartbeatTimeouts } from '../protocol/limits.js';
import { NOTIFIER } from '../protocol/names.js';
import type { NotifierInput, NotifyInput, NotifyResult } from '../protocol/notifications.js';
import type { WorkflowExecution } from './execution.js';

// Each execution has a child that reads its history and gives the events to `onEvent`. The execution only signals that
// there are new events. However it closes, Temporal asks the child to cancel, and the child then delivers the rest and
// ends.

export function startNotifier(execution: WorkflowExecution): void {
  if (execution.notifier || execution.rerun) return;
  const { state, parentId } = execution;
  const { workflowId: threadId, runId } = workflowInfo();
  const { agent, context, labels, notifier: follows } = state;
  const input: NotifierInput = {
    threadId,
    runId,
    agent,
    context,
    labels,
    parentId,
    follows,
    heartbeatMs: state.definition?.heartbeatMs,
  };
  state.notifier = `midcourse-notifier-${uuid4()}`;
  const starting = startChild(NOTIFIER.type, {
    workflowId: state.notifier,
    args: [input],
    staticSummary: 'Notifications',
    parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
  });
  const started = (): void => {
    execution.notifier = 'started';
  };
  execution.notifier = starting.then(started, started);
  starting
    .then(async (child) => {
      for (;;) {
        await condition(() => Boolean(execution.hasNews));
        execution.hasNews = false;
        await child.signal(NOTIFIER.signal);
      }
    })
    .catch(() => {});
}

/** The pause before another try, since an older worker refuses the activity. */
const OTHER_WORKER_MS = 5000;

/** Delivers the events of one execution of a thread. midcourse starts it by itself. */
export async function agentNotifier(input: NotifierInput): Promise<void> {
  let [isDue, isLast] = [false, false];
  setHandler(defineSignal(NOTIFIER.signal), () => {
    isDue = true;
  });
  CancellationScope.current().cancelRequested.catch(() => {
    isLast = true;
  });
  const options = {
    startToCloseTimeout: '1 day',
    heartbeatTimeout: heartbeatTimeouts(input.heartbeatMs).call,
  } as const;
  await CancellationScope.nonCancellable(async () => {
    for (let next: NotifyInput = input, isOver = false; !isOver; ) {
      await condition(() => isDue || isLast);
      [isDue, isOver] = [false, isLast];
      try {
        const reached = await scheduleActivity<NotifyResult>(NOTIFIER.activity, [next], options);
        next = { ...input, ...reached, follows: undefined };
      } catch {
        [isDue, isOver] = [true, false];
        await sleep(OTHER_WORKER_MS);
      }
    }
  });
}
