import { randomUUID } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { z } from 'zod';
import { connect } from '../../src/client/index.js';
import {
  agentTool,
  askUserTool,
  backgroundTools,
  defineAgent,
  notesTool,
  withImages,
  workflowTool,
} from '../../src/index.js';
import {
  calls,
  collect,
  eventOf,
  eventsOf,
  folderStore,
  gate,
  gatedTool,
  inOrder,
  isSummaryRequest,
  noise,
  outline,
  setUp,
  tool,
} from '../support/harness.js';
import { useQuickTurns } from '../support/temporal.js';

const { encrypting } = require('../operations/aes-codec.cjs');

useQuickTurns();

const call = (name: string, input = {}) => ({ calls: [{ name, input }] });
const kinds = (report) => report.differences.map(({ kind }) => kind);

/** Like `setUp`, but `again` gives the model a new script, and reruns. */
async function record(replies: any[], options = {}) {
  let respond = inOrder(...replies);
  const world = await setUp((request) => respond(request), options);
  const again = async (script: any[], rerunOptions = {}, source = world.thread) => {
    respond = inOrder(...script);
    const before = world.requests.length;
    const report = await source.rerun(rerunOptions);
    return { report, requests: world.requests.slice(before) };
  };
  return { ...world, again };
}

/** A request's body with its ids numbered in order. */
function shapeOf({ body, messages }) {
  const ids = messages.flatMap((message) => message.calls?.map(({ id }) => id) ?? []);
  return ids.reduce((text, id, index) => text.replaceAll(id, `call-${index}`), JSON.stringify(body));
}

test('the model is asked exactly as it was: roles, images, an urgent steer, a background result, an interrupt', async () => {
  const [slow, held, asked] = [gatedTool('slow'), gatedTool('held'), gate()];
  const shot = tool('shot', () => withImages('A picture', [noise(50)]));
  const script = [calls('shot', 'slow'), 'Waiting', calls('held'), 'Stopped', 'Bye'];
  const givenUp = () => asked.pass().then(() => ({ text: 'Never read' }));
  const { prompt, thread, requests, again } = await record([givenUp, ...script], {
    tools: [shot, slow.tool, held.tool],
    instructions: ({ tenant }) => `Serve ${tenant}.`,
  });
  await prompt('Do it', { images: [noise(40)], context: { tenant: 'acme' } });
  await asked.reached;
  await thread.steer('At once', { urgent: true, role: 'operator' });
  await slow.reached;
  await eventOf(thread, 'tool.finished');
  await thread.steer('Build 88 failed', { role: 'event', images: [noise(30)] });
  await thread.steer('Hurry', { urgent: true });
  await eventOf(thread, 'model.finished', ({ step }) => step === 2);
  slow.open();
  await held.reached;
  await thread.steer('Taken along');
  await thread.interrupt({ text: 'Stop that' });
  await eventOf(thread, 'turn.finished', ({ turn }) => turn === 2);
  await (await prompt('Thanks')).result();
  const recorded = requests.slice(1);

  const { report, requests: played } = await again(script);
  expect(played.map(shapeOf)).toEqual(recorded.map(shapeOf));
  expect(report.differences).toEqual([]);
  expect(report.rerun.turns.map(({ status }) => status)).toEqual(['interrupted', 'completed', 'completed']);
  expect(report.rerun.turns).toEqual(report.recorded.turns);
});

