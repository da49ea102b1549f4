import { EventEmitter, once } from 'node:events';
import { Chat } from '../../src/cli/chat/chat.js';
import { intentOf } from '../../src/cli/chat/input.js';
import { watch } from '../../src/cli/thread/watch.js';
import { agentTool, askUserTool, defineAgent, notesTool } from '../../src/index.js';
import { eventually } from '../../src/system/eventually.js';
import { cleanUpCli, projectFolder } from '../support/cli.js';
import {
  afterTest,
  calls,
  eventOf,
  fillHistory,
  folderStore,
  gatedTool,
  outline,
  rolledOver,
  setUp,
  tool,
} from '../support/harness.js';

/** A chat on a real thread, with a display that only takes notes. */
function join({ agents, thread }) {
  const changes = new EventEmitter();
  const printed: string[] = [];
  const givenBack: string[] = [];
  const chat = new Chat(
    { client: agents, thread, options: {}, agent: 'test', me: 'me' },
    {
      show(lines) {
        printed.push(...lines.map(({ text }) => text));
        changes.emit('change');
      },
      giveBack(text) {
        givenBack.push(text);
        changes.emit('change');
      },
      fail: (error) => changes.emit('error', error),
    },
  );
  chat.join();
  afterTest(() => chat.leave());
  const until = async (holds: () => unknown) => {
    while (!holds()) await once(changes, 'change');
  };
  return {
    chat,
    printed,
    givenBack,
    until,
    shows: (text: string) => until(() => printed.some((line) => line.includes(text))),
    type: (line: string) => chat.act(intentOf(line, chat.state.asks.first)),
  };
}

test('lines typed at once start a turn, steer it and queue another, in that order', async () => {
  const work = gatedTool('work');
  const setup = await setUp([calls('work'), 'First answer', 'Second answer'], { tools: [work.tool] });
  const { chat, type, until, shows, givenBack } = join(setup);
  for (const line of ['Go', 'Left', 'Oops', '/queue Next']) type(line);
  await work.reached;
  await until(() => [...chat.state.waiting.values()].some(({ kind }) => kind === 'prompt'));
  await setup.thread.steer('From afar', { from: 'ops' });
  await until(() => [...chat.state.waiting.values()].map(({ kind }) => kind).join() === 'steer,steer,prompt,steer');
  type('/back');
  await until(() => givenBack.length);
  work.open();
  await shows('Second answer');

  expect(givenBack).toEqual(['Oops']);
  expect(outline(setup.requests[2]).slice(3)).toEqual([
    'steer: Left',
    'steer: From afar',
    'assistant: First answer',
    'user: Next',
  ]);
  expect(chat.state.waiting.size).toBe(0);
});

test('on rejoining, history and a waiting call are shown, and only /approve runs it', async () => {
  const run = jest.fn(() => 'ran');
  const risky = { calls: [{ name: 'risky', input: { target: 'prod' } }] };
  const setup = await setUp(['Earlier answer', risky, 'Done'], {
    tools: [tool('risky', run, { needsApproval: true })],
  });
  await (await setup.prompt('Earlier')).result();
  await setup.prompt('Now');
  const { chat, type, until, shows, printed } = join(setup);
  await shows('target: "prod"');
  expect(printed.slice(0, 2)).toEqual(['Earlier', 'Earlier answer']);

  type('yes');
  await until(() => chat.lastSteer);
  expect((await setup.thread.status()).calls).toMatchObject([{ state: 'approval' }]);
  type('/approve');
  await shows('Done');
  expect(run).toHaveBeenCalledTimes(1);
  expect(printed.filter((line) => line.includes('needs your approval'))).toHaveLength(1);
});

test("a child agent's question is answered in its parent's chat", async () => {
  const setup = await setUp(
    [
      { calls: [{ name: 'kid', input: { task: 'Pick' } }] },
      { calls: [{ name: 'ask_user', input: { question: 'Which colour?' } }] },
      'Picked',
      'All done',
    ],
    {
      tools: [agentTool('kid', { description: 'Picks' })],
      others: (model) => [defineAgent({ name: 'kid', instructions: 'Pick.', model, tools: [askUserTool()] })],
    },
  );
  const { type, shows } = join(setup);
  type('Go');
  await shows('asks: Which colour?');
  type('Blue');
  await shows('All done');
  expect(outline(setup.requests[2]).at(-1)).toBe('result: Blue');
});

test('a message that the thread refuses is given back', async () => {
  const setup = await setUp(['Bye']);
  await (await setup.startJob()).result();
  const { chat, type, until, givenBack, printed } = join(setup);
  type('Too late');
  await until(() => givenBack.length);
  expect(givenBack).toEqual(['Too late']);
  expect(printed.at(-1)).toMatch(/^Not sent.*is closed/);
  expect(chat.state.waiting.size).toBe(0);
});

test('rejoining a long thread shows its last messages once and in order, and the to-do list', async () => {
  const plan = { calls: [{ name: notesTool().name, input: { todos: [{ text: 'Fix it', status: 'pending' }] } }] };
  const numbers = Array.from({ length: 14 }, (_, index) => index + 1);
  const setup = await setUp([plan, ...numbers.map((number) => `A${number}`)], { tools: [notesTool()] });
  for (const number of numbers) await (await setup.prompt(`Q${number}`)).result();
  const { shows, printed } = join(setup);
  await shows('to-do list\n[ ] Fix it');
  expect(printed.filter((line) => /^[QA]\d/.test(line))).toEqual(numbers.slice(2).flatMap((n) => [`Q${n}`, `A${n}`]));
});

