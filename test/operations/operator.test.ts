import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import { agentTool, askUserTool, defineAgent } from '../../src/index.js';
import { eventually } from '../../src/system/eventually.js';
import { CLI, cleanUpCli, cli, projectFolder } from '../support/cli.js';
import {
  assertReplays,
  calls,
  collect,
  eventOf,
  fillHistory,
  folderStore,
  gate,
  gatedTool,
  outline,
  rolledOver,
  setUp,
  tool,
} from '../support/harness.js';
import { address, useQuickTurns } from '../support/temporal.js';

// What an operator sees in the Temporal UI, in a list and in `status`, and whether doing as it says works.

useQuickTurns();
afterAll(cleanUpCli);

const refusal = (status: number, message: string, headers = {}) => ({ status, body: { error: { message } }, headers });
const overloaded = refusal(503, 'Overloaded', { 'retry-after-ms': '10' });
const pay = tool('pay', undefined, { needsApproval: true });

const detailsOf = async (handle) => (await handle.query('__temporal_workflow_metadata')).currentDetails as string;
const statusText = async ({ thread }) => (await cli(['status', thread.id], { cwd: projectFolder() })).stdout;

/** Waits until the attribute, the list, `status` and the details all say so, and gives the details. */
async function shown({ agents, thread, handle }, state: string) {
  const rowIn = async (state) => (await agents.list({ state })).find(({ id }) => id === thread.id);
  await eventually(() => rowIn(state), 60_000);
  expect((await handle.describe()).searchAttributes.MidcourseState).toEqual([state]);
  expect(await rowIn(state)).toMatchObject({ state });
  expect(Boolean(await rowIn('attention'))).toBe(!['idle', 'running'].includes(state));
  expect((await thread.status()).state).toBe(state);
  const details = await detailsOf(handle);
  expect(details).toMatch(RegExp(`^\\*\\*${state}\\*\\*`));
  return details;
}

/** Sends the first payload that the details offer for that signal. */
async function sendAdvised({ handle }, signal: string) {
  const [, , payload] = (await detailsOf(handle)).match(RegExp(`\`${signal}\` with (\`+)(.*?)\\1(?!\`)`));
  await handle.signal(signal, JSON.parse(payload.replace('…', 'Typed in').replace('NAME', 'test')));
}

/** Gives the command, as it is displayed, to a shell. */
function runAdvised(text: string, name: string) {
  const [command] = text.match(RegExp(`midcourse ${name} .*`));
  return promisify(execFile)('sh', ['-c', `midcourse() { "$NODE" "$CLI" "$@"; }; ${command}`], {
    cwd: projectFolder(),
    env: { ...process.env, TEMPORAL_ADDRESS: address, NODE: process.execPath, CLI },
  });
}

test('refused signals are listed with their reasons, the latest five, also after the turn has ended', async () => {
  const t = await setUp([calls('pay'), 'Paid'], { tools: [pay] });
  const turn = await t.prompt();
  const { call } = await eventOf(t.thread, 'approval.requested');
  await t.handle.signal('prompt', 7);
  await t.handle.signal('steer', { txt: 'Hurry', from: 'ann' });
  await t.handle.signal('approve', { call, amount: 100 });
  await t.handle.signal('deny', 'nothing');
  await t.handle.signal('aprove', call);
  await t.handle.signal('steer', { text: 'Hurry', turn: 9 });

  const details = await shown(t, 'waiting');
  expect(details).toMatch(/` steer ` from ` ann ` at .*txt/);
  expect(details).toMatch(/` approve ` at .*amount/);
  expect(details).toMatch(/` deny ` at .*call nothing is not awaiting approval/);
  expect(details).toMatch(/` aprove ` at .*there is no such signal/);
  expect(details).toMatch(/` steer ` at .*turn 9 is not running/);
  expect(await statusText(t)).toMatch(/refused {2}approve at .*amount/);

  await sendAdvised(t, 'approve');
  await turn.result();
  const signals = (await t.thread.status()).refusals.map(({ signal }) => signal);
  expect(signals).toEqual(['steer', 'approve', 'deny', 'aprove', 'steer']);
});