test('nothing happens for real, the thread is unchanged, and no list shows the rerun', async () => {
  const happened: string[] = [];
  const script = [
    {
      calls: [
        { name: 'pay', input: {} },
        { name: 'quick', input: {} },
        { name: 'ask_user', input: { question: 'Sure?' } },
        { name: 'child', input: { task: 'Help' } },
      ],
    },
    'Done',
    'Really done',
  ];
  const effect = (name: string, options = {}) => tool(name, () => String(happened.push(name)), options);
  const answering = (text: string) => ({
    id: 'child',
    contextWindow: 10_000,
    generate: async () => ({ text: `${text} ${happened.push('child')}`, calls: [], stop: 'end', usage: {} }),
  });
  const child = defineAgent({ name: 'child', model: answering('Helped') as any });
  const ship = workflowTool({ name: 'ship', description: 'Ship', input: z.object({}), workflowType: 'ship' });
  const middleware = {
    model: (request, _place, next) => next({ ...request, system: `${request.system} Redacted.` }),
    tool: (given, _place, next) => happened.push('tool hook') && next(given),
    finish: ({ text }) => (happened.push('finish hook') && text === 'Done' ? { retry: 'Look again' } : undefined),
  };
  const { startJob, thread, handle, agents, taskQueue, requests, again } = await record(script, {
    tools: [
      effect('pay', { needsApproval: true }),
      effect('quick', { inline: true }),
      askUserTool(),
      agentTool(child, { description: 'Helps' }),
      ship,
    ],
    middleware: [middleware],
    workerOptions: { onEvent: ({ type }, { threadId }) => void happened.push(`${threadId} ${type}`) },
  });
  await startJob();
  await thread.approve((await eventOf(thread, 'approval.requested')).call);
  await thread.answer((await eventOf(thread, 'question.asked')).call, 'Yes');
  await thread.result();
  const ends = () => happened.filter((what) => what.endsWith('thread.closed')).length;
  while (ends() < 2) await handle.describe();
  const [before, recorded, history] = [[...happened], [...requests], await handle.fetchHistory()];

  // While it runs, its own history shows all that it does.
  let started: string[] = [];
  const look = async () => {
    const query = `WorkflowType = "agentRerun" AND TaskQueue = "${taskQueue}"`;
    let found: any[] = [];
    while (found.length === 0) found = await collect(agents.temporal.workflow.list({ query }));
    const { events } = await agents.temporal.workflow.getHandle(found[0].workflowId).fetchHistory();
    started = events.flatMap((event) => {
      const local = event.markerRecordedEventAttributes?.details?.data?.payloads?.[0]?.data;
      if (local) return JSON.parse(Buffer.from(local).toString()).activity_type;
      const other = event.startChildWorkflowExecutionInitiatedEventAttributes ?? event.markerRecordedEventAttributes;
      return event.activityTaskScheduledEventAttributes?.activityType.name ?? (other ? JSON.stringify(other) : []);
    });
    const listed = (await agents.list()).filter((each) => each.taskQueue === taskQueue);
    expect(listed.map(({ id }) => id).filter((id) => !id.startsWith(thread.id))).toEqual([]);
    return { text: 'Really done' };
  };
  const { report, requests: played } = await again([script[0], 'Done', look]);
  expect(report.differences).toEqual([]);
  expect(played.map(shapeOf)).toEqual(recorded.map(shapeOf));
  expect(new Set(started)).toEqual(new Set(['midcourse:definition', 'midcourse:request']));

  const stopped = await again([{ calls: [...script[0].calls, { name: 'ship', input: {} }] }]);
  expect(stopped.report.differences).toEqual([
    { kind: 'unrecorded-call', turn: 1, step: 1, text: 'It called ship {}, which has no recording.' },
  ]);
  expect(stopped.report.rerun.turns[0].status).toBe('unfinished');
  expect(happened).toEqual(before);
  expect(await handle.fetchHistory()).toEqual(history);
});

test.each([
  ['anthropic', { tools: [{ type: 'mcp_toolset', mcp_server_name: 'shop' }], mcp_servers: [{ name: 'shop' }] }],
  ['responses', { tools: [{ type: 'mcp', server_label: 'shop', require_approval: 'never' }] }],
])("a provider's own tools would run for real, so a rerun on the %s API has none", async (api, body) => {
  const script = [call('look'), 'Done'];
  const options = { api, modelOptions: { body }, tools: [tool('look', () => 'Seen')] };
  const { startJob, thread, requests, again } = await record(script, options);
  await startJob();
  await thread.result();
  expect(JSON.stringify(requests[0].body)).toContain('shop');
  const { report, requests: played } = await again(script);
  expect(report.differences).toEqual([]);
  expect(JSON.stringify(played.map((request) => request.body))).not.toContain('shop');
});

