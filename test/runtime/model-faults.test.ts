import { z } from 'zod';
import { defineAgent, ModelError, withImages } from '../../src/index.js';
import {
  afterTest,
  calls,
  collect,
  eventOf,
  eventsOf,
  gate,
  gatedTool,
  inOrder,
  outline,
  setUp,
  tool,
} from '../support/harness.js';
import { assertExtends, startModelServer } from '../support/model-server/index.js';

const busy = (status = 503) => ({
  status,
  headers: { 'retry-after-ms': '1' },
  body: { error: { message: 'Overloaded' } },
});
const refusal = (status, error) => ({ status, body: { error } });

test('passing faults are retried with the same request, and a steer sent meanwhile waits for the next boundary', async () => {
  const steerThenFail = () => t.thread.steer('Meanwhile').then(() => busy(429));
  const t = await setUp([calls('work'), steerThenFail, busy(), { text: 'Cut', cut: true }, calls('work'), 'Done'], {
    tools: [tool('work')],
  });
  expect(await (await t.startJob()).result()).toMatchObject({ text: 'Done', steps: 3 });
  expect(t.requests[4].body).toEqual(t.requests[1].body);
  expect(outline(t.requests[5]).slice(-2)).toEqual(['result: work done', 'steer: Meanwhile']);
});

test('status shows what a retry waits for, the wait is bounded, and an interrupt ends it', async () => {
  const t = await setUp([{ ...busy(429), headers: { 'retry-after': '277403' } }]);
  await t.startJob();
  await eventOf(t.thread, 'model.started');
  let status;
  while (!status?.retrying?.nextAt) status = await t.thread.status();
  expect(status).toMatchObject({
    phase: 'model',
    step: 1,
    retrying: { attempt: 2, reason: expect.stringContaining('Overloaded') },
  });
  expect(Math.ceil((Date.parse(status.retrying.nextAt) - Date.now()) / 60_000)).toBe(5);
  await t.thread.interrupt();
  expect((await t.thread.result()).status).toBe('interrupted');
});

test("one thread's rate limit holds back another, which says why", async () => {
  const t = await setUp([{ ...busy(429), headers: { 'retry-after': '200' } }]);
  const jobs: any[] = [];
  for (const text of ['Refused', 'Held back']) {
    const job = await t.agents.start('test', text);
    while (!(await job.status()).retrying?.nextAt);
    jobs.push(job);
  }
  expect((await jobs[1].status()).retrying.reason).toContain('Overloaded');
  expect(t.requests).toHaveLength(1);
  for (const job of jobs) await job.interrupt();
  for (const job of jobs) expect((await job.result()).status).toBe('interrupted');
});

test('retries end after retryForMs', async () => {
  const t = await setUp(() => busy(), { limits: { retryForMs: 1 } });
  await expect(t.agents.run('test', 'Go')).rejects.toMatchObject({
    code: 'job-failed',
    message: expect.stringContaining('Overloaded'),
  });
});

test.each([
  ['a wrong key', refusal(401, { message: 'Incorrect API key' }), /key/i],
  ['a wrong model', refusal(404, { code: 'model_not_found', message: 'No such model' }), /model/i],
  ['a spent quota', refusal(429, { code: 'insufficient_quota', message: 'You exceeded your quota' }), /quota/i],
  ['a 400 with no body', { status: 400 }, /400/],
])("%s fails a job at once, with its result in the failure's details", async (_name, reply, reason) => {
  const t = await setUp([reply], { noWorker: true });
  await t.startJob();
  const steer = await t.thread.steer('Never delivered');
  await t.startWorker();
  const result = { status: 'failed', steps: 0, undelivered: [{ id: steer.id }], reason: expect.stringMatching(reason) };
  await expect(t.thread.result()).rejects.toMatchObject({ code: 'job-failed', result });
  await expect(t.handle.result()).rejects.toMatchObject({ cause: { type: 'TurnFailed', details: [result] } });
});