test.each([
  ['fails', refusal(401, 'Incorrect key'), {}, 'failed', 'Incorrect key'],
  ['reaches a limit', calls('look'), { limits: { maxSteps: 1 } }, 'limit', 'maxSteps'],
])('an open thread whose turn %s is failed, until the advised prompt', async (_, reply, options, status, why) => {
  const t = await setUp([reply as any, 'Done'], { tools: [tool('look')], ...options });
  await (await t.prompt()).result();
  expect(await shown(t, 'failed')).toMatch(RegExp(`Outcome: \\*\\*${status}\\*\\*: .*${why}`));
  expect((await t.thread.status()).outcome).toEqual({ status, reason: expect.stringContaining(why) });

  if (status === 'failed') await runAdvised(await statusText(t), 'prompt');
  else await sendAdvised(t, 'prompt');
  const idle = await shown(t, 'idle');
  expect(idle).toContain('Answer: ` Done `');
  expect(idle).not.toContain('`steer`');
});

test('a thread whose agent was never found is failed too, and its name stays out of the attributes', async () => {
  const t = await setUp(['Done']);
  await (await t.prompt('Do it', { agent: 'tset' })).result();
  expect(await shown(t, 'failed')).toContain('tset');
  expect((await t.handle.describe()).searchAttributes).not.toHaveProperty('MidcourseAgent');
  await sendAdvised(t, 'prompt');
  await shown(t, 'idle');
});

test('an outage that lasts is retrying, at the cost of one signal, and running once it is over', async () => {
  const [outage, work] = [gate(), gatedTool('work')];
  const script = [...Array(7).fill(overloaded), () => outage.pass().then(() => calls('work')), 'Done'];
  const t = await setUp(script, { tools: [work.tool] });
  await t.startJob();
  await outage.reached;
  expect(await shown(t, 'retrying')).toMatch(/Failing since .*Overloaded/);
  expect(await statusText(t)).toMatch(/state +retrying.*Overloaded.*outage +since/s);

  outage.open();
  await work.reached;
  expect(await shown(t, 'running')).not.toContain('Overloaded');
  work.open();
  expect(await t.thread.result()).toMatchObject({ text: 'Done' });
  const { events } = await t.handle.fetchHistory();
  expect(events.filter((event) => event.workflowExecutionSignaledEventAttributes)).toHaveLength(1);
  await assertReplays(t.handle);
});

test('one long wait is an outage at once, and the advised interrupt ends it', async () => {
  const t = await setUp([refusal(429, 'Slow down', { 'retry-after': '240' })]);
  await t.prompt();
  expect(await shown(t, 'retrying')).toContain('Slow down');
  await sendAdvised(t, 'interrupt');
  expect(await shown(t, 'idle')).toContain('Outcome: **interrupted**');
});

test('a call that waits for the store is an outage too', async () => {
  const store = folderStore();
  const dump = tool('dump', () => {
    store.down();
    return 'x'.repeat(200_000);
  });
  const t = await setUp([calls('dump'), 'Done'], { tools: [dump], store: store.url });
  await t.prompt();
  expect(await shown(t, 'retrying')).toMatch(/Failing since .*store/);
  store.up();
  await shown(t, 'idle');
});

