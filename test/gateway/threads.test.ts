import { randomUUID } from 'node:crypto';
import { askUserTool, ModelError } from '../../src/index.js';
import { calls, eventOf, eventsOf, gatedTool, outline, setUp, tool } from '../support/harness.js';
import { pathOf, serveGateway } from './serve-gateway.js';

const newKey = () => ({ 'idempotency-key': randomUUID() });

test('a job is started, steered and read, and retries on another gateway change nothing', async () => {
  const work = gatedTool('work');
  const { agents, requests } = await setUp([calls('work'), 'Done'], { tools: [work.tool] });
  const { get, post, http } = await serveGateway(agents);
  const other = await serveGateway(agents);
  const key = newKey();
  const job = await post('/jobs', { prompt: 'Do it', agent: null }, key);
  expect(job.status).toBe(201);
  const at = (rest) => pathOf(job.body.threadId, rest);
  await work.reached;

  const steer = await post(at('/steers'), { text: 'Frist', from: 'ops' }, key);
  expect(await other.post(at('/steers'), { text: 'Frist' }, key)).toEqual(steer);
  await http('PATCH', at(`/steers/${steer.body.id}`), { text: 'First' });
  await post(at('/steers'), { text: 'Never mind', id: 'a/b' });
  await http('DELETE', at('/steers/a%2Fb?from=ops'));
  expect((await get(at('/pending-steers'))).body.steers).toMatchObject([{ text: 'First', from: 'ops' }]);
  expect((await get(at('/status'))).body).toMatchObject({ phase: 'tools', pendingSteers: 1 });
  expect((await get(at(`/steers/${steer.body.id}/outcome?wait=1`))).status).toBe(204);
  expect((await get(at('/result?wait=1'))).status).toBe(204);
  work.open();

  expect((await get(at('/result'))).body).toMatchObject({ status: 'completed', text: 'Done' });
  expect((await get(at(`/steers/${steer.body.id}/outcome`))).body).toEqual({ status: 'delivered', turn: 1, step: 2 });
  expect((await get(at('/steers'))).body.steers[1].outcome).toEqual({
    status: 'withdrawn',
    reason: 'withdrawn by ops',
  });
  expect((await get(at('/transcript'))).body.entries).toHaveLength(5);
  expect(await other.post('/jobs', { prompt: 'Do it' }, key)).toEqual(job);
  expect(await other.post(at('/steers'), { text: 'Frist' }, key)).toEqual(steer);
  expect(await post(at('/steers'), { text: 'Late' }, newKey())).toMatchObject({ body: { code: 'thread-closed' } });
  expect(requests.map((request) => outline(request).at(-1))).toEqual(['user: Do it', 'steer: First']);
});

test.each(['a/b/steers', 'two words', '100% %2F %25', 'Zoë 注文 🙂', 'a?b#c+d\\e'])(
  'a thread can have the id %j',
  async (name) => {
    const { agents } = await setUp(['One', 'Two']);
    const { get, post } = await serveGateway(agents, { authorize: () => true, basePath: '/api/agents' });
    const id = `${name}${randomUUID()}`;
    const first = await post(pathOf(id, '/prompts'), { text: 'Hello', id: name });
    expect(first).toEqual({ status: 202, body: { threadId: id, id: name } });
    expect((await get(pathOf(id, `/messages/${encodeURIComponent(name)}/result`))).body.text).toBe('One');
    const second = await post(pathOf(id, '/messages'), { text: 'Again' });
    expect((await get(pathOf(id, `/messages/${second.body.id}/result`))).body).toMatchObject({ text: 'Two' });
    expect((await get(pathOf(id))).body).toMatchObject({ id, open: true });
    expect((await agents.thread(id).describe()).open).toBe(true);
  },
);

test('calls are approved, denied and answered, and the hook names the sender', async () => {
  const pay = tool('pay', ({ amount }) => `paid ${amount}`, { needsApproval: true });
  const question = { calls: [{ name: 'ask_user', input: { question: 'Why?' } }] };
  const { agents, thread, startJob, requests } = await setUp([calls('pay'), calls('pay'), question, 'Done'], {
    tools: [pay, askUserTool()],
  });
  const { get, post } = await serveGateway(agents, { authorize: () => ({ from: 'clerk', approve: true }) });
  await startJob();
  const decide = async (type, step, verb, body) => {
    await eventOf(thread, type, (event) => event.step === step);
    const [{ call }] = (await get(pathOf(thread.id, '/status'))).body.calls;
    await post(pathOf(thread.id, `/calls/${call}/${verb}`), { ...body, from: 'director' });
  };
  await decide('approval.requested', 1, 'approve', { input: { amount: 5 } });
  await decide('approval.requested', 2, 'deny', { reason: 'Once is enough' });
  await decide('question.asked', 3, 'answer', { text: 'Because' });
  await thread.result();

  expect(outline(requests[3]).join('\n')).toMatch(/paid 5.*Once is enough.*Because/s);
  expect((await eventsOf(thread)).flatMap(({ from }) => from ?? [])).toEqual(['clerk', 'clerk', 'clerk']);
});

