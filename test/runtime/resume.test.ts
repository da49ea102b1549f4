import { defineAgent } from '../../src/index.js';
import { calls, eventOf, eventsOf, gatedTool, outline, setUp, tool } from '../support/harness.js';
import { assertExtends } from '../support/model-server/index.js';

describe('budgets', () => {
  const costly = () => ({ ...calls('work'), usage: { input: 90, output: 10 } });

  test.each([{ maxSteps: 3 }, { maxTokens: 250 }, { maxCostUsd: 0.25 }])(
    '%j ends the turn with everything kept',
    async (limits) => {
      const price = { input: 1000, output: 1000 };
      const t = await setUp(costly, { tools: [tool('work')], limits, modelOptions: { price } });
      const result = await (await t.startJob()).result();
      expect(result).toMatchObject({
        status: 'limit',
        steps: 3,
        reason: expect.stringContaining(Object.keys(limits)[0]),
      });
      expect((await t.thread.transcript()).map(({ type }) => type)).toEqual([
        'prompt',
        ...Array(3).fill(['reply', 'result']).flat(),
      ]);
    },
  );

  test('tokens are estimated where the server reports none', async () => {
    const unmetered = () => ({ ...calls('work'), usage: { input: 0, output: 0 } });
    const t = await setUp(unmetered, { tools: [tool('work', () => 'x'.repeat(4000))], limits: { maxTokens: 2000 } });
    expect(await (await t.startJob()).result()).toMatchObject({ status: 'limit', steps: 3 });
  });

  test('time runs out even in the middle of a wait', async () => {
    const t = await setUp(costly, {
      tools: [tool('work', undefined, { needsApproval: true })],
      limits: { maxDurationMs: 1500 },
    });
    expect(await (await t.startJob()).result()).toMatchObject({
      status: 'limit',
      reason: expect.stringContaining('maxDurationMs'),
    });
  });
});

describe('resume', () => {
  test.each([
    ['failed', { status: 401 }, {}],
    ['hit a limit', undefined, { limits: { maxSteps: 1 } }],
  ])(
    'goes on with a job that %s, with its undelivered steers and ids, repeating no call',
    async (_how, failure, options) => {
      const work = jest.fn(async () => {
        if (!failure) await t.thread.steer('Mind this', { id: 's' });
        return 'work done';
      });
      const fail = () => t.thread.steer('Mind this', { id: 's' }).then(() => failure);
      const t = await setUp([calls('work'), ...(failure ? [fail] : []), 'Done'], {
        tools: [tool('work', work)],
        ...options,
      });
      await t.startJob();
      await eventOf(t.thread, 'steer.undelivered');
      await t.thread.pendingSteers();
      await t.thread.resume({ keepOpen: true });
      await t.thread.steer('Mind this', { id: 's' });
      await t.thread.close();

      expect(await t.thread.result()).toMatchObject({ status: 'completed', steps: 2, undelivered: [] });
      expect(outline(t.requests.at(-1))).toEqual([
        'user: Do it',
        'calls: work',
        'result: work done',
        'steer: Mind this',
      ]);
      assertExtends(t.requests[0], t.requests.at(-1));
      expect(work).toHaveBeenCalledTimes(1);
      expect(await t.thread.steerOutcome('s')).toEqual({ status: 'delivered', turn: 1, step: 2 });
      expect((await eventsOf(t.thread, 'turn.')).map(({ type }) => type)).toEqual([
        'turn.started',
        'turn.finished',
        'turn.resumed',
        'turn.finished',
      ]);
    },
  );

  test.each([
    ['terminate', 'result: c done'],
    ['cancel', 'result: This call was never started, because the turn was stopped.'],
  ])('after %s, tells the model that the running call is unknown, and does not run it again', async (stop, third) => {
    const running = gatedTool('b');
    const t = await setUp([calls('a', 'b', 'c'), 'Done'], {
      tools: [tool('a'), running.tool, tool('c')],
      toolExecution: 'sequential',
    });
    await t.startJob();
    await running.reached;
    await t.thread.steer('Mind this');
    await t.handle[stop]();
    await eventOf(t.thread, 'thread.closed');
    await t.thread.resume();

    expect((await t.thread.result()).text).toBe('Done');
    expect(outline(t.requests[1]).slice(2)).toEqual([
      'result: a done',
      expect.stringContaining('may or may not'),
      third,
      'steer: Mind this',
    ]);
  });

  test('after a termination that came before any worker had seen the last result, the steer is still pending', async () => {
    const [far, taskQueue] = [gatedTool('far'), `far-${Math.random()}`];
    const t = await setUp([calls('far'), 'Done'], { tools: [{ ...far.tool, taskQueue }] });
    await t.startWorker({ taskQueue });
    await t.startJob();
    await far.reached;
    await t.stopWorker();
    await t.thread.steer('Mind this', { id: 's', from: 'ops' });
    far.open();
    await eventOf(t.thread, 'tool.finished');
    await t.handle.terminate();
    await t.startWorker();

    expect(await t.thread.pendingSteers()).toMatchObject([{ id: 's', text: 'Mind this', from: 'ops' }]);
    await t.thread.resume();
    await t.thread.result();
    expect(outline(t.requests[1]).slice(2)).toEqual(['result: far done', 'steer: Mind this']);
    expect(await eventsOf(t.thread, 'steer.delivered')).toMatchObject([{ id: 's', step: 2 }]);
  });

  test('after a termination that came before any worker, the prompt and the steers are all there', async () => {
    const t = await setUp([calls('work'), 'Done'], { tools: [tool('work')], noWorker: true });
    await t.startJob();
    await t.handle.signal('steer', 'Mind this');
    await t.handle.terminate();
    const [{ id, text }] = await t.thread.pendingSteers();
    expect(text).toBe('Mind this');
    await t.thread.resume();
    await t.startWorker();
    await t.thread.result();
    expect(outline(t.requests[1])).toEqual(['user: Do it', 'calls: work', 'result: work done', 'steer: Mind this']);
    expect(await t.thread.steerOutcome(id)).toMatchObject({ status: 'delivered' });
  });

  test('asks again for an answer that was cut short', async () => {
    const t = await setUp([{ text: 'Half an', stop: 'length' }, 'Whole']);
    await (await t.startJob()).result();
    await t.thread.resume();
    expect(await t.thread.result()).toMatchObject({ status: 'completed', text: 'Whole' });
    expect(outline(t.requests[1]).at(-1)).toContain('cut at its length limit');
  });

  test('reopens a finished job as an open thread, or with a prompt, and refuses an open one', async () => {
    const t = await setUp(['One', 'Two', 'Three']);
    await (await t.startJob('1')).result();
    await t.thread.resume({ prompt: '2' });
    expect((await t.thread.result()).text).toBe('Two');
    await t.thread.resume();
    await expect(t.thread.resume()).rejects.toMatchObject({ code: 'thread-open' });
    await (await t.prompt('3')).result();
    expect(outline(t.requests[2])).toEqual(['user: 1', 'assistant: One', 'user: 2', 'assistant: Two', 'user: 3']);
    expect(await t.thread.transcript()).toHaveLength(6);
  });
});

