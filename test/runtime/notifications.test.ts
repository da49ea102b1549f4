import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { agentTool, askUserTool, defineAgent, webhook } from '../../src/index.js';
import { eventually } from '../../src/system/eventually.js';
import { afterTest, assertReplays, calls, eventOf, gate, gatedTool, setUp, tool } from '../support/harness.js';

function listener(before = async (_event) => {}) {
  const heard: any[] = [];
  const onEvent = async (event, thread) => {
    await before(event);
    heard.push({ ...event, thread });
  };
  const until = async (type: string, times = 1) =>
    expect(await eventually(() => heard.filter((event) => event.type === type).length >= times, 80_000)).toBe(true);
  return { heard, until, workerOptions: { onEvent }, types: () => heard.map(({ type }) => type) };
}

test('it hears of approvals and questions while they wait, and of outcomes, turns and the close, in order', async () => {
  const { heard, until, workerOptions, types } = listener();
  const t = await setUp(
    [calls('pay'), { calls: [{ name: 'ask_user', input: { question: 'Which?' } }] }, 'Done', { status: 401 }],
    {
      tools: [tool('pay', undefined, { needsApproval: true }), askUserTool()],
      workerOptions,
    },
  );
  const turn = await t.prompt('Do it', { context: { tenant: 'acme' } });
  await until('approval.requested');
  await t.thread.approve(heard[0].call);
  await until('question.asked');
  await t.thread.steer('Blue');
  await turn.result();
  await (await t.prompt()).result();
  await t.thread.close();
  await until('thread.closed');

  expect(types()).toEqual([
    ...['approval.requested', 'approval.decided', 'question.asked', 'steer.delivered'],
    ...['turn.finished', 'turn.finished', 'thread.closed'],
  ]);
  expect(heard[5].result.status).toBe('failed');
  expect(heard[0].thread).toMatchObject({
    threadId: t.thread.id,
    agent: 'test',
    context: { tenant: 'acme' },
    labels: {},
  });
  expect(new Set(heard.map(({ thread }) => thread.id)).size).toBe(heard.length);
  await assertReplays(t.handle);
});

test('a listener that is down holds up no turn and no close, and then gets everything in order under the same ids', async () => {
  let isDown = true;
  const tried: string[] = [];
  const { heard, until, workerOptions } = listener(async (event) => {
    tried.push(event.cursor);
    if (isDown) throw new Error('Down');
  });
  const t = await setUp(['One', 'Two'], { workerOptions });
  await (await t.prompt()).result();
  await (await t.prompt()).result();
  await t.thread.close();
  await t.thread.result();
  expect(await eventually(() => tried.length > 0, 80_000)).toBe(true);
  await t.stopWorker();
  isDown = false;
  await t.startWorker();

  await until('thread.closed');
  expect(heard.map((event) => event.result?.text ?? event.type)).toEqual(['One', 'Two', 'thread.closed']);
  expect(tried[0]).toBe(heard[0].cursor);
});

test('it hears of a child, of a termination, and of a job whose agent was never found', async () => {
  const { heard, until, workerOptions } = listener();
  const work = gatedTool('work');
  const t = await setUp([{ calls: [{ name: 'helper', input: { task: 'Look' } }] }, 'Found', calls('work')], {
    tools: [agentTool('helper', { description: 'Delegates' }), work.tool],
    others: (model) => [defineAgent({ name: 'helper', model })],
    workerOptions,
  });
  await t.startJob();
  await Promise.all([work.reached, until('thread.closed')]);
  expect(heard[0]).toMatchObject({ result: { text: 'Found' }, thread: { agent: 'helper', parentId: t.thread.id } });
  await t.handle.terminate();
  await until('thread.closed', 2);
  expect(heard.at(-1)).toMatchObject({ reason: 'terminated', thread: { threadId: t.thread.id } });

  await t.agents.start(undefined, 'Do it');
  await until('thread.closed', 3);
  expect(heard.at(-2).result).toMatchObject({ status: 'failed', reason: expect.stringContaining('names no agent') });
});