test('what counts as a difference', async () => {
  let polls = 0;
  const [a, b, mail] = [call('a', { x: 1, y: 2 }), call('b'), call('mail', { to: 'me', body: 'Hi' })];
  const tools = [tool('a', () => `poll ${++polls}`), tool('b'), tool('mail')];
  const { startJob, thread, again } = await record([a, a, b, mail, 'Done'], { tools });
  await startJob();
  await thread.result();
  const kindsOf = async (script, options?) => kinds((await again(script, options)).report);

  const together = { calls: [a, call('a', { y: 2, x: 1 }), b].flatMap((reply) => reply.calls) };
  const { report, requests } = await again([call('unknown'), together, mail, 'All done']);
  expect(report.differences).toEqual([]);
  expect(outline(requests[2]).slice(-3)).toEqual(['result: poll 1', 'result: poll 2', 'result: b done']);
  expect([report.recorded.steps, report.rerun.steps]).toEqual([5, 4]);
  expect(report.rerun.usage.inputTokens).toBe(requests.reduce((sum, { tokens }) => sum + tokens, 0));

  expect(await kindsOf([together, mail, 'All done'], { compareAnswers: true })).toEqual(['answer']);
  expect(await kindsOf([a, a, a])).toEqual(['unrecorded-call']);
  expect(await kindsOf([together, 'Done'])).toEqual(['missing-call']);
  const skipping = await again([a, a, mail, 'Done']);
  expect(skipping.report.differences).toMatchObject([{ kind: 'missing-call', step: 3 }]);
  expect(await kindsOf([a, a, mail, b, 'Done'])).toEqual(['order']);
  expect(await kindsOf([together, mail, { text: 'No', stop: 'refusal' }])).toEqual(['status']);
  expect(await kindsOf([{ status: 401 }])).toEqual(['status']);
  const reworded = call('mail', { to: 'me', body: 'Hello' });
  expect(await kindsOf([together, reworded])).toEqual(['unrecorded-call']);
  expect(await kindsOf([together, reworded, 'Done'], { ignore: ['mail.body'] })).toEqual([]);
  expect(await kindsOf([together, call('mail', { to: 'you' })], { ignore: ['mail.body'] })).toEqual([
    'unrecorded-call',
  ]);
  expect(polls).toBe(2);
});

test('structured output is compared, apart from the fields that are ignored', async () => {
  const answer = (refund: boolean, why: string) => JSON.stringify({ refund, why });
  const output = z.object({ refund: z.boolean(), why: z.string() });
  const { startJob, thread, again } = await record(['No JSON', answer(true, 'Broken')], { output });
  await startJob();
  await thread.result();
  const ignore = ['output.why'];
  expect(kinds((await again([answer(true, 'Damaged')], { ignore })).report)).toEqual([]);
  expect(kinds((await again(['No', 'JSON', answer(false, 'Broken')], { ignore })).report)).toEqual(['output']);
});

test('a name to ignore must be of the recording, or of the agent that plays it', async () => {
  const respond = ({ messages }) => (messages.length > 1 ? { text: '{}' } : call('mail', { body: 'Hi' }));
  const mailWith = (fields) => tool('mail', undefined, { input: z.object(fields) });
  const later = {
    name: 'later',
    tools: [mailWith({ body: z.string(), cc: z.array(z.object({ name: z.string() })).optional() })],
    output: z.object({ why: z.string().optional() }),
  };
  const { startJob, thread } = await setUp(respond, {
    tools: [mailWith({ body: z.string() }), tool('unused')],
    others: (model) => [defineAgent({ ...later, model })],
  });
  await startJob();
  await thread.result();
  await expect(thread.rerun({ ignore: ['mail.bdoy'] })).rejects.toThrow(/"mail\.bdoy".* mail\.body/);
  await expect(thread.rerun({ ignore: ['mail', 'mial'] })).rejects.toMatchObject({ code: 'invalid-input' });
  const ignore = ['unused', 'mail.cc.name', 'output', 'output.why'];
  expect(kinds(await thread.rerun({ agent: 'later', ignore }))).toEqual([]);
});

