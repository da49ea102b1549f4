import { connect } from '../../src/client/index.js';
import { eventually } from '../../src/system/eventually.js';
import { dynamicConfigArgs } from '../../src/testing/strict-limits.js';
import { openTestServer } from '../../src/testing/test-server.js';
import { project } from '../cli/project.js';
import { pathOf, serveGateway } from '../gateway/serve-gateway.js';
import { afterTest, calls, eventOf, eventsOf, gatedTool, setUp } from '../support/harness.js';
import { address } from '../support/temporal.js';
import { on, RATE_LIMIT, startProxy, threadBehindProxy } from './proxy.js';

const answers = () => ({ text: 'OK' });
const findingOf = ({ checks }, name: string) => checks.find(({ check }) => check === name);

/** `t`'s agent and task queue, on a server of their own. */
async function onOwnServer(t, config: object) {
  const server = await openTestServer({}, dynamicConfigArgs(config));
  afterTest(() => server.teardown());
  const agents = await connect({ address: server.address, taskQueue: t.taskQueue });
  afterTest(agents.close);
  return { agents, address: server.address };
}

test('status, list and doctor tell a failing workflow task from a missing worker, until it is cured', async () => {
  const t = await setUp(answers, { noWorker: true });
  const { agents, address } = await onOwnServer(t, {});
  const { run, json } = await project(answers, {}, { TEMPORAL_ADDRESS: address });
  const thread = agents.thread('broken');
  const turn = await thread.prompt('Go');
  await eventually(async () => (await agents.list()).length > 0, 30_000);
  await expect(thread.status()).rejects.toMatchObject({ code: 'no-worker' });
  expect((await run(['list'])).stderr).toContain(`No worker serves 1 open thread on the task queue "${t.taskQueue}"`);

  // As a worker with a broken codec or interceptor would, but without its pauses.
  const { workflowService } = agents.temporal;
  const worker = { namespace: 'default', identity: 'failing' };
  for (let attempt = 1; attempt <= 5; attempt++) {
    const { taskToken } = await agents.temporal.withDeadline(Date.now() + 70_000, () =>
      workflowService.pollWorkflowTaskQueue({ ...worker, taskQueue: { name: t.taskQueue } }),
    );
    await workflowService.respondWorkflowTaskFailed({
      ...worker,
      taskToken,
      cause: 14,
      failure: { message: 'No such key' },
    });
  }
  await eventually(async () => (await agents.list({ state: 'stuck' })).length > 0, 30_000);
  const stuck = { code: 'thread-stuck', message: expect.stringContaining('No such key') };
  await expect(thread.status()).rejects.toMatchObject(stuck);
  const { get } = await serveGateway(agents);
  expect(await get(pathOf(thread.id, '/status'))).toMatchObject({ status: 503, body: { code: stuck.code } });
  expect((await get(pathOf(thread.id))).body.stuck).toBe('No such key');
  const [status, list, doctor, steer] = await Promise.all([
    json('status', thread.id),
    run(['list']),
    json('doctor'),
    run(['steer', thread.id, 'Left']),
  ]);
  expect(status).toEqual({ error: stuck });
  expect(list.stdout).toMatch(/broken +stuck/);
  expect(list.stderr).not.toContain('No worker');
  expect(findingOf(doctor, 'threads')).toMatchObject({ status: 'warn', detail: expect.stringContaining('"broken"') });
  expect(steer.code).toBe(0);

  await t.startWorker({ address });
  expect((await turn.result()).status).toBe('completed');
  expect(await eventually(async () => (await agents.list({ state: 'stuck' })).length === 0, 30_000)).toBe(true);
});

test('status, list and doctor tell a throttled namespace from a missing worker', async () => {
  const proxy = await startProxy();
  // What a server turns away first.
  proxy.fault = on(/^Poll|GetWorkflowExecutionHistory$/, RATE_LIMIT);
  const t = await setUp(answers, { noWorker: true });
  await t.prompt();
  await eventually(async () => (await t.agents.list({ open: true })).length > 0, 30_000);
  const { run, start, json } = await project(answers, {}, { TEMPORAL_ADDRESS: proxy.address });
  const status = start(['status', t.thread.id]);
  const [list, doctor] = await Promise.all([run(['list']), json('doctor'), status.shows(/is throttling/)]);
  expect(list.stderr).toContain('is throttling the namespace');
  expect(findingOf(doctor, 'throttling')).toMatchObject({ status: 'warn' });
  await t.startWorker();
  const { code, stderr } = await status.exited;
  expect(code).toBe(0);
  expect(stderr + list.stderr).not.toContain('No worker');
});

