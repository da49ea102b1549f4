import { appendFileSync } from 'node:fs';
import { activityInfo } from '@temporalio/activity';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { toolLogIn } from '../../support/worker-process.js';
import type { Rig } from '../rig.js';

/** A user's own worker, for the workflows of the `ship` tool. It logs them as tools do, and ends with the process. */
export async function serveOrders({ server, folder }: Rig) {
  const telemetryOptions = { logging: { filter: { core: 'ERROR', other: 'ERROR' } } } as const;
  Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [], telemetryOptions });
  async function log(key: string, event: string) {
    // A call that started two workflows shows under two keys.
    const idempotencyKey = activityInfo().workflowExecution?.runId;
    const line = { key, event, tool: 'ship', idempotencyKey, pid: process.pid, at: Date.now() };
    appendFileSync(toolLogIn(folder), `${JSON.stringify(line)}\n`);
  }
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address: server.address }),
    taskQueue: 'orders',
    workflowsPath: require.resolve('../../support/order-workflows.js'),
    activities: { log },
  });
  void worker.run();
}
