import { NativeConnection, Worker, type WorkerPlugin } from '@temporalio/worker';
import { refusal, unreachable } from '../connection/failures.js';
import { embeddedServerBehind } from '../connection/identity.js';
import { resolveTarget, TARGET_RULES, type TargetOptions } from '../connection/target.js';
import { embeddedServerAt } from '../embedded/find.js';
import { DEFAULT_TASK_QUEUE } from '../protocol/names.js';
import { checkSettings, refuseBeside } from '../protocol/options.js';
import { PLUGIN_RULES, type PluginOptions, pluginFor } from './plugin.js';
import type { GuardedRun } from './run-guard.js';
import { TEMPORAL_OPTIONS, type TemporalOptions } from './temporal-options.js';
import { workflowBundle } from './workflow-bundle.js';

export interface CreateWorkerOptions extends PluginOptions, TargetOptions, TemporalOptions {}

/** Model calls and tools mostly wait, so Temporal's default of 100 would leave a worker idle. */
const CONCURRENT_ACTIVITIES = 1000;

/**
 * The SDK stops workflow code after 5 s of wall-clock time. A frozen or starved worker exceeds that too, and Node does
 * not survive the stop. The server gives the task to another worker long before this timeout. The SDK's types omit the
 * option.
 */
const PATIENT_SANDBOX = { isolateExecutionTimeout: '10m' };

/**
 * A Temporal worker that serves the agents. Without a `connection` it opens one, and closes it when it has stopped. It
 * takes the worker options of Temporal's SDK 1.28; for newer ones, use `midcoursePlugin`.
 */
export function createWorker(options: CreateWorkerOptions): Promise<Worker> {
  return workerFor(options);
}

/** `createWorker`, plus `run`, which keeps other users of the machine from acting through the worker. */
export async function workerFor(options: CreateWorkerOptions, run?: GuardedRun): Promise<Worker> {
  checkSettings('the worker', options, { ...PLUGIN_RULES, ...TARGET_RULES, ...TEMPORAL_OPTIONS });
  refuseBeside(options, 'connection', ['address', 'profile']);
  const {
    agents,
    redisUrl,
    store,
    heartbeatMs,
    onEvent,
    address,
    profile,
    cwd,
    plugins = [],
    taskQueue = DEFAULT_TASK_QUEUE,
    ...passed
  } = options;
  const plugin = pluginFor(
    { agents, redisUrl, store, heartbeatMs, onEvent },
    () =>
      passed.connection
        ? embeddedServerBehind(passed.connection, { cwd })
        : embeddedServerAt(opened?.address ?? '', cwd),
    run,
  );
  const opened = passed.connection ? undefined : await open({ address, profile, cwd, namespace: passed.namespace });
  try {
    return await Worker.create({
      ...(passed.tuner ? {} : { maxConcurrentActivityTaskExecutions: CONCURRENT_ACTIVITIES }),
      ...PATIENT_SANDBOX,
      ...passed,
      ...(opened && { connection: opened.connection, namespace: opened.namespace }),
      taskQueue,
      workflowBundle: await workflowBundle(),
      // Last, so that it sees the codecs which other plugins add.
      plugins: [...(opened ? [closing(opened.connection)] : []), ...plugins, plugin],
    });
  } catch (error) {
    await opened?.connection.close();
    throw refusal(opened?.address, error) ?? error;
  }
}

async function open(
  options: TargetOptions,
): Promise<{ connection: NativeConnection; namespace: string; address: string }> {
  const { connectionOptions, namespace } = resolveTarget(options);
  const connection = await NativeConnection.connect(connectionOptions).catch((error: unknown) => {
    throw unreachable(connectionOptions.address, error);
  });
  // Check access first. Temporal's worker does too, but if refused it leaves a native thread that keeps the process
  // alive.
  await connection.workflowService.describeNamespace({ namespace }).catch(async (error: unknown) => {
    const refused = refusal(connectionOptions.address, error);
    if (refused) throw await connection.close().then(() => refused);
  });
  return { connection, namespace, address: connectionOptions.address };
}

function closing(connection: NativeConnection): WorkerPlugin {
  return { name: 'midcourse-connection', runWorker: (worker, next) => next(worker).finally(() => connection.close()) };
}