test('what holds up a grandchild shows in the top thread, across a rollover, with the commands that go on', async () => {
  const [outage, last] = [gate(), gate()];
  const delegate = (name) => ({ calls: [{ name, input: { task: 'Pay' } }] });
  const t = await setUp(
    [
      ...[delegate('middle'), delegate('leaf'), { calls: [{ name: 'pay', input: { amount: 240 } }] }],
      { calls: [{ name: 'ask_user', input: { question: 'By card?' } }] },
      ...Array(5).fill(overloaded),
      () => outage.pass().then(() => ({ text: 'Paid' })),
      () => last.pass().then(() => ({ text: 'Paid' })),
      'Done',
    ],
    {
      tools: [agentTool('middle', { description: 'Delegate' })],
      others: (model) => [
        defineAgent({ name: 'middle', model, tools: [agentTool('leaf', { description: 'Delegate' })] }),
        defineAgent({ name: 'leaf', model, tools: [pay, askUserTool()] }),
      ],
    },
  );
  const holds = (cause) => eventually(async () => (await t.thread.status()).calls[0]?.hold?.cause === cause, 60_000);
  await t.startJob();
  await shown(t, 'waiting');
  const { runId } = await t.handle.describe();
  await fillHistory(t.handle);
  await rolledOver(t.handle, runId);
  const before = await t.agents.temporal.workflow.getHandle(t.thread.id, runId).describe();
  expect(before.searchAttributes.MidcourseState).toEqual(['continued']);
  const details = await shown(t, 'waiting');
  expect(details).toContain('awaits approval of ` pay {"amount":240} `');

  await t.agents.thread((await t.thread.status()).calls[0].hold.threadId).pause();
  await runAdvised(details, 'approve');
  await holds('paused');
  await runAdvised(await shown(t, 'waiting'), 'unpause');
  await holds('question');
  await runAdvised(await shown(t, 'waiting'), 'answer');
  await outage.reached;
  expect(await shown(t, 'retrying')).toContain('Overloaded');
  outage.open();
  await last.reached;
  await shown(t, 'running');
  last.open();
  expect(await t.thread.result()).toMatchObject({ text: 'Done' });
});

test('a failed job shows what is unknown and undelivered, and its command resumes it', async () => {
  const asked = gate();
  const hang = tool('charge', () => new Promise(() => {}), { timeoutMs: 50 });
  const script = [calls('charge'), () => asked.pass().then(() => refusal(401, 'Incorrect key')), 'Done'];
  const kit = await setUp(script, { tools: [hang] });
  const thread = await kit.agents.start('test', 'Charge it', { id: `-it's  \`a\` $HOME ${randomUUID()}` });
  const t = { ...kit, thread, handle: kit.agents.temporal.workflow.getHandle(thread.id) };
  await asked.reached;
  await thread.steer('By card', { id: 'late' });
  asked.open();
  await expect(thread.result()).rejects.toMatchObject({ code: 'job-failed' });

  const { call } = await eventOf(thread, 'tool.finished');
  const details = await shown(t, 'failed');
  expect(details).toMatch(/Outcome: \*\*failed\*\*: .*Incorrect key/);
  expect(details).toMatch(RegExp(`unknown outcome.*\n\n- \` charge \`, call \` ${call} \``));
  expect(details).toContain('**Undelivered steers: 1**\n\n- ` By card `, id `"late"`');
  const { stdout } = await cli(['status', '--', thread.id], { cwd: projectFolder() });
  expect(stdout).toMatch(RegExp(`state +failed.*Incorrect key.*unknown +${call} charge.*late: By card`, 's'));
  expect(stdout).toContain(details.match(/resume .*/)[0]);

  await runAdvised(details, 'resume');
  expect(await thread.result()).toMatchObject({ status: 'completed', text: 'Done' });
  expect(outline(t.requests.at(-1)).at(-1)).toBe('steer: By card');
  const isGone = async () => !(await t.agents.list({ state: 'attention' })).some(({ id }) => id === thread.id);
  expect(await eventually(isGone, 30_000)).toBe(true);
});

