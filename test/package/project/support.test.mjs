import assert from 'node:assert/strict';
import { test } from 'node:test';
import { scriptedModel, startTestEnvironment } from 'midcourse/testing';
import { support } from './support.mjs';

test('a steer follows the look-up', async (t) => {
  const model = scriptedModel([{ tool: 'look_up', input: { orderId: '7' } }, 'Store credit issued.']);
  const env = await startTestEnvironment({ agents: [support], model });
  t.after(env.stop);
  const lookUp = env.hold('look_up');
  const job = await env.client.start('support', 'Refund order 7');
  await lookUp.reached();
  await job.steer('Store credit, not cash');
  lookUp.open();
  await job.result();
  assert.deepEqual(model.requests[1].steers, ['Store credit, not cash']);
});