test('a steer follows the same work, and can be left out or reworded', async () => {
  const b = gatedTool('b');
  const { startJob, thread, again } = await record([call('a'), call('b'), 'Credit'], { tools: [tool('a'), b.tool] });
  await startJob();
  await b.reached;
  await thread.steer('Store credit', { id: 'mine' });
  b.open();
  await thread.result();
  const lastOf = async (options) => outline((await again([calls('a', 'b'), 'Done'], options)).requests[1]).at(-1);

  expect(await lastOf({})).toBe('steer: Store credit');
  expect(await lastOf({ steers: { mine: 'A voucher' } })).toBe('steer: A voucher');
  expect(await lastOf({ steers: { mine: null } })).toBe('result: b done');
  expect(kinds((await again([call('a'), 'Done'])).report)).toEqual(['missing-call', 'missed-steer']);
  await expect(thread.rerun({ steers: { yours: null } })).rejects.toMatchObject({
    code: 'steer-not-found',
    message: expect.stringContaining('Its steers are mine.'),
  });
});

test('without its urgent steer a call gives its real result, and one that was skipped has no recording', async () => {
  const slow = gatedTool('slow');
  const { startJob, thread, again } = await record([calls('slow', 'pay'), 'Waiting', 'Done'], {
    tools: [slow.tool, tool('pay')],
    toolExecution: 'sequential',
  });
  await startJob();
  await slow.reached;
  await thread.steer('Do not pay', { id: 'stop', urgent: true });
  await eventOf(thread, 'model.finished', ({ step }) => step === 2);
  slow.open();
  await thread.result();
  const steers = { stop: null };

  expect((await again([calls('slow', 'pay')], { steers })).report.differences).toMatchObject([
    { kind: 'unrecorded-call', text: expect.stringContaining('pay') },
  ]);
  const { report, requests } = await again([calls('slow'), 'Done'], { steers });
  expect(outline(requests[1]).at(-1)).toBe('result: slow done');
  expect(report.differences).toEqual([]);
});

test("a background call is known by the rerun's own id, and a limit ends a turn that still has one", async () => {
  const job = tool('job', (_input, { signal }) => new Promise((done) => signal.addEventListener('abort', done)), {
    background: true,
  });
  const cancel = backgroundTools().find(({ name }) => name.startsWith('cancel')).name;
  const cancelIt = ({ messages }) => call(cancel, { call: /as call "(\w+)"/.exec(messages.at(-1).text)[1] });
  const untilReported = ({ messages }) => ({ text: /has ended/.test(JSON.stringify(messages)) ? 'Done' : 'Waiting' });
  const script = [call('job'), cancelIt, untilReported, untilReported];
  const tools = [job, ...backgroundTools()];
  const others = (model) => [defineAgent({ name: 'brief', model, tools, limits: { maxSteps: 1 } })];
  const { startJob, thread, again } = await record(script, { tools, others });
  await startJob();
  await thread.result();

  expect((await again(script)).report.differences).toEqual([]);
  const { report } = await again(script, { agent: 'brief' });
  expect(kinds(report)).toEqual(['status']);
  expect(report.rerun).toMatchObject({ agents: ['brief'], turns: [{ status: 'limit' }] });
});

