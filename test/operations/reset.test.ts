import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { ACTIVITIES } from '../../src/protocol/names.js';
import { eventsIn, parseHistory, replay } from '../../src/worker/index.js';
import { calls, collect, eventOf, eventsOf, gate, outline, setUp, tool } from '../support/harness.js';
import { address, temporalBinary } from '../support/temporal.js';

/** Each turn calls `work` and then answers. Replies and results are numbered, so that the two branches differ. */
async function setUpNumbered(meanwhile = async () => {}) {
  const keys: string[] = [];
  let replies = 0;
  const work = tool('work', async (_, { idempotencyKey }) => {
    const number = keys.push(idempotencyKey);
    await meanwhile();
    return `run ${number}`;
  });
  const respond = ({ messages }) => {
    const text = `reply ${++replies}`;
    const isNewTurn = messages.at(-1).role === 'user' && messages.at(-2)?.role !== 'tool';
    return { text, reasoning: text, calls: isNewTurn ? [{ name: 'work', input: {} }] : [] };
  };
  const kit = await setUp(respond, { api: 'anthropic', tools: [work] });
  const { agents, thread } = kit;

  /** Sends the UI's request, for the workflow task that scheduled the nth activity of a name. */
  async function resetBefore(activity: string, { nth = 0, execution = 0 } = {}) {
    const { runId, events } = (await collect(agents.histories({ threadId: thread.id })))[execution];
    const scheduled = events
      .map((event) => event.activityTaskScheduledEventAttributes)
      .filter((attributes) => attributes?.activityType?.name === activity);
    await agents.temporal.workflowService.resetWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: thread.id, runId },
      workflowTaskFinishEventId: scheduled[nth]?.workflowTaskCompletedEventId,
      requestId: randomUUID(),
      reason: 'test',
    });
  }

  /** History, the workflow's state and the last request must all tell this one story. */
  async function expectStory(story: string[]) {
    expect((await thread.transcript()).map(({ text }) => text)).toEqual(story);
    expect(await thread.workingTranscript()).toEqual(await thread.transcript());
    const told = (await eventsOf(thread)).filter(({ type }) =>
      /turn.started|(model|tool).finished|\.delivered/.test(type),
    );
    expect(told.map(({ text }) => text)).toEqual(story);
    const sent = kit.requests.at(-1)?.messages.map(({ text }) => text);
    expect(sent).toEqual(story.slice(0, -1).map((text) => expect.stringContaining(text)));
    const replayed = await collect(replay(agents.histories({ threadId: thread.id })));
    expect(new Set(replayed.map(({ status, reason }) => reason ?? status))).toEqual(new Set(['ok']));
  }
  return { ...kit, keys, resetBefore, expectStory };
}

test('before a model call: the new reply makes a new call, with a new key, and old cursors are refused', async () => {
  const { thread, startJob, keys, resetBefore, expectStory } = await setUpNumbered();
  await (await startJob()).result();
  const { cursor } = await eventOf(thread, 'tool.finished');
  await resetBefore(ACTIVITIES.callModel);

  expect(await thread.result()).toMatchObject({ text: 'reply 4', steps: 2 });
  await expectStory(['Do it', 'reply 3', 'run 2', 'reply 4']);
  expect(new Set(keys).size).toBe(2);
  await expect(collect(thread.events({ after: cursor }))).rejects.toMatchObject({ code: 'thread-reset' });
});

test('between a reply and its tool: the recorded call runs again under the same key', async () => {
  const { thread, startJob, keys, resetBefore, expectStory } = await setUpNumbered();
  await (await startJob()).result();
  await resetBefore('work');

  await thread.result();
  await expectStory(['Do it', 'reply 1', 'run 2', 'reply 3']);
  expect(keys).toEqual([keys[0], keys[0]]);
  const file = execFileSync(temporalBinary, ['workflow', 'show', '-w', thread.id, '-o', 'json', '--address', address]);
  expect(await collect(eventsIn(parseHistory(String(file))))).toEqual(await eventsOf(thread));
});

