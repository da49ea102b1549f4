import { randomBytes, randomUUID } from 'node:crypto';
import { connect } from '../../src/client/index.js';
import { ROOM } from '../../src/client/room.js';
import { pathOf, serveGateway } from '../gateway/serve-gateway.js';
import { afterTest, calls, eventOf, gatedTool, setUp, tool } from '../support/harness.js';
import { address } from '../support/temporal.js';
import { on, threadBehindProxy } from './proxy.js';

const large = () => randomBytes(45_000).toString('base64');
const codeOf = (sending: Promise<unknown>) =>
  sending.then(
    () => 'sent',
    ({ code, message }) => code ?? message,
  );

/** Edits from several clients at once, each with all of its own under way together. */
async function editMany(threadId: string, clients: number, each: number, text: () => string) {
  const floods = Array.from({ length: clients }, async () => {
    const agents = await connect({ address });
    afterTest(agents.close);
    const thread = agents.thread(threadId);
    return Promise.all(Array.from({ length: each }, () => codeOf(thread.editSteer('steer', text()))));
  });
  return new Set((await Promise.all(floods)).flat());
}

test('edits of 60 KB during one long call are refused before the history is full, and an interrupt still works', async () => {
  // A quarter of the real room, to be quick.
  const less = jest.replaceProperty(ROOM.message, 'bytes', 8e6);
  afterTest(() => less.restore());
  const held = gatedTool('work');
  const t = await setUp([calls('work'), 'Done'], { tools: [held.tool] });
  const turn = await t.prompt();
  await held.reached;
  await t.thread.steer('First', { id: 'steer' });
  // A busy worker's backlog also refuses some, so this goes on until the history does.
  const refusal = () =>
    t.thread.editSteer('steer', large()).then(
      () => '',
      ({ message }) => message,
    );
  do expect(['sent', 'thread-full']).toEqual(expect.arrayContaining([...(await editMany(t.thread.id, 2, 40, large))]));
  while (!/near the limits/.test(await refusal()));

  // What was under way, and the workflow's record of its backlog, come on top.
  expect((await t.handle.describe()).historySize).toBeLessThan(14e6);

  const { post } = await serveGateway(t.agents);
  const refused = await post(pathOf(t.thread.id, '/steers'), { text: large() });
  expect(refused).toMatchObject({ status: 429, body: { code: 'thread-full' } });
  await t.thread.interrupt();
  await eventOf(t.thread, 'turn.interrupted');
  held.open();
  expect((await turn.result()).status).toBe('interrupted');
  expect((await (await t.prompt('Again')).result()).status).toBe('completed');
});

test.each(['no worker is up', 'a worker holds its task'])(
  'a thread takes no more than one workflow task can record while %s',
  async (when) => {
    const t = await setUp([calls('work'), 'Done'], {
      tools: [tool('work')],
      noWorker: true,
    });
    const turn = await t.prompt();
    await t.thread.steer('First', { id: 'steer' });
    const { temporal } = t.agents;
    const poll = () =>
      temporal.workflowService.pollWorkflowTaskQueue({ namespace: 'default', taskQueue: { name: t.taskQueue } });
    // The task times out in the end, as with a worker that was lost.
    if (when === 'a worker holds its task') {
      for (let count = 0; count < 20; count++) await t.thread.editSteer('steer', large());
      await temporal.withDeadline(Date.now() + 70_000, poll);
    }
    // Quotes double in size each time that they are recorded.
    const quotes = () => '"'.repeat(30_000) + randomUUID();
    expect(await editMany(t.thread.id, 1, 80, quotes)).toEqual(new Set(['sent', 'thread-full']));
    await t.thread.pause();
    await t.thread.unpause();
    await t.startWorker();
    expect((await turn.result()).status).toBe('completed');
    await t.thread.steer(large());
  },
);

test('messages leave room among the signals for an interrupt, and other events do not count', async () => {
  const fewer = jest.replaceProperty(ROOM.message, 'signals', 50);
  afterTest(() => fewer.restore());
  const t = await setUp([], { noWorker: true });
  await t.prompt();
  for (let count = 0; count < 45; count++) await t.handle.signal('pause');
  const codes: string[] = [];
  for (let count = 0; count < 6; count++) codes.push(await codeOf(t.thread.steer('Left')));
  expect(codes).toEqual(['sent', 'sent', 'sent', 'sent', 'thread-full', 'thread-full']);
  await t.thread.interrupt();
});

test("the server's own limit on signals is a typed error", async () => {
  const { proxy, thread } = await threadBehindProxy();
  proxy.fault = on(/Signal/, [3, 'exceeded workflow execution limit for signal events']);
  await expect(thread.interrupt()).rejects.toMatchObject({ code: 'thread-full' });
});