test.each([
  ['cancelled', (t) => t.handle.cancel()],
  ['finished', (t) => t.thread.interrupt()],
])('it hears of a job that has %s before any worker has loaded its agent', async (reason, stop) => {
  const { heard, until, workerOptions, types } = listener();
  const t = await setUp([], { workerOptions, noWorker: true });
  await t.startJob();
  await stop(t);
  await t.startWorker();
  await until('thread.closed');
  expect(types()).toEqual(['turn.finished', 'thread.closed']);
  expect(heard).toMatchObject([{ result: { status: 'interrupted' } }, { reason, thread: { agent: 'test' } }]);
  await assertReplays(t.handle);
});

test('it hears of a job that is interrupted while its agent loads', async () => {
  const { until, workerOptions, types } = listener();
  const loading = gate();
  const t = await setUp([], { workerOptions, instructions: () => loading.pass().then(() => 'Late') });
  await t.startJob();
  await loading.reached;
  await t.thread.interrupt();
  await until('thread.closed');
  expect(types()).toEqual(['turn.finished', 'thread.closed']);
  loading.open();
});

test('a listener that hangs leaves slots for turns', async () => {
  const hanging = gate();
  const onEvent = jest.fn(hanging.pass);
  const t = await setUp(() => ({ text: 'Done' }), {
    workerOptions: { onEvent, maxConcurrentActivityTaskExecutions: 4 },
  });
  await t.agents.run('test', 'Do it');
  await hanging.reached;
  const [[, { signal }]] = onEvent.mock.calls as any;
  await Promise.all(Array.from({ length: 5 }, () => t.agents.run('test', 'Do it')));
  await t.agents.run('test', 'Do it');
  // A delivery that has timed out makes room for another.
  expect(onEvent.mock.calls.length === 1 || signal.aborted).toBe(true);
});

test('without onEvent a thread starts nothing', async () => {
  const t = await setUp(['Done']);
  await (await t.startJob()).result();
  const { events } = await t.handle.fetchHistory();
  expect(events.filter((event) => event.startChildWorkflowExecutionInitiatedEventAttributes)).toEqual([]);
});

test('webhook signs by the Standard Webhooks specification, and keeps its address out of history', async () => {
  const secret = `whsec_${randomBytes(32).toString('base64')}`;
  const received: any[] = [];
  const closed = gate();
  const server = createServer(async (request, response) => {
    const payload: any = new Webhook(secret).verify(await text(request), request.headers as any);
    received.push({ id: request.headers['webhook-id'], ...payload });
    response.writeHead(received.length === 1 ? 503 : 204).end();
    if (payload.type === 'thread.closed') void closed.pass();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  afterTest(() => server.close());
  const url = `http://127.0.0.1:${(server.address() as any).port}/hook-token`;
  const t = await setUp(['Done'], { workerOptions: { onEvent: webhook({ url, secret }) } });
  await t.startJob();
  await closed.reached;

  const { time } = await eventOf(t.thread, 'turn.finished');
  const finished = {
    id: received[0].id,
    type: 'turn.finished',
    timestamp: time,
    data: { threadId: t.thread.id, event: { result: { text: 'Done' } } },
  };
  expect(received).toMatchObject([finished, finished, { type: 'thread.closed' }]);
  server.close();
  server.closeAllConnections();
  await expect(webhook({ url, secret })(received[0].data.event, { id: 'a' } as any)).rejects.toThrow(
    /^The webhook cannot be reached \(\w+\)\.$/,
  );
  expect(() => webhook({ url, secret: 'hunter2' })).toThrow(/^(?!.*hunter2).*"secret"/);
  expect(() => webhook({ url: 'ftp://example.com', secret })).toThrow('"url"');
});

test('after a hand-over it names the agent that had the turn', async () => {
  const { heard, until, workerOptions } = listener();
  const t = await setUp(['One', 'Two'], {
    others: (model) => [defineAgent({ name: 'billing', model })],
    workerOptions,
  });
  await (await t.prompt()).result();
  await (await t.thread.handOver('billing')).outcome();
  await (await t.prompt()).result();
  await until('turn.finished', 2);
  expect(heard.map(({ thread }) => thread.agent)).toEqual(['test', 'billing']);
});