test('other instructions, and a smaller window that compacts and keeps the notes', async () => {
  const notes = notesTool();
  const script = [call(notes.name, { notes: 'Remember this' }), ...[1, 2, 3, 4, 5, 6].map((n) => call('read', { n }))];
  const tools = [notes, tool('read', () => 'words '.repeat(5000))];
  const others = (model) => [defineAgent({ name: 'small', model: { ...model, contextWindow: 6000 }, tools })];
  const { startJob, thread, again } = await record([...script, 'Done'], { tools, others });
  await startJob();
  await thread.result();

  const next = inOrder(...script, 'Done');
  const respond = (request) => (isSummaryRequest(request) ? { text: 'So far, so good.' } : next(request));
  const { report, requests } = await again(Array(30).fill(respond), { agent: 'small', instructions: 'Be brief.' });
  expect(report.differences).toEqual([]);
  expect(requests[0].system).toMatch(/^Be brief\./);
  expect(requests.at(-1).messages[0].text).toMatch(/So far, so good\..*Remember this/s);
});

test('with a store and a codec, across rollovers on both sides, and it leaves nothing behind', async () => {
  const store = folderStore();
  const read = tool('read', ({ n }) => withImages(`${n} ${'x'.repeat(70_000)}`, n === 1 ? [noise(2000)] : []));
  const batch = (from: number) => ({
    calls: [0, 1, 2, 3, 4, 5, 6].map((n) => ({ name: 'read', input: { n: from + n } })),
  });
  const usage = { input: 10, output: 1 };
  const script = [...[0, 10, 20, 30, 40, 50, 60].map((from) => ({ ...batch(from), usage })), 'Done'];
  const { startJob, thread, agents, taskQueue, requests, again } = await record(script, {
    tools: [read],
    store: store.url,
    dataConverter: encrypting('secret'),
    modelOptions: { contextWindow: 5_000_000 },
  });
  await startJob({ text: 'Look', images: [noise(3000)] } as any);
  await thread.result();
  expect(new Set((await eventsOf(thread)).map(({ runId }) => runId)).size).toBeGreaterThan(1);
  const files = () =>
    readdirSync(store.folder, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  const [recorded, stored] = [requests.at(-1), files().length];

  const query = `WorkflowType = "agentRerun" AND TaskQueue = "${taskQueue}"`;
  const executions = async () => (await collect(agents.temporal.workflow.list({ query }))).length;
  const onceRolledOver = async () => {
    while ((await executions()) < 2);
    return { text: 'Done' };
  };
  const { report, requests: played } = await again([...script.slice(0, -1), onceRolledOver], {
    instructions: 'Do the task.',
  });
  expect(report.differences).toEqual([]);
  expect(shapeOf(played.at(-1)) === shapeOf(recorded)).toBe(true);
  expect(files().length).toBe(stored);
  while ((await executions()) > 0);
});

test('a fork, a resumed turn and a turn that is still running', async () => {
  const held = gatedTool('held');
  const { startJob, thread, again } = await record([call('a'), call('b'), 'Done', call('held')], {
    tools: [tool('a'), tool('b'), held.tool],
    limits: { maxSteps: 2 },
  });
  await startJob();
  expect((await thread.result()).status).toBe('limit');
  await thread.resume();
  await thread.result();
  const fork = await thread.fork({ step: 1, turn: 1, steer: 'Try this' });
  await held.reached;

  expect((await again([call('a'), call('b'), 'Done'])).report.differences).toEqual([]);
  const { report, requests } = await again([call('held')], {}, fork);
  expect(outline(requests[0])).toEqual(['user: Do it', 'calls: a', 'result: a done', 'steer: Try this']);
  expect(report).toMatchObject({ differences: [], rerun: { turns: [{ status: 'unfinished', steps: [{ step: 2 }] }] } });
});

test('each turn keeps its agent, and a later history alone gets its beginning from the store', async () => {
  const others = (model) => [defineAgent({ name: 'billing', instructions: 'Bill.', model })];
  const long = 'word '.repeat(4000).trim();
  const world = await record([long, 'Two', 'Three'], { others, store: folderStore().url });
  const { prompt, thread, agents, taskQueue, requests, again } = world;
  await (await prompt('One')).result();
  await (await prompt('Two')).result();
  await thread.handOver('billing');
  await (await prompt('Three')).result();

  const { report, requests: played } = await again([long, 'Two', 'Three']);
  expect(played.map(shapeOf)).toEqual(requests.slice(0, 3).map(shapeOf));
  expect(report.rerun.agents).toEqual(['test', 'billing']);

  const third = (await collect(agents.histories({ threadId: thread.id }))).slice(2, 3);
  const alone = await again(['Three'], {}, { rerun: () => agents.rerun(third) } as any);
  expect(alone.requests.map(shapeOf)).toEqual([shapeOf(requests[2])]);
  const storeless = await connect({ client: agents.temporal, taskQueue, store: '' });
  await expect(storeless.rerun(third)).rejects.toMatchObject({ code: 'store-unavailable' });
});

test('many threads, with progress, and a later query finds no more', async () => {
  let isChanged = false;
  const respond = ({ messages }) =>
    messages.length > 1 ? { text: 'Done' } : call('a', { n: isChanged && messages[0].text === 'two' ? 2 : 1 });
  const { agents, taskQueue } = await setUp(respond, { tools: [tool('a')] });
  const ids = ['one', 'two', 'three'].map((name) => `${name}-${randomUUID()}`);
  await Promise.all(ids.map((id) => agents.run('test', id.split('-')[0], { id })));
  const query = `TaskQueue = "${taskQueue}"`;
  while ((await collect(agents.temporal.workflow.list({ query }))).length < 3);
  isChanged = true;

  const progress: string[] = [];
  const results = await agents.rerunAll(query, { onProgress: ({ done, total }) => progress.push(`${done}/${total}`) });
  expect(progress).toEqual(['1/3', '2/3', '3/3']);
  expect(results.filter(({ report }) => report.differences.length > 0).map(({ threadId }) => threadId)).toEqual([
    ids[1],
  ]);
  expect((await agents.rerunAll(query)).map(({ threadId }) => threadId).sort()).toEqual(ids.sort());
  expect(await agents.rerunAll(query, { limit: 1 })).toHaveLength(1);
  const lenient = await agents.rerunAll(query, { ignore: ['a.n'] });
  expect(lenient.map(({ report }) => report.differences)).toEqual([[], [], []]);
  await expect(agents.rerunAll(query, { ignore: ['a.m'] })).rejects.toThrow('"a.m"');
  await expect(agents.rerunAll(query, { model: 'nonsense', concurrency: 2 })).rejects.toThrow('provider/name');
});

test('refusals name their cause, and an abort ends the request', async () => {
  const asked = gate();
  const { startJob, thread, agents, requests, again } = await record(['Done']);
  await expect(thread.rerun()).rejects.toMatchObject({ code: 'thread-not-found' });
  await startJob();
  await thread.result();
  const refusal = (options) => thread.rerun(options).catch(({ code, message }) => `${code}: ${message}`);
  const noWorker = refusal({ taskQueue: 'nobody' });

  expect(await refusal({ agnet: 'x' })).toMatch(/^invalid-input: .*agnet/);
  expect(await refusal({ steers: { a: 1 } })).toMatch(/^invalid-input: .*the steer "a"/);
  expect(await refusal({ model: 'nonsense' })).toMatch(/^invalid-config: .*provider\/name/);
  expect(await refusal({ agent: 'nobody' })).toMatch(/^invalid-config: No worker has the agent "nobody"/);
  await expect(agents.rerun('file.json' as any)).rejects.toMatchObject({ code: 'invalid-input' });
  await expect(agents.rerunAll('no such syntax')).rejects.toMatchObject({ code: 'invalid-input' });

  const stop = new AbortController();
  const aborted = again([() => asked.pass().then(() => ({ text: 'Late' }))], { signal: stop.signal });
  await asked.reached;
  stop.abort(new Error('Enough'));
  await expect(aborted).rejects.toThrow('Enough');
  await requests[1].closed;
  expect(await noWorker).toMatch(/^no-worker: .*"nobody"/);
  expect(requests).toHaveLength(2);
});