test('an address where nothing listens fails at once, unless that model has answered before', async () => {
  const t = await setUp([]);
  await t.server.close();
  await expect(t.agents.run('test', 'Go')).rejects.toMatchObject({ code: 'job-failed' });

  const usage = { inputTokens: 1, outputTokens: 1, cachedTokens: 0, reasoningTokens: 0 };
  const answer = { text: 'Up', calls: [], stop: 'end', usage };
  const generate = jest.fn().mockResolvedValue(answer).mockResolvedValueOnce(answer);
  generate.mockRejectedValueOnce(new ModelError('unreachable', 'Connection refused'));
  const flaky = await setUp([], { model: { id: 'own/model', contextWindow: 9000, generate } });
  await (await flaky.prompt()).result();
  expect((await (await flaky.prompt()).result()).status).toBe('completed');
  expect(generate).toHaveBeenCalledTimes(3);
});

test('an open thread survives a failed turn with its transcript and steers', async () => {
  const steerThenFail = () => t.thread.steer('Remember').then(() => ({ status: 401 }));
  const t = await setUp([calls('work'), steerThenFail, calls('work'), 'Done'], { tools: [tool('work')] });
  expect(await (await t.prompt()).result()).toMatchObject({ status: 'failed', undelivered: [{ text: 'Remember' }] });
  await (await t.prompt('Again')).result();
  expect(outline(t.requests[3])).toEqual([
    ...['user: Do it', 'calls: work', 'result: work done', 'user: Again'],
    ...['calls: work', 'result: work done', 'kept steer: Remember'],
  ]);
});

test.each([
  ['refusal', 'refused'],
  ['length', 'truncated'],
])(
  'a reply that stops for %s is no normal answer, and a blank one does not poison the thread',
  async (stop, status) => {
    const t = await setUp([{ stop, text: ' ' }, 'Fine'], { api: 'anthropic' });
    expect((await (await t.prompt()).result()).status).toBe(status);
    expect((await (await t.prompt()).result()).text).toBe('Fine');
  },
);

test('an empty reply is asked for again, a few times, and is never a success', async () => {
  const t = await setUp([{}, { text: '\n' }, 'Here', {}, {}, {}]);
  expect((await (await t.prompt()).result()).text).toBe('Here');
  expect(await (await t.prompt()).result()).toMatchObject({
    status: 'failed',
    reason: expect.stringContaining('3 empty replies'),
  });
});

test('a fallback on another API takes over for the rest of the turn, and the next turn goes back', async () => {
  const backup = await startModelServer(inOrder({ ...calls('work'), reasoning: 'Hm.' }, 'From the backup'));
  afterTest(() => backup.close());
  const t = await setUp([{ ...calls('work'), reasoning: 'Hm.' }, busy(), busy(), busy(), 'From the first'], {
    api: 'responses',
    tools: [tool('work')],
    fallbacks: [backup.model('anthropic')],
  });
  expect((await (await t.prompt()).result()).text).toBe('From the backup');
  expect((await (await t.prompt()).result()).text).toBe('From the first');
  expect(backup.violations).toEqual([]);
  assertExtends(backup.requests[0], backup.requests[1]);
});

test('a fallback that is too small does not end a job that can outlast the outage', async () => {
  const generate = () => Promise.reject(new ModelError('overflow', 'Request too large'));
  const t = await setUp([busy(), busy(), busy(), 'Back'], {
    fallbacks: [{ id: 'own/small', contextWindow: 9000, generate }],
  });
  expect((await t.agents.run('test', 'Go')).text).toBe('Back');
});

test('calls that are cut three times in a row end the turn', async () => {
  const cut = { stop: 'length', calls: [{ name: 'work', arguments: '{"a' }] };
  const t = await setUp([cut, cut, cut], { tools: [tool('work')] });
  expect(await t.agents.run('test', 'Go')).toMatchObject({ status: 'truncated', steps: 3 });
});

test('signed reasoning that the provider refuses is left out from then on', async () => {
  const stale = refusal(400, {
    type: 'invalid_request_error',
    message: 'Invalid `signature` in `thinking` block: bound to a different conversation',
  });
  const t = await setUp([{ ...calls('work'), reasoning: 'Hm.' }, stale, calls('work'), 'Done'], {
    api: 'anthropic',
    tools: [tool('work')],
  });
  await (await t.startJob()).result();
  expect(t.requests.map(({ body }) => JSON.stringify(body.messages).includes('"thinking"'))).toEqual([
    false,
    true,
    false,
    false,
  ]);
});