test('the chat says why a call cannot start', async () => {
  const elsewhere = `elsewhere-${crypto.randomUUID()}`;
  const setup = await setUp([calls('remote')], {
    store: folderStore().url,
    tools: [tool('remote', undefined, { taskQueue: elsewhere })],
  });
  await setup.startWorker({ store: '', taskQueue: elsewhere });
  await setup.prompt();
  await eventually(async () => Boolean((await setup.thread.status()).blocked), 60_000);
  await join(setup).shows('waiting: This worker has no store');
});

test('an urgent steer sends calls to the background, where they are completed and cancelled by name', async () => {
  const render = tool('render', (_input, { defer }) => defer());
  const batch = calls('render', 'print', 'print');
  const setup = await setUp((request) => (request.messages.length === 1 ? batch : { text: 'Noted' }), {
    tools: [render, { ...render, name: 'print' }],
  });
  const { chat, type, until, shows, givenBack } = join(setup);
  const { state } = chat;
  type('Go');
  await until(() => [...state.calls.values()].filter(({ deferred }) => deferred).length === 3);
  type('/urgent /operator No colour');
  await shows('Noted');
  expect(state.awaitsBackground).toBe(true);
  const [first, second] = [...state.calls].filter(([, call]) => call.tool === 'print').map(([id]) => id);
  type('/complete print Printed');
  await shows('Several calls have the name "print"');
  expect(givenBack).toEqual(['/complete print Printed']);
  for (const line of ['/complete render 24 frames', `/fail ${first} Out of ink`, `/cancel ${second}`]) type(line);
  await shows('completed ·');
  const entries = await setup.thread.transcript();
  expect(entries.filter(({ type }) => type === 'steer')).toMatchObject([{ role: 'operator', text: 'No colour' }]);
  const reports = entries.flatMap((entry) => (entry.type === 'report' ? entry.status : []));
  expect(reports.sort()).toEqual(['error', 'ok', 'unknown']);
});

test('a message that is sent during a question ends it', async () => {
  const asking = { calls: [{ name: 'ask_user', input: { question: 'Which?' } }] };
  const setup = await setUp([asking, 'Dropped'], { tools: [askUserTool()] });
  const { chat, type, shows } = join(setup);
  type('Go');
  await shows('Which?');
  type('/send Never mind');
  await shows('Dropped');
  expect(chat.state.asks.size).toBe(0);
  expect(outline(setup.requests[1]).at(-1)).toBe('steer: Never mind');
});

test("after both have rolled over, a child's approval is still found, and /children reaches it", async () => {
  const setup = await setUp([{ calls: [{ name: 'kid', input: { task: 'Pay' } }] }, calls('pay'), 'Paid', 'Done'], {
    noWorker: true,
  });
  const kid = defineAgent({
    name: 'kid',
    model: setup.model,
    tools: [tool('pay', undefined, { needsApproval: true })],
  });
  await setup.startWorker({ agents: [{ ...setup.agent, tools: [agentTool(kid, { description: 'Pays' })] }] });
  await setup.prompt();
  const { threadId, runId } = await eventOf(setup.thread, 'child.started');
  const child = setup.agents.thread(threadId);
  const approval = await eventOf(child, 'approval.requested');
  for (const [id, run] of [
    [setup.thread.id, runId],
    [threadId, approval.runId],
  ]) {
    const handle = setup.agents.temporal.workflow.getHandle(id);
    await fillHistory(handle);
    await rolledOver(handle, run);
  }

  const stderr = jest.spyOn(process.stderr, 'write').mockReturnValue(true);
  afterTest(() => stderr.mockRestore());
  const printer = { show() {}, endLine() {} };
  const watched = watch(
    { client: setup.agents, thread: setup.thread, options: {}, printer, isLate: true },
    { from: 'now' },
  );
  const isAdvised = () => stderr.mock.calls.join().includes(`approve ${threadId} ${approval.call}`);
  expect(await eventually(isAdvised, 60_000)).toBe(true);

  const { type, shows } = join(setup);
  await shows('needs your approval');
  type('/children In euros');
  await shows('steer passed on');
  type('/approve');
  await shows('Done');
  expect(outline(setup.requests[2]).at(-1)).toBe('steer: In euros');
  await setup.thread.close();
  await watched;
});

test('a steer that is taken back brings its files along', async () => {
  const work = gatedTool('work');
  const setup = await setUp([calls('work'), 'Done'], { tools: [work.tool] });
  const { chat, type, until, givenBack } = join(setup);
  afterTest(cleanUpCli);
  type('Go');
  await work.reached;
  type(`/attach ${projectFolder({ 'a.pdf': '%PDF-1.7 ' })}/a.pdf`);
  type('See tihs');
  await until(() => chat.lastSteer);
  type('/back');
  await until(() => givenBack.length);
  type('See this');
  await until(() => chat.lastSteer);
  expect(await setup.thread.pendingSteers()).toMatchObject([{ text: 'See this', images: [expect.anything()] }]);
  work.open();
  await eventOf(setup.thread, 'turn.finished');
});
