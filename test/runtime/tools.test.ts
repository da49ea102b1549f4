import { z } from 'zod';
import { defineTool, withImages } from '../../src/index.js';
import { calls, collect, eventOf, eventsOf, gate, outline, setUp, tool } from '../support/harness.js';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const results = (request) => request.messages.filter(({ role }) => role === 'tool').map(({ text }) => text);

test('bad arguments, an unknown tool, a throw and a timeout each become a result, and the turn goes on', async () => {
  const ran: string[] = [];
  const typed = defineTool({
    name: 'typed',
    description: '',
    input: z.object({ count: z.number() }),
    execute: ({ count }) => ran.push(`typed ${count}`),
  });
  const throws = tool('throws', () => {
    ran.push('throws');
    throw new Error('disk is full');
  });
  const hangs = tool(
    'hangs',
    (_input, { signal }) => new Promise(() => signal.addEventListener('abort', () => ran.push('aborted'))),
    { timeoutMs: 50 },
  );
  const batch = {
    calls: [
      { name: 'typed', input: { count: 'three' } },
      { name: 'typed', arguments: '{"count": 3' },
      { name: 'typed', arguments: '[3]' },
      { name: 'made up: my secret', input: {} },
      { name: 'throws', input: {} },
      { name: 'hangs', input: {} },
    ],
  };
  const t = await setUp([batch, 'Done'], { tools: [typed, throws, hangs] });
  expect(await (await t.startJob()).result()).toMatchObject({ status: 'completed' });

  expect(results(t.requests[1])).toEqual([
    expect.stringMatching(/invalid arguments\. count: .*number/),
    expect.stringContaining('not valid JSON'),
    expect.stringContaining('must be a JSON object'),
    expect.stringContaining('The tools are: typed, throws, hangs'),
    expect.stringContaining('disk is full'),
    expect.stringMatching(/timed out after 0.05 s. It may still be running/),
  ]);
  expect(ran).toEqual(['throws', 'aborted']);
  const { events } = await t.handle.fetchHistory();
  const activities = events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
  expect(activities).toEqual(['midcourse:request', 'throws', 'hangs', 'midcourse:request']);
});

test('nothing runs from a reply that was cut at its length limit', async () => {
  const work = jest.fn();
  const cut = {
    stop: 'length',
    calls: [
      { name: 'work', input: {} },
      { name: 'work', arguments: '{"text": "ha' },
    ],
  };
  const t = await setUp([cut, 'Done'], { tools: [tool('work', work)] });
  await (await t.startJob()).result();
  expect(work).not.toHaveBeenCalled();
  expect(results(t.requests[1])).toEqual(Array(2).fill(expect.stringContaining('cut at its length limit')));
});

test('odd return values reach the model as text that no provider refuses', async () => {
  const circular: any = {};
  circular.self = circular;
  const values = [
    undefined,
    '  ',
    'half \ud83d',
    { big: 2n ** 64n, set: new Set([1]) },
    circular,
    withImages('shot', [{ mediaType: 'image/png', data: 'no' }]),
  ];
  const tools = values.map((value, index) => tool(`t${index}`, () => value, { trusted: true }));
  const t = await setUp([calls(...tools.map(({ name }) => name)), 'Done'], { tools, api: 'anthropic' });
  await (await t.startJob()).result();
  expect(results(t.requests[1])).toEqual([
    '(no output)',
    '(no output)',
    'half \ufffd',
    '{"big":"18446744073709551616","set":[1]}',
    expect.stringContaining('The call succeeded'),
    expect.stringContaining('A file was left out'),
  ]);
});

test.each(['chat', 'responses', 'anthropic'])('images in a prompt and in a result reach the %s API', async (api) => {
  const image = { mediaType: 'image/png', data: PNG };
  const t = await setUp([calls('shoot'), 'Done'], {
    api,
    tools: [tool('shoot', () => withImages('A screenshot', [image]))],
  });
  await (await t.prompt('Look', { images: [image] })).result();
  expect(t.requests.map(({ messages }) => messages.reduce((sum, { images = 0 }) => sum + images, 0))).toEqual([1, 2]);
});

test("tools and instructions read the thread's context, and calls get keys of our own when the model repeats its ids", async () => {
  const seen: any[] = [];
  const again = { calls: [{ name: 'work', input: {}, id: 'functions.work:0' }] };
  const t = await setUp([again, again, 'Done'], {
    instructions: ({ tenant }) => `You serve ${tenant}.`,
    tools: [tool('work', (_input, context) => void seen.push(context))],
  });
  await (await t.prompt('Go', { context: { tenant: 'acme' } })).result();
  expect(t.requests[2].system).toBe('You serve acme.');
  expect(seen).toMatchObject(Array(2).fill({ context: { tenant: 'acme' }, threadId: t.thread.id }));
  expect(seen[0].idempotencyKey).not.toBe(seen[1].idempotencyKey);
});