test('an image that the provider refuses is left out from then on', async () => {
  const shoot = tool('shoot', () => withImages('A screenshot', [{ mediaType: 'image/gif', data: 'R0lGODlh' }]));
  const bad = refusal(400, { type: 'invalid_request_error', message: 'Could not process image' });
  const t = await setUp([calls('shoot'), bad, 'Done', 'Later'], { api: 'anthropic', tools: [shoot] });
  await (await t.prompt()).result();
  await (await t.prompt()).result();
  expect(t.requests.map(({ messages }) => messages.some(({ images }) => images))).toEqual([false, true, false, false]);
});

test('usage adds up, with cached and reasoning tokens and their cost', async () => {
  const usage = { input: 1000, output: 100, cached: 600, reasoning: 40 };
  const price = { input: 10, output: 50, cachedInput: 1 };
  const t = await setUp(
    [
      { ...calls('work'), usage },
      { text: 'Done', usage },
    ],
    { tools: [tool('work')], modelOptions: { price } },
  );
  expect((await t.agents.run('test', 'Go')).usage).toEqual({
    inputTokens: 2000,
    outputTokens: 200,
    cachedTokens: 1200,
    reasoningTokens: 80,
    costUsd: 0.0192,
  });
});

describe('structured output', () => {
  const output = z.object({ total: z.number() });

  test('is validated, after a repair that is no boundary', async () => {
    const steerThenAnswer = () => t.thread.steer('Late').then(() => ({ text: '{"total": "seven"}' }));
    const t = await setUp([steerThenAnswer, '```json\n{"total": 7}\n```'], { output });
    const result = await t.agents.run(defineAgent({ name: 'test', model: t.model, output }), 'Add', {
      id: t.thread.id,
    });
    expect(result).toMatchObject({ status: 'completed', output: { total: 7 }, undelivered: [{ text: 'Late' }] });
    expect(t.requests[0].system).toContain('"total":{"type":"number"}');
    expect(outline(t.requests[1]).at(-1)).toMatch(/^user: Your answer does not match.*total: /);
  });

  test('fails after two repairs', async () => {
    const t = await setUp(['seven', 'seven', 'seven'], { output });
    await expect(t.agents.run('test', 'Add')).rejects.toThrow('does not match the output schema: it is not valid JSON');
  });
});

test('tokens reach a reader as they are produced, add nothing to history, and are voided by a retry', async () => {
  const [work, first, second] = [gatedTool('work'), gate(), gate()];
  const script = [
    calls('work'),
    { text: 'Doomed words', hold: first.pass(), cut: true },
    { reasoning: 'Hm.', text: 'Final words', hold: second.pass() },
  ];
  const t = await setUp(script, { tools: [work.tool] });
  const turn = await t.prompt();
  let shown = '';
  const types = new Set();
  for await (const event of turn.events()) {
    types.add(event.type);
    if (event.type === 'tool.started') work.open();
    if (event.type === 'model.retrying') shown = '';
    if (event.type === 'text.delta') shown += event.text;
    if (shown === 'Doomed words') first.open();
    if (shown === 'Final words') second.open();
  }
  expect(shown).toBe('Final words');
  expect([...types]).toEqual(expect.arrayContaining(['reasoning.delta', 'model.retrying']));
  expect(JSON.stringify(await collect(t.thread.events({ follow: false })))).not.toContain('Doomed');
  expect(await eventsOf(t.thread, 'model.started')).toHaveLength(2);
});

test('a model that reports no usage is asked once', async () => {
  const generate = jest.fn().mockResolvedValue({ text: 'Done', calls: [], stop: 'end' });
  const t = await setUp([], { model: { id: 'own/model', contextWindow: 9000, generate } });
  expect(await (await t.startJob()).result()).toMatchObject({ status: 'completed', text: 'Done' });
  expect(generate).toHaveBeenCalledTimes(1);
});