describe('fork', () => {
  async function original() {
    const work = jest.fn(async ({ n }) => `${n === 1 ? (await t.thread.steer('Original')) && n : n}`);
    const respond = ({ messages }) => {
      const n = messages.filter(({ role }) => role === 'tool').length + 1;
      return n <= 2 ? { calls: [{ name: 'work', input: { n } }] } : { text: 'Done' };
    };
    const others = (model) => [
      defineAgent({ name: 'other', instructions: 'Be different.', model, tools: [tool('work')] }),
    ];
    const t = await setUp(respond, { tools: [tool('work', work)], others });
    await (await t.prompt()).result();
    await (await t.prompt('Second turn')).result();
    return { ...t, work };
  }

  test('begins at a boundary of an earlier turn, with the same steers, and repeats no call before it', async () => {
    const t = await original();
    const fork = await t.thread.fork({ turn: 1, step: 1 });
    expect(await fork.result()).toMatchObject({ status: 'completed', steps: 3 });
    expect(t.requests[4].body).toEqual(t.requests[1].body);
    expect(t.work.mock.calls.map(([{ n }]) => n)).toEqual([1, 2, 2]);
    expect((await fork.transcript()).map(({ type }) => type)).toEqual([
      'prompt',
      'reply',
      'result',
      'steer',
      'reply',
      'result',
      'reply',
    ]);
  });

  test('can take a different steer and agent', async () => {
    const t = await original();
    await (await t.thread.fork({ turn: 1, step: 1, steer: 'Different', agent: 'other' })).result();
    expect(t.requests[4].system).toBe('Be different.');
    expect(outline(t.requests[4])).toEqual(['user: Do it', 'calls: work', 'result: 1', 'steer: Different']);
  });

  test('with a steer begins at the last boundary, and never after a final answer', async () => {
    const t = await original();
    await (await t.thread.fork({ steer: 'Different' })).result();
    expect(outline(t.requests[4]).slice(-2)).toEqual(['result: 2', 'steer: Different']);
    await expect(t.thread.fork({ turn: 1, step: 3, steer: 'Late' })).rejects.toThrow('is a final answer');
  });

  test('begins at the latest step by default, and refuses a step that never was or an id that is taken', async () => {
    const t = await original();
    await (await t.thread.fork({ prompt: 'Third turn' })).result();
    expect(outline(t.requests[4]).slice(-3)).toEqual(['user: Second turn', 'assistant: Done', 'user: Third turn']);
    await expect(t.thread.fork({ turn: 1, step: 9 })).rejects.toMatchObject({ code: 'step-not-found' });
    await expect(t.thread.fork({ id: t.thread.id })).rejects.toMatchObject({ code: 'thread-exists' });
  });
});