test.each([
  ['before it arrived', 'work', 0, ['Do it', 'reply 1', 'run 2', 'Hurry', 'reply 3']],
  ['after it arrived', ACTIVITIES.callModel, 1, ['Do it', 'reply 1', 'run 1', 'Hurry', 'reply 3']],
])('to a point %s, a steer is delivered once', async (_, activity, nth, story) => {
  const held = gate();
  const { thread, startJob, resetBefore, expectStory } = await setUpNumbered(held.pass);
  await startJob();
  await held.reached;
  await thread.steer('Hurry');
  held.open();
  await thread.result();
  await resetBefore(activity, { nth });

  await thread.result();
  await expectStory(story);
  expect(await thread.steers()).toMatchObject([{ outcome: { status: 'delivered', turn: 1, step: 2 } }]);
});

test('of a running thread: a reader that follows it is told, and the abandoned call leaves no trace', async () => {
  const held = gate();
  const { thread, startJob, resetBefore, expectStory } = await setUpNumbered(held.pass);
  await startJob();
  await held.reached;
  const reader = thread.events();
  await reader.next();
  const read = collect(reader).catch((error) => error);
  await resetBefore(ACTIVITIES.callModel);
  expect(await read).toMatchObject({ code: 'thread-reset' });
  held.open();

  await thread.result();
  await expectStory(['Do it', 'reply 2', 'run 2', 'reply 3']);
});

test('in an earlier execution: the turns before it stay, and later prompts run again', async () => {
  const { thread, prompt, requests, resetBefore, expectStory } = await setUpNumbered();
  for (const text of ['First', 'Second', 'Third']) await (await prompt(text)).result();
  const [before, , after] = await eventsOf(thread, 'model.finished').then((all) => all.filter((e) => e.step === 1));
  await resetBefore('work', { execution: 1 });

  await eventOf(thread, 'turn.finished', ({ turn }) => turn === 3);
  const firstTurn = ['First', 'reply 1', 'run 1', 'reply 2'];
  await expectStory([...firstTurn, 'Second', 'reply 3', 'run 4', 'reply 7', 'Third', 'reply 8', 'run 5', 'reply 9']);
  expect(outline(requests[6]).at(-1)).toBe('result: run 4');
  expect(await collect(thread.events({ after: before.cursor, follow: false }))).toContainEqual(
    expect.objectContaining({ type: 'model.finished', text: 'reply 9' }),
  );
  await expect(collect(thread.events({ after: after.cursor }))).rejects.toMatchObject({ code: 'thread-reset' });
});

test.each([
  ['that asked for it', 'timerStartedEventAttributes'],
  ['that acted on it', 'activityTaskScheduledEventAttributes'],
])('to the task %s, an approval is asked for again, and counts when it is sent again', async (_, kind) => {
  const paid = jest.fn(() => 'paid');
  const t = await setUp([calls('pay'), 'Done', 'Done again'], { tools: [tool('pay', paid, { needsApproval: true })] });
  await t.startJob();
  const { call } = await eventOf(t.thread, 'approval.requested');
  await t.thread.approve(call, { id: 'click' });
  await t.thread.result();
  const { events } = await t.handle.fetchHistory();
  const command = events.map((event) => event[kind]).find((each) => each?.timerId || each?.activityType.name === 'pay');
  await t.agents.temporal.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: t.thread.id },
    workflowTaskFinishEventId: command.workflowTaskCompletedEventId,
    requestId: randomUUID(),
    reason: 'test',
  });

  await eventOf(t.thread, 'signal.ignored');
  expect(await t.thread.status()).toMatchObject({
    state: 'waiting',
    calls: [{ call, state: 'approval' }],
    refusals: [{ signal: 'approve', reason: expect.stringContaining('a reset') }],
  });
  expect(paid).toHaveBeenCalledTimes(1);
  await t.thread.approve(call, { id: 'click' });
  expect(await t.thread.result()).toMatchObject({ text: 'Done again' });
  expect(paid).toHaveBeenCalledTimes(2);
  const replayed = await collect(replay(t.agents.histories({ threadId: t.thread.id })));
  expect(replayed.map(({ status, reason }) => reason ?? status)).toEqual(['ok']);
});