test('a call that stays throttled can be aborted, and in the end is a typed error', async () => {
  const { proxy, thread } = await threadBehindProxy();
  proxy.fault = on(/./, RATE_LIMIT);
  const aborted = new AbortController();
  const [result, steer] = [thread.result({ signal: aborted.signal }), thread.steer('Left')].map((call) =>
    call.catch((e) => e),
  );
  await eventually(() => proxy.refused.length >= 6, 30_000);
  aborted.abort('Enough');
  expect(await result).toBe('Enough');
  const later = jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 60_000);
  expect(await steer.finally(() => later.mockRestore())).toMatchObject({ code: 'throttled' });
});

test('a start whose answer is lost, and whose retry is throttled, is still the same start', async () => {
  const proxy = await startProxy();
  const t = await setUp([], { noWorker: true });
  const agents = await connect({ address: proxy.address, taskQueue: t.taskQueue });
  afterTest(agents.close);
  let starts = 0;
  proxy.fault = (method) => (method === 'StartWorkflowExecution' && ++starts === 2 ? RATE_LIMIT : undefined);
  proxy.losesAnswer = (method) => method === 'StartWorkflowExecution' && starts === 1;
  const thread = await agents.start('test', 'Go');
  expect(starts).toBe(3);
  expect(await thread.describe()).toMatchObject({ open: true });
});

test('followers beyond the limit on requests that wait get every event, once and in order', async () => {
  const held = gatedTool('work');
  const t = await setUp([calls('work'), 'Done'], { tools: [held.tool], noWorker: true });
  const { agents, address } = await onOwnServer(t, { 'frontend.namespaceCount': 5 });
  await t.startWorker({ address, maxConcurrentWorkflowTaskPolls: 2, maxConcurrentActivityTaskPolls: 2 });
  const thread = await agents.start('test', 'Go');
  await held.reached;
  const seen = Array.from({ length: 8 }, (): string[] => []);
  const followers = seen.map(async (cursors) => {
    for await (const event of thread.events()) if ('cursor' in event) cursors.push(event.cursor);
  });
  const results = seen.map(() => thread.result());
  const before = (await eventsOf(thread)).length;
  await eventually(() => seen.every(({ length }) => length === before), 60_000);
  await thread.steer('Left');
  expect(await eventually(() => seen.every(({ length }) => length > before), 60_000)).toBe(true);
  held.open();
  await Promise.all(followers);
  const all = (await eventsOf(thread)).map(({ cursor }) => cursor);
  expect(seen).toEqual(seen.map(() => all));
  expect((await Promise.all(results)).map(({ text }) => text)).toEqual(seen.map(() => 'Done'));
});

test('steers, status, an interrupt and results get through on a namespace at its rate limit', async () => {
  const held = gatedTool('work');
  const t = await setUp([calls('work')], { tools: [held.tool], noWorker: true });
  const { agents, address } = await onOwnServer(t, { 'frontend.namespaceRPS': 10 });
  await t.startWorker({ address });
  const thread = await agents.start('test', 'Go');
  await held.reached;
  const sent = await Promise.all(Array.from({ length: 25 }, (_, index) => thread.steer(`Steer ${index}`)));
  expect(await thread.status()).toMatchObject({ pendingSteers: 25 });
  await thread.interrupt();
  await eventOf(thread, 'turn.interrupted');
  held.open();
  const { status, undelivered } = await thread.result();
  expect(status).toBe('interrupted');
  expect(undelivered.map(({ id }) => id).sort()).toEqual(sent.map(({ id }) => id).sort());
});

test('a server that loses its namespace for a moment is down, and has neither expired nor deleted anything', async () => {
  const { proxy, thread } = await threadBehindProxy();
  await thread.steer('Left');
  const lost = [5, 'Namespace default is not found.', 'NamespaceNotFoundFailure'] as const;
  for (const [methods, call] of [
    [/./, () => thread.steer('Right')],
    [/Signal/, () => thread.steer('Right')],
    [/History/, () => thread.transcript()],
    [/History/, () => thread.result()],
    [/Delete/, () => thread.delete()],
  ] as const) {
    proxy.fault = on(methods, [...lost]);
    await expect(call()).rejects.toMatchObject({ code: 'server-unreachable' });
  }
});

test('a namespace that was never there is a fault of the settings', async () => {
  const agents = await connect({ address, namespace: 'nowhere' });
  afterTest(agents.close);
  const missing = { code: 'invalid-config', message: expect.stringContaining('no namespace "nowhere"') };
  for (const call of [() => agents.thread('a').status(), () => agents.list(), () => agents.schedules.delete('a')])
    await expect(call()).rejects.toMatchObject(missing);
});
