import type { Logger, Worker, WorkerInterceptors } from '@temporalio/worker';
import type { Agent } from '../../agents/define-agent.js';
import { messageOf } from '../../protocol/errors.js';
import type { OnEvent } from '../../protocol/notifications.js';
import { eventually } from '../../system/eventually.js';
import type { GuardedRun } from '../../worker/run-guard.js';
import type { Project } from '../project/project.js';
import { note } from '../terminal/output.js';

export interface RunningWorker {
  worker: Worker;
  /** Settles when the worker has stopped, and rejects if it failed. */
  stopped: Promise<void>;
  /** Lets running calls finish, within the grace. */
  stop(): Promise<void>;
  /** For a run's own worker: whether the config's `onEvent`, if it has one, soon hears that the run has closed. */
  hasNotified(): Promise<boolean>;
}

const NOTIFIED_WITHIN_MS = 10_000;

let hasRuntime = false;

/** A worker in this process, on the project's task queue. It ignores signals, and without `logger` logs only errors. */
export async function startWorker(
  project: Project,
  agents: Agent[],
  logger?: Logger,
  run?: GuardedRun,
  interceptors?: WorkerInterceptors,
): Promise<RunningWorker> {
  const { DefaultLogger, Runtime, makeTelemetryFilterString } = await import('@temporalio/worker');
  const { isFromThread } = await import('../../worker/stray-errors.js');
  const { workerFor } = await import('../../worker/create-worker.js');
  if (!hasRuntime) {
    hasRuntime = true;
    const filter = makeTelemetryFilterString({ core: logger ? 'WARN' : 'ERROR', other: 'ERROR' });
    Runtime.install({
      logger: logger ?? new DefaultLogger('ERROR', ({ message }) => note(`worker: ${message}`)),
      // The native side would write to standard output.
      telemetryOptions: { logging: { filter, forward: {} } },
      shutdownSignals: [],
    });
    // This process is ours, so it also survives errors that come from no thread, such as from a config's pool.
    process.on('uncaughtException', (error) => {
      if (!isFromThread()) Runtime.instance().logger.error(`Nothing caught an error: ${messageOf(error)}`, { error });
    });
  }
  const { config, target, taskQueue } = project;
  let hasClosed = false;
  const onEvent: OnEvent = async (event, thread) => {
    await config?.onEvent?.(event, thread);
    hasClosed ||= event.type === 'thread.closed' && !thread.parentId;
  };
  const hasNotified = async (): Promise<boolean> => !config?.onEvent || eventually(() => hasClosed, NOTIFIED_WITHIN_MS);
  const worker = await workerFor(
    {
      ...target,
      agents,
      interceptors,
      taskQueue,
      dataConverter: config?.dataConverter,
      store: config?.store,
      onEvent: config?.onEvent && onEvent,
    },
    run,
  );
  const stopped = worker.run();
  // The failure reaches whoever waits for `stopped` or `stop`.
  stopped.catch(() => {});
  const stop = (): Promise<void> => {
    if (worker.getState() === 'RUNNING') worker.shutdown();
    return stopped;
  };
  return { worker, stopped, stop, hasNotified };
}
