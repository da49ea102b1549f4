import { agentTool, defineAgent } from '../../src/index.js';
import { calls, eventOf, eventsOf, gatedTool, outline, setUp, tool } from '../support/harness.js';

const delegate = (name = 'helper') => ({
  calls: [{ name, input: { task: 'Look it up' } }],
  usage: { input: 10, output: 1 },
});

function withHelper(script, tools, options = {}) {
  return setUp(script, {
    tools: [agentTool('helper', { description: 'Delegates' })],
    others: (model) => [defineAgent({ name: 'helper', instructions: ({ user }) => `Help ${user}.`, model, tools })],
    ...options,
  });
}

test('a child is steered at its own address while its parent waits, and its usage counts', async () => {
  const work = gatedTool('work');
  const usage = { input: 100, output: 10 };
  const t = await withHelper(
    [delegate(), { ...calls('work'), usage }, { text: 'Found', usage }, { text: 'Done', usage }],
    [work.tool],
  );
  await t.startJob('Do it', { context: { user: 'u1' } });
  await work.reached;
  const [{ state, threadId }] = (await t.thread.status()).calls;
  expect(state).toBe('child');
  await t.agents.thread(threadId).steer('For the child');
  await t.thread.steer('For the parent');
  work.open();

  expect((await t.thread.result()).usage).toMatchObject({ inputTokens: 310, outputTokens: 31 });
  expect(t.requests[1].system).toBe('Help u1.');
  expect(outline(t.requests[2])).toEqual([
    'user: Look it up',
    'calls: work',
    'result: work done',
    'steer: For the child',
  ]);
  expect(outline(t.requests[3])).toEqual(['user: Do it', 'calls: helper', 'result: Found', 'steer: For the parent']);
});

test('an interrupt reaches the child, and closes it', async () => {
  const work = gatedTool('work');
  const t = await withHelper([delegate(), calls('work')], [work.tool]);
  await t.startJob();
  await work.reached;
  const child = t.agents.thread((await eventOf(t.thread, 'child.started')).threadId);
  await child.prompt('Queued behind the task');
  await t.thread.interrupt();

  expect((await t.thread.result()).status).toBe('interrupted');
  expect((await child.result()).status).toBe('interrupted');
  expect(await eventOf(t.thread, 'tool.finished')).toMatchObject({
    status: 'error',
    text: expect.stringContaining('Interrupted by its parent'),
  });
});

test("a child stops at what is left of its parent's budget", async () => {
  const costly = { ...calls('work'), usage: { input: 60, output: 0 } };
  const t = await withHelper([delegate(), costly, costly], [tool('work')], { limits: { maxTokens: 100 } });
  expect(await (await t.startJob()).result()).toMatchObject({ status: 'limit', usage: { inputTokens: 130 } });
});

test("a child's failure is a result for its parent", async () => {
  const t = await withHelper([delegate(), { status: 401 }, 'Did it myself'], []);
  expect((await (await t.startJob()).result()).text).toBe('Did it myself');
  expect(await eventsOf(t.thread, 'tool.finished')).toMatchObject([{ status: 'error' }]);
});

test('depth is bounded', async () => {
  const respond = ({ messages }) => (messages.length === 1 ? delegate('test') : { text: outline({ messages }).at(-1) });
  const t = await setUp(respond, { tools: [agentTool('test', { description: 'Recurses' })] });
  expect((await (await t.startJob()).result()).text).toContain('at most 3 deep');
  expect(t.requests).toHaveLength(8);
});
