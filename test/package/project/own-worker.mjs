// A worker of the user's own, whose workflow has a turn for a child. Prints that workflow's result.
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';
import { connect } from 'midcourse/client';
import { scriptedModel } from 'midcourse/testing';
import { midcoursePlugin } from 'midcourse/worker';
import { support } from './support.mjs';

const taskQueue = `own-${randomUUID()}`;
const agents = await connect();
const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });

const model = scriptedModel([
  async () => {
    const child = `${taskQueue}-agent`;
    // The plugin's payload converter keeps a signal that is not JSON from blocking the thread.
    await agents.temporal.workflowService.signalWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: child },
      signalName: 'steer',
      input: { payloads: [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('not JSON') }] },
    });
    await agents.thread(child).steer('Store credit');
    return { tool: 'look_up', input: { orderId: '7' } };
  },
  ({ messages, results, steers }) => [messages[0].text, results[0].text, ...steers].join(' / '),
]);

const worker = await Worker.create({
  connection,
  taskQueue,
  workflowsPath: fileURLToPath(new URL('workflows.mjs', import.meta.url)),
  activities: {
    readTicket: async (ticket) => `Refund order ${ticket}`,
    closeTicket: async (ticket, answer) => `Closed ${ticket}: ${answer}`,
  },
  plugins: [midcoursePlugin({ agents: [{ ...support, model }] })],
});
const options = { taskQueue, workflowId: taskQueue, args: [7] };
console.log(await worker.runUntil(agents.temporal.workflow.execute('handleTicket', options)));
await Promise.all([agents.close(), connection.close()]);