test('a job that reaches a limit is failed in `list` and `status` too, though Temporal calls it completed', async () => {
  const t = await setUp([calls('look')], { tools: [tool('look')], limits: { maxSteps: 1 } });
  await t.startJob();
  await t.thread.result();
  expect(await shown(t, 'failed')).toContain('midcourse resume');
  expect(await statusText(t)).toMatch(/state +failed.*result +limit.*midcourse resume/s);
  const { stdout } = await cli(['list', '--state', 'attention'], { cwd: projectFolder() });
  expect(stdout).toMatch(RegExp(`^${t.thread.id} +failed .* limit`, 'm'));
});

test.each([
  ['interrupted', (t) => t.thread.interrupt({ from: 'ann' }), '**closed**: '],
  ['cancelled', (t) => t.handle.cancel(), '**closed** (cancelled): '],
])('a job that was %s says so, and its command resumes it', async (_, stop, headline) => {
  const t = await setUp([calls('pay'), 'Done'], { tools: [pay] });
  await t.startJob();
  await eventOf(t.thread, 'approval.requested');
  await stop(t);
  await t.handle.result().catch(() => {});
  const details = await detailsOf(t.handle);
  expect(details).toContain(headline);
  expect(details).toContain('Outcome: **interrupted**');
  await runAdvised(details, 'resume');
  expect(await t.thread.result()).toMatchObject({ text: 'Done' });
});

test('each turn has its number, question, answer and outcome, and one query gives the conversation', async () => {
  const look = tool('look', () => t.thread.steer('Briefly', { from: 'ops', role: 'operator' }).then(() => 'Noise'));
  const t = await setUp([calls('look'), 'First answer', 'Second answer'], { tools: [look] });
  for (const text of ['First question', 'Second question']) await (await t.prompt(text, { from: 'ann' })).result();
  await shown(t, 'idle');

  const handles = (await collect(t.agents.histories({ threadId: t.thread.id }))).map(({ runId }) =>
    t.agents.temporal.workflow.getHandle(t.thread.id, runId),
  );
  const attributes = await Promise.all(handles.map(async (handle) => (await handle.describe()).searchAttributes));
  expect(attributes).toMatchObject([
    { MidcourseLabels: ['turn=1'] },
    { MidcourseLabels: ['turn=2'] },
    { MidcourseState: ['idle'], MidcourseLabels: ['turn=3'] },
  ]);
  const first = await detailsOf(handles[0]);
  expect(first).toContain('Task: ` First question `\n- Answer: ` First answer `\n- Outcome: **completed**');
  expect(first).not.toMatch(/steer|running/i);
  expect(await t.handle.query('conversation')).toEqual([
    'Turn 1, user "ann": First question',
    'Turn 1, operator "ops" (steer): Briefly',
    'Turn 1, agent: First answer',
    'Turn 2, user "ann": Second question',
    'Turn 2, agent: Second answer',
  ]);
});

test('every advised payload works as it is shown', async () => {
  const ask = { calls: [{ name: 'ask_user', input: { question: 'Why?' } }] };
  const t = await setUp([calls('pay'), ask, 'Done'], { tools: [pay, askUserTool()] });
  await t.prompt();
  const { call } = await eventOf(t.thread, 'approval.requested');
  expect(call).toMatch(/^[^il1o0]{9}$/);
  await t.thread.steer('Never mind', { id: 'a  `b`\n"c"' });
  for (const signal of ['withdrawSteer', 'steer', 'pause', 'deny']) await sendAdvised(t, signal);
  await shown(t, 'paused');
  await sendAdvised(t, 'unpause');
  await eventOf(t.thread, 'question.asked');
  await sendAdvised(t, 'answer');
  await shown(t, 'idle');
  await sendAdvised(t, 'close');

  await t.thread.result();
  expect(outline(t.requests.at(-1)).slice(2)).toEqual([
    'result: This call was denied, and did not run. Typed in',
    'steer: Typed in',
    'calls: ask_user',
    'result: Typed in',
  ]);
  expect((await t.thread.status()).refusals).toBeUndefined();
});

