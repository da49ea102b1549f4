import { calls, collect, eventOf, eventsOf, gate, outline, setUp, tool } from '../support/harness.js';
import { assertExtends } from '../support/model-server/index.js';

const stepping =
  (steps) =>
  ({ messages }) =>
    messages.filter(({ role }) => role === 'tool').length < steps ? calls('read') : { text: 'Done' };
const runsOf = (events) => new Set(events.map(({ runId }) => runId)).size;

/** Fills the history with oversized steers, which are rejected, until the execution rolls over. */
async function flood({ handle }) {
  const { runId } = await handle.describe();
  while ((await handle.describe()).runId === runId) {
    await handle.signal('steer', 'x'.repeat(400_000));
    // Waits for the worker, since a sender that outruns it by 50 MB gets any workflow terminated.
    await handle.query('status');
  }
}

test('history grows linearly with the steps', async () => {
  const sizes: number[] = [];
  for (const steps of [20, 40]) {
    const t = await setUp(stepping(steps), { tools: [tool('read', () => 'x'.repeat(2048))] });
    await (await t.startJob()).result();
    sizes.push((await t.handle.describe()).historySize);
  }
  expect(sizes[1]).toBeLessThan(sizes[0] * 2.05);
  expect(sizes[1] / 40).toBeLessThan(8000);
});

test('a turn rolls over under a steady stream of steers: none is lost, and cursors, ids and the result carry across', async () => {
  const t = await setUp(stepping(45), {
    tools: [tool('read', () => 'x'.repeat(60_000))],
    modelOptions: { contextWindow: 1_000_000 },
  });
  const turn = await t.prompt();
  const followed = collect(turn.events());
  let result;
  const finished = turn.result().then((value) => (result = value));
  const sent: string[] = [];
  while (!result) sent.push((await t.thread.steer(`#${sent.length}`, { id: `#${sent.length}` })).id);
  await finished;
  await t.thread.steer('#0', { id: '#0' });

  const delivered = outline(t.requests.at(-1)).flatMap((line) => /^steer: (.*)/.exec(line)?.[1] ?? []);
  expect([...delivered, ...(await t.thread.pendingSteers()).map(({ id }) => id)]).toEqual(sent);
  expect(result).toMatchObject({ status: 'completed', steps: 46 });
  for (const [index, request] of t.requests.slice(1).entries()) assertExtends(t.requests[index], request);
  const events = (await followed).filter((event) => 'cursor' in event);
  expect(runsOf(events)).toBeGreaterThan(1);
  const resumed = await collect(t.thread.events({ after: events[10].cursor, follow: false }));
  expect(resumed.slice(0, events.length - 11)).toEqual(events.slice(11));
});

test('signals roll an idle thread over, with its steers', async () => {
  const t = await setUp(['Done']);
  await (await t.prompt()).result();
  await t.thread.steer('Kept');
  await flood(t);
  expect(await t.thread.pendingSteers()).toMatchObject([{ text: 'Kept' }]);
});

test('an approval and a pause wait across a rollover', async () => {
  const pay = jest.fn(() => 'paid');
  const t = await setUp([calls('read', 'pay'), 'Done'], {
    tools: [tool('read'), tool('pay', pay, { needsApproval: true })],
  });
  await t.startJob();
  const { call } = await eventOf(t.thread, 'approval.requested');
  await t.thread.pause();
  await flood(t);
  await t.thread.approve(call);
  await eventOf(t.thread, 'tool.finished', ({ tool }) => tool === 'pay');
  await flood(t);
  expect((await t.thread.status()).phase).toBe('paused');
  await t.thread.unpause();
  await t.thread.result();

  expect(outline(t.requests[1]).slice(2)).toEqual(['result: read done', 'result: paid']);
  expect(pay).toHaveBeenCalledTimes(1);
  expect(await eventsOf(t.thread, 'approval.requested')).toHaveLength(1);
});

test('a request that hangs gives way to a rollover when signals fill the history', async () => {
  const asked = gate();
  const t = await setUp([() => asked.pass().then(() => ({ text: 'Too late' })), 'Done']);
  await t.startJob();
  await asked.reached;
  await flood(t).catch((error) => expect(error.name).toBe('WorkflowNotFoundError'));
  expect(await t.thread.result()).toMatchObject({ text: 'Done', steps: 1 });
});

test('a worker with nothing cached fetches the transcript in pages', async () => {
  const t = await setUp(({ messages }) => ({ text: `${messages.length}` }), {
    modelOptions: { contextWindow: 1_000_000 },
  });
  for (const letter of 'abc') await (await t.prompt(letter.repeat(600_000))).result();
  await t.stopWorker();
  await t.startWorker();
  expect((await (await t.prompt('Last')).result()).text).toBe('7');
  assertExtends(t.requests[2], t.requests[3]);
});
