import { agentTool, defineAgent, ModelError } from '../../src/index.js';
import { calls, eventOf, eventsOf, gate, isSummaryRequest, outline, setUp, tool } from '../support/harness.js';

const historyText = async (handle) =>
  JSON.stringify(await handle.fetchHistory(), (key, value) =>
    key === 'data' && !value.payloads ? Buffer.from(value, 'base64').toString() : value,
  );
const activitiesIn = async (handle) =>
  (await handle.fetchHistory()).events.filter((event) => event.activityTaskScheduledEventAttributes).length;

test('hooks wrap each request and call in order, inside the activities that there are anyway', async () => {
  const seen: string[] = [];
  const hooks = (name: string) => ({
    model(request, { threadId, turn, step, context }, next) {
      seen.push(`${name} model ${threadId === t.thread.id} ${turn}.${step} ${context.tenant}`);
      return next(request);
    },
    async tool(call, _place, next) {
      return `${name}(${await next({ ...call, input: { n: call.input.n + 1 } })})`;
    },
    finish: ({ text }) => void seen.push(`${name} finish ${text}`),
  });
  const source = { tools: async () => [tool('add', ({ n }) => n)] };
  const t = await setUp([{ calls: [{ name: 'add', input: { n: 1 } }] }, 'Done'], {
    tools: [source],
    middleware: [hooks('a'), hooks('b')],
  });
  await (await t.startJob('Do it', { context: { tenant: 'acme' } })).result();

  expect(outline(t.requests[1]).at(-1)).toBe('result: a(b(3))');
  expect(seen).toEqual([
    ...['a model true 1.1 acme', 'b model true 1.1 acme', 'a model true 1.2 acme', 'b model true 1.2 acme'],
    ...['a finish Done', 'b finish Done'],
  ]);
  expect(await activitiesIn(t.handle)).toBe(3);
});

test('what a tool hook redacts never reaches history, and a call that is deferred stays so', async () => {
  const redact = (text: string) => text.replaceAll(/4242\d+/g, '[card]');
  const hook = (call, _place, next) =>
    next(call).then(redact, (error) => Promise.reject(new Error(redact(error.message))));
  const tools = [
    tool('read', () => 'Card 42424242424242'),
    tool('fail', () => Promise.reject(new Error('Card 42424242424242 declined'))),
    tool('later', (_input, { defer }) => defer()),
  ];
  const t = await setUp([calls('read', 'fail', 'later'), 'Done'], { tools, middleware: [{ tool: hook }] });
  await t.startJob();
  await t.thread.complete((await eventOf(t.thread, 'tool.deferred')).call, { output: 'Late' });
  await t.thread.result();
  expect(outline(t.requests[1]).slice(2)).toEqual([
    'result: Card [card]',
    'result: Card [card] declined',
    'result: Late',
  ]);
  expect(await historyText(t.handle)).toContain('[card]');
  expect(await historyText(t.handle)).not.toContain('42424242424242');
});

test.each([
  ['throws', () => Promise.reject(new Error('Not allowed')), 'Not allowed'],
  ['answers by itself', () => 'Not allowed', 'Not allowed'],
  ['names another tool', (call, _place, next) => next({ ...call, name: 'other' }), 'middleware must pass on'],
])('a guard that %s lets no call through, a child agent neither', async (_, guard, told) => {
  const pay = jest.fn();
  const batch = { calls: [{ name: 'pay' }, { name: 'quick' }, { name: 'helper', input: { task: 'Pay' } }] };
  const t = await setUp([batch, 'Done'], {
    tools: [tool('pay', pay), tool('quick', pay, { inline: true }), agentTool('helper', { description: 'Pays' })],
    others: (model) => [defineAgent({ name: 'helper', model })],
    middleware: [{ tool: guard }],
  });
  await (await t.startJob()).result();
  expect(outline(t.requests[1]).slice(2)).toEqual(Array(3).fill(expect.stringContaining(told)));
  expect(pay).not.toHaveBeenCalled();
});

test('a call that is stopped while its guard thinks does not start', async () => {
  const [thinking, pay] = [gate(), jest.fn()];
  const guard = (call, _place, next) => thinking.pass().then(() => next(call));
  const t = await setUp([calls('pay')], { tools: [tool('pay', pay)], middleware: [{ tool: guard }] });
  await t.startJob();
  await thinking.reached;
  await t.thread.interrupt();
  await t.thread.result();
  thinking.open();
  await t.stopWorker();
  expect(pay).not.toHaveBeenCalled();
});

test.each([
  [() => Promise.reject(new Error('Over quota')), 'Over quota'],
  [(request, _place, next) => void next(request).catch(() => {}), 'gave no reply'],
])('a model hook that throws or gives nothing fails the turn at once, with no fallback', async (hook, reason) => {
  const fallback = { id: 'own/spare', contextWindow: 9000, generate: jest.fn() };
  const t = await setUp(['Unseen'], { middleware: [{ model: hook }], fallbacks: [fallback] });
  expect(await (await t.prompt()).result()).toMatchObject({
    status: 'failed',
    reason: expect.stringContaining(reason),
  });
  expect(fallback.generate).not.toHaveBeenCalled();
});

test('a fault of the provider passes through a hook and is retried, and a hook may answer by itself', async () => {
  const usage = { inputTokens: 5, outputTokens: 1, cachedTokens: 0, reasoningTokens: 0 };
  const model = (request, { step }, next) =>
    step === 1 ? next(request) : { text: 'Cached', calls: [], stop: 'end', usage };
  const t = await setUp([{ status: 503 }, { ...calls('work'), usage: { input: 10, output: 1 } }], {
    tools: [tool('work')],
    middleware: [{ model }],
  });
  expect(await (await t.startJob()).result()).toMatchObject({ text: 'Cached', usage: { inputTokens: 15 } });
});