test('Call Stack gives the details, and a start with the input of a later turn says what to do', async () => {
  const t = await setUp(['Done']);
  await (await t.prompt()).result();
  expect(await t.handle.query('__stack_trace')).toBe(await shown(t, 'idle'));

  const [{ workflowExecutionStartedEventAttributes: started }] = (await t.handle.fetchHistory()).events;
  const args = [JSON.parse(String(started.input.payloads[0].data))];
  const copy = await t.agents.temporal.workflow.start('agentTurn', {
    workflowId: randomUUID(),
    taskQueue: t.taskQueue,
    args,
  });
  await expect(copy.result()).rejects.toMatchObject({ cause: { message: expect.stringContaining('midcourse fork') } });
  expect(await detailsOf(copy)).not.toContain('resume');
  const status = await statusText({ thread: { id: copy.workflowId } });
  expect(status).toMatch(/result +failed: This input was copied/);
  expect(status).not.toContain('resume');
});

test('malformed reports of outages and holds, and a signal with a reserved name, do nothing', async () => {
  const work = gatedTool('work');
  const t = await setUp([calls('work'), 'Done'], { tools: [work.tool] });
  await t.startJob();
  await work.reached;
  const { call } = await eventOf(t.thread, 'tool.started');
  for (const report of [null, 'x', { name: call, reason: {}, since: 1 }, { name: '#9', reason: 'x', since: 1 }])
    await t.handle.signal('midcourse:outage', report);
  await t.handle.signal('childSpent', { call, usage: (await t.thread.status()).usage, hold: { cause: 'paused' } });
  await t.handle.signal('__temporal_anything');
  await shown(t, 'running');
  await t.handle.signal('midcourse:outage', { name: call, reason: 'x', since: -1e300 });
  work.open();
  await t.thread.result();
  await assertReplays(t.handle);
});

test('an ordinary turn costs one upsert of attributes, and its steps and a passing fault cost none', async () => {
  const t = await setUp(['Hello', calls('look'), overloaded, calls('look'), calls('look'), 'Done'], {
    tools: [tool('look')],
  });
  for (const text of ['Hi', 'Look']) {
    await (await t.prompt(text)).result();
    await t.thread.status();
  }
  const [, { events }] = await collect(t.agents.histories({ threadId: t.thread.id }));
  const count = (kind: string) => events.filter((event) => event[`${kind}EventAttributes`]).length;
  const kinds = [
    'upsertWorkflowSearchAttributes',
    'workflowExecutionSignaled',
    'activityTaskScheduled',
    'timerStarted',
  ];
  expect(kinds.map(count)).toEqual([1, 1, 7, 0]);
});

test('a child that fell short is closed, since its parent goes on, and failed once it fails on its own', async () => {
  const delegate = { calls: [{ name: 'helper', input: { task: 'Pay' } }] };
  const parent = await setUp([delegate, refusal(401, 'Incorrect key'), 'Done', refusal(401, 'Incorrect key')], {
    tools: [agentTool('helper', { description: 'Delegate' })],
    others: (model) => [defineAgent({ name: 'helper', model })],
  });
  await (await parent.startJob()).result();
  const { threadId } = await eventOf(parent.thread, 'child.started');
  const t = {
    ...parent,
    thread: parent.agents.thread(threadId),
    handle: parent.agents.temporal.workflow.getHandle(threadId),
  };
  expect(await detailsOf(t.handle)).toMatch(/^\*\*closed\*\*.*decides how to go on/s);
  const status = await statusText(t);
  expect(status).toMatch(RegExp(`state +closed.*Incorrect key.*Its parent, ${parent.thread.id}, decides`, 's'));
  expect(status).not.toContain('midcourse resume');

  await t.thread.resume();
  await expect(t.thread.result()).rejects.toMatchObject({ code: 'job-failed' });
  expect(await shown(t, 'failed')).toContain('midcourse resume');
  expect(await statusText(t)).toMatch(/state +failed.*midcourse resume/s);
});