test('a thread is paused, interrupted, closed, forked and resumed, each once for a key', async () => {
  const work = gatedTool('work');
  const { agents, thread, prompt, requests } = await setUp([calls('work'), 'Instead', 'Forked', 'Resumed'], {
    tools: [work.tool],
  });
  const { get, post } = await serveGateway(agents);
  const key = newKey();
  const twice = async (rest, body?, between?) => {
    const first = await post(pathOf(thread.id, rest), body, key);
    await between?.(first.body);
    expect(await post(pathOf(thread.id, rest), body, key)).toEqual(first);
    return first;
  };
  await prompt();
  await work.reached;
  await twice('/pause', undefined, () => post(pathOf(thread.id, '/unpause')));
  expect((await thread.status()).paused).toBe(false);
  await twice('/interrupt', { text: 'Stop that' });
  await post(pathOf(thread.id, '/close'));
  expect((await thread.result()).text).toBe('Instead');

  const finish = ({ threadId }) => agents.thread(threadId).result();
  const fork = await twice('/fork', { prompt: 'And this?' }, finish);
  expect((await finish(fork.body)).text).toBe('Forked');
  await twice('/resume', { prompt: 'More' }, finish);
  expect((await thread.result()).text).toBe('Resumed');
  expect(requests).toHaveLength(4);
  expect((await get('/threads?open=false&limit=1')).body.threads).toMatchObject([{ open: false }]);
});

test('a job that fails has a result', async () => {
  const generate = () => Promise.reject(new ModelError('auth', 'No key.'));
  const { agents } = await setUp([], { model: { id: 'broken', contextWindow: 100_000, generate } });
  const { get, post } = await serveGateway(agents);
  const { body } = await post('/jobs', { prompt: 'Do it' });
  expect(await get(pathOf(body.threadId, '/result'))).toMatchObject({ status: 200, body: { status: 'failed' } });
});

test('without a worker a steer is accepted and awaited, and a query says why it fails', async () => {
  const { agents, thread, prompt } = await setUp([], { noWorker: true });
  const { get, post } = await serveGateway(agents);
  await prompt();
  const { body } = await post(pathOf(thread.id, '/steers'), { text: 'Later' });
  expect((await get(pathOf(thread.id, `/steers/${body.id}/outcome?wait=1`))).status).toBe(204);
  expect(await get(pathOf(thread.id, '/status'))).toMatchObject({ status: 503, body: { code: 'no-worker' } });
});

test("a control's outcome is awaited by its id, and a retry is answered after the thread has closed", async () => {
  const { agents, thread, prompt, startWorker } = await setUp(['Hello'], { noWorker: true });
  const { get, post, http } = await serveGateway(agents);
  const at = (rest) => pathOf(thread.id, rest);
  const outcome = async ({ body }) => (await get(at(`/controls/${body.id}/outcome`))).body;
  await prompt();
  const pauses = [await post(at('/pause')), await post(at('/pause'))];
  expect((await get(at(`/controls/${pauses[0].body.id}/outcome?wait=1`))).status).toBe(204);
  await startWorker();
  expect(await outcome(pauses[1])).toEqual({ status: 'ignored', reason: 'the thread is already paused' });
  expect(await outcome(pauses[0])).toMatchObject({ status: 'applied', event: { type: 'thread.paused' } });
  expect(await outcome(await http('DELETE', at('/steers/none')))).toMatchObject({ status: 'ignored' });
  expect(await outcome({ body: { id: 'none' } })).toMatchObject({ status: 404, code: 'control-not-found' });

  await post(at('/unpause'));
  const key = newKey();
  const close = await post(at('/close'), {}, key);
  await thread.result();
  expect(await post(at('/close'), {}, key)).toEqual(close);
  expect((await post(at('/close'), {}, newKey())).body.code).toBe('thread-closed');
});