test('modelInput gives what was sent, and history holds each change once', async () => {
  const sent: object[] = [];
  const model = (request, _place, next) => {
    request.system += ' Today is MONDAY.';
    for (const message of request.messages) message.text = message.text.replace('secret', 'HIDDEN');
    request.tools.pop();
    const { signal: _signal, onDelta: _onDelta, ...input } = request;
    sent.push(JSON.parse(JSON.stringify(input)));
    return next(request);
  };
  const t = await setUp([calls('work'), calls('work'), 'Done', 'Again'], {
    tools: [tool('work'), tool('spare')],
    middleware: [{ model }],
  });
  await (await t.prompt('A secret')).result();
  await (await t.prompt('More')).result();

  const positions = [
    [1, 1],
    [1, 2],
    [1, 3],
    [2, 1],
  ];
  for (const [index, [turn, step]] of positions.entries())
    expect(await t.thread.modelInput({ turn, step })).toEqual(sent[index]);
  expect(t.requests[2]).toMatchObject({ system: 'Do the task. Today is MONDAY.', tools: ['work'] });
  expect((await eventsOf(t.thread, 'model.finished')).map(({ sent }) => Object.keys(sent.parts).length)).toEqual([
    3, 0, 0, 3,
  ]);
  expect((await t.thread.transcript())[0].text).toBe('A secret');
});

test('modelInput says so of a request whose changes are not on record, and summaries go through the hooks', async () => {
  const steps: unknown[] = [];
  const model = (request, { step }, next) => {
    steps.push(step);
    return next({ ...request, system: step === 1 ? 'x'.repeat(300_000) : request.system });
  };
  const overflow = {
    status: 400,
    body: { error: { code: 'context_length_exceeded', message: 'maximum context length exceeded' } },
  };
  const t = await setUp(
    [
      { ...calls('work'), usage: { input: 9, output: 1 } },
      overflow,
      (request) => ({ text: String(isSummaryRequest(request)) }),
      'Done',
    ],
    { tools: [tool('work')], middleware: [{ model }] },
  );
  await (await t.startJob()).result();
  expect(steps).toEqual([1, 2, undefined, 2]);
  await expect(t.thread.modelInput({ turn: 1, step: 1 })).rejects.toThrow('too large to record');
});

describe('finish', () => {
  test('sends the agent back to work', async () => {
    let passes = false;
    const fix = tool('fix', () => {
      passes = true;
    });
    const finish = () => (passes ? undefined : { retry: 'The tests still fail.' });
    const t = await setUp(['Done?', calls('fix'), 'Done'], { tools: [fix], middleware: [{ finish }] });
    expect(await (await t.startJob()).result()).toMatchObject({ status: 'completed', text: 'Done' });
    expect(outline(t.requests[1]).at(-1)).toMatch(/^user: .*\nThe tests still fail\.$/);
  });

  test.each([
    [() => ({ retry: 'No' }), 11, 'The answer was not accepted: No'],
    [() => Promise.reject(new Error('No runner')), 1, 'The check of the answer failed: No runner'],
    [() => false, 1, 'finish must give nothing'],
  ])('never lets an unchecked answer complete', async (finish, steps, reason) => {
    const t = await setUp(() => ({ text: 'Done' }), { middleware: [{ finish }] });
    expect(await (await t.prompt()).result()).toMatchObject({
      status: 'failed',
      steps,
      reason: expect.stringContaining(reason),
    });
  });
});

test('a misspelt hook is refused', () => {
  const model: any = { id: 'own/model', contextWindow: 9000, generate() {} };
  expect(() => defineAgent({ name: 'a', model, middleware: [{ tools() {} } as any] })).toThrow('"tools"');
});

test.each(['anthropic', 'responses'])('on %s a hook can change replies that came with reasoning', async (api) => {
  async function model(request, _place, next) {
    for (const message of request.messages) message.text = message.text.replace('Ann', '[a customer]');
    const reply = await next(request);
    return { ...reply, calls: reply.calls.filter(({ name }) => name !== 'pay') };
  }
  const t = await setUp(
    [{ reasoning: 'Hm', ...calls('work', 'pay') }, { reasoning: 'So', text: 'Ann is next', ...calls('work') }, 'Done'],
    { api, tools: [tool('work'), tool('pay')], middleware: [{ model }], limits: { retryForMs: 1 } },
  );
  expect(await (await t.prompt()).result()).toMatchObject({ status: 'completed' });
  expect(t.requests[2].messages.at(-2).text).toBe('[a customer] is next');
});

test("a hook that tells one tenant to slow down holds back no other's requests", async () => {
  const refused = gate();
  const model = (request, { context }, next) => {
    if (context.tenant === 'quiet') return next(request);
    void refused.pass();
    throw new ModelError('transient', 'The quota of noisy is used up', { status: 429, retryAfterMs: 300_000 });
  };
  const t = await setUp(['Done'], { middleware: [{ model }], limits: { retryForMs: 1 } });
  await t.prompt('Do it', { context: { tenant: 'noisy' } });
  await refused.reached;
  expect(await t.agents.run('test', 'Do it', { context: { tenant: 'quiet' } })).toMatchObject({ text: 'Done' });
});

test("what a hook puts into a call's input stays out of history", async () => {
  const hook = (call, _place, next) => {
    call.input.headers.authorization = 'key-of-acme';
    return next(call);
  };
  const t = await setUp([{ calls: [{ name: 'get', input: { headers: {} } }] }, 'Done'], {
    tools: [tool('get', undefined, { inline: true })],
    middleware: [{ tool: hook }],
  });
  await (await t.startJob()).result();
  expect(await historyText(t.handle)).not.toContain('key-of-acme');
});
