import { once } from 'node:events';
import { createServer } from 'node:net';
import { Context } from '@temporalio/activity';
import { afterTest, calls, eventOf, eventsOf, gate, gatedTool, outline, setUp, tool } from '../support/harness.js';

const never = new Promise(() => {});

/** Points a worker at a Redis that hangs up on everyone, so that it shares a live channel with nobody. */
async function withoutChannel() {
  const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  afterTest(() => server.close());
  return { redisUrl: `redis://127.0.0.1:${(server.address() as any).port}` };
}

/** With no heartbeat in the test's time, only the live channel can bring a stop. */
const SILENT = { heartbeatMs: 3_600_000 };

test('by default a request and a call beat every 15 s, and count as lost after 32 s and 40 s', async () => {
  const timers = jest.spyOn(globalThis, 'setInterval');
  afterTest(() => timers.mockRestore());
  const t = await setUp([calls('work'), 'Done'], { tools: [tool('work')] });
  await (await t.startJob()).result();
  const { events } = await t.handle.fetchHistory();
  const scheduled = events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
  expect(scheduled.map(({ heartbeatTimeout }) => Number(heartbeatTimeout.seconds))).toEqual([32, 40, 32]);
  expect(timers.mock.calls.filter(([, ms]) => ms === 15_000)).toHaveLength(3);
});

test('heartbeatMs sets the pace, and a silent tool is kept alive', async () => {
  const work = gatedTool('work');
  const t = await setUp([calls('work'), 'Done'], { tools: [work.tool], workerOptions: { heartbeatMs: 1000 } });
  await t.startJob();
  await work.reached;
  for (const seen = new Set(); seen.size < 2; ) {
    const [pending] = (await t.handle.describe()).raw.pendingActivities;
    if (pending.lastHeartbeatTime) seen.add(String(pending.lastHeartbeatTime.seconds));
  }
  work.open();
  expect((await t.thread.result()).status).toBe('completed');
  await expect(t.startWorker({ heartbeatMs: 15 })).rejects.toThrow('heartbeatMs');
});

test.each([
  ['the live channel', async () => SILENT],
  ['its next heartbeat', async () => ({ ...(await withoutChannel()), heartbeatMs: 1000 })],
])('a tool on another worker hears of an interrupt by %s', async (_, optionsOf) => {
  const taskQueue = `other-${Math.random()}`;
  const started = gate();
  const execute = async (_input, { signal }) => {
    void started.pass();
    await once(signal, 'abort');
    return 'got halfway';
  };
  const t = await setUp([calls('work')], { tools: [tool('work', execute, { taskQueue })], workerOptions: SILENT });
  await t.startWorker({ taskQueue, ...(await optionsOf()) });
  await t.startJob();
  await started.reached;
  await t.thread.interrupt();
  expect((await t.thread.result()).status).toBe('interrupted');
  expect(await eventsOf(t.thread, 'tool.finished')).toMatchObject([{ text: expect.stringContaining('got halfway') }]);
});

/** The request stays on a worker that takes nothing new, and another runs the workflow. */
async function requestOnAnotherWorker(reply: object, options: object) {
  const t = await setUp([reply, 'Next'], { noWorker: true, workerOptions: SILENT });
  const first = await t.startWorker({ shutdownGraceTime: 600_000 });
  const turn = await t.prompt();
  await eventOf(t.thread, 'text.delta');
  first.worker.shutdown();
  await t.startWorker(options);
  return { ...t, turn };
}

test('a request on another worker is closed by the live channel', async () => {
  const t = await requestOnAnotherWorker({ text: 'Well', hold: never }, {});
  await t.thread.interrupt();
  await t.requests[0].closed;
  expect((await t.turn.result()).status).toBe('interrupted');
});

test('with no live channel a turn does not wait for a request that it has given up, and ignores its reply', async () => {
  const late = gate();
  const t = await requestOnAnotherWorker({ text: 'Well', hold: late.pass() }, await withoutChannel());
  await t.thread.interrupt();
  const { status, usage } = await t.turn.result();
  late.open();
  expect(status).toBe('interrupted');
  expect(usage.inputTokens).toBeGreaterThan(0);
  await (await t.prompt('Again')).result();
  expect((await t.thread.transcript()).map(({ text }) => text)).toEqual(['Do it', 'Again', 'Next']);
});

test('an idempotent call outlives any number of deploys, and starts once in the events', async () => {
  let started = gate();
  const keys: string[] = [];
  const execute = (_input, { signal, idempotencyKey }) => {
    expect(Context.current().info.attempt).toBe(1);
    void started.pass();
    return keys.push(idempotencyKey) > 6 ? 'done at last' : once(signal, 'abort');
  };
  const t = await setUp([calls('work'), 'Done'], {
    tools: [tool('work', execute, { idempotent: true })],
    noWorker: true,
  });
  await t.startJob();
  for (let deploys = 0; deploys < 6; deploys++) {
    const { stop } = await t.startWorker();
    await started.reached;
    started = gate();
    await stop();
  }
  await t.startWorker();
  await t.thread.result();
  expect(outline(t.requests[1]).at(-1)).toBe('result: done at last');
  expect(new Set(keys).size).toBe(1);
  expect(await eventsOf(t.thread, 'tool.')).toMatchObject([{ type: 'tool.started' }, { type: 'tool.finished' }]);
});