test('a result of 50 MB is cut inside the activity, once, and the model is told how to get more', async () => {
  const dump = jest.fn(() => `start${'é\n'.repeat(17_000_000)}end`);
  const t = await setUp([calls('dump'), 'Done'], { tools: [tool('dump', dump)] });
  await (await t.startJob()).result();
  const [text] = results(t.requests[1]);
  expect(text).toMatch(/start[^[]+\[\d+ of 34000008 characters cut here\. For the rest, ask for less[^\]]+\][^[]+end/);
  expect(JSON.stringify(text).length).toBeLessThan(65 * 1024);
  expect(dump).toHaveBeenCalledTimes(1);
});

test('a batch of 200 calls whose results add up to 10 MB completes, with bounded concurrency', async () => {
  const full = gate();
  let [running, most] = [0, 0];
  const read = tool('read', async ({ n }) => {
    most = Math.max(most, ++running);
    if (running === 16) full.open();
    await full.pass();
    running -= 1;
    return `#${n} ${'x'.repeat(50_000)}`;
  });
  const batch = { calls: Array.from({ length: 200 }, (_, n) => ({ name: 'read', input: { n } })) };
  const t = await setUp([batch, 'Done'], { tools: [read], modelOptions: { contextWindow: 1_000_000 } });
  expect((await (await t.startJob()).result()).status).toBe('completed');
  expect(results(t.requests[1]).map((text) => Number(/#(\d+)/.exec(text)[1]))).toEqual([...Array(200).keys()]);
  expect(most).toBe(16);
});

test('a batch whose inputs add up to 5 MB completes: what fits runs, and the model is told of the rest', async () => {
  const write = jest.fn(() => 'written');
  const batch = {
    calls: Array(50).fill({ name: 'write', input: { text: 'x'.repeat(100_000) } }),
    usage: { input: 9, output: 9 },
  };
  const t = await setUp([batch, 'Done'], { tools: [tool('write', write)] });
  expect((await (await t.startJob()).result()).status).toBe('completed');
  expect(write).toHaveBeenCalledTimes(7);
  expect(results(t.requests[1]).at(-1)).toContain('Send fewer or smaller calls');
});

test("a tool's progress reaches a live reader", async () => {
  const held = gate();
  // Live events are not stored, so it repeats itself until the reader has joined.
  const chatty = tool('chatty', (_input, { progress }) => {
    const repeating = setInterval(() => progress('halfway'), 20);
    return held.pass().finally(() => clearInterval(repeating));
  });
  const t = await setUp([calls('chatty'), 'Done'], { tools: [chatty] });
  await t.startJob();
  expect(await eventOf(t.thread, 'tool.progress')).toMatchObject({ tool: 'chatty', text: 'halfway' });
});

test('an inline tool schedules no activity, and has the same events', async () => {
  const t = await setUp([{ calls: [{ name: 'quick', input: { n: 1 } }] }, 'Done'], {
    tools: [tool('quick', undefined, { inline: true })],
  });
  await (await t.startJob()).result();
  expect(outline(t.requests[1]).at(-1)).toBe('result: quick done');
  expect(await eventsOf(t.thread, 'tool.')).toMatchObject([
    { type: 'tool.started', tool: 'quick', input: { n: 1 } },
    { type: 'tool.finished', status: 'ok', text: 'quick done' },
  ]);
  const { events } = await t.handle.fetchHistory();
  expect(events.filter((event) => event.activityTaskScheduledEventAttributes)).toHaveLength(2);
});

test('a tool with a task queue of its own waits for a worker there', async () => {
  const taskQueue = `files-${Math.random()}`;
  const t = await setUp([calls('local'), 'Done'], { tools: [tool('local', () => 'wrong machine', { taskQueue })] });
  await t.startJob();
  await eventOf(t.thread, 'tool.started');
  await t.startWorker({ taskQueue, agents: [{ ...t.agent, tools: [tool('local', () => 'right machine')] }] });
  await collect(t.thread.events());
  expect(outline(t.requests[1]).at(-1)).toBe('result: right machine');
});

test('a tool that has succeeded does not run again when the next request fails', async () => {
  const pay = jest.fn(() => 'paid');
  const t = await setUp([calls('pay'), { status: 500, headers: { 'retry-after-ms': '1' } }, 'Done'], {
    tools: [tool('pay', pay)],
  });
  expect((await (await t.startJob()).result()).text).toBe('Done');
  expect(pay).toHaveBeenCalledTimes(1);
});
