import { defineAgent } from '../../src/index.js';
import { eventually } from '../../src/system/eventually.js';
import { collect, eventOf, eventsOf, gate, outline, setUp } from '../support/harness.js';

const BILLED = {
  workflowExecutionStartedEventAttributes: () => 'start',
  workflowExecutionSignaledEventAttributes: ({ signalName }) => signalName,
  activityTaskScheduledEventAttributes: ({ activityType }) => activityType.name,
  markerRecordedEventAttributes: ({ markerName }) => (markerName === 'core_local_activity' ? 'local' : []),
  timerStartedEventAttributes: () => 'timer',
  upsertWorkflowSearchAttributesEventAttributes: ({ searchAttributes }) =>
    searchAttributes.indexedFields.TemporalChangeVersion ? [] : 'attributes',
};

/** What Temporal Cloud bills in each execution. */
async function actionsOf(t) {
  const histories: any[] = await collect(t.agents.histories({ threadId: t.thread.id }));
  return histories.map(({ events }) =>
    events.flatMap((event) =>
      Object.entries(BILLED).flatMap(([field, name]: any) => (event[field] ? name(event[field]) : [])),
    ),
  );
}

/** Until then, a worker is still asking the server about search attributes, which changes the definition. */
async function settled(t) {
  await eventually(async () => {
    const job = await t.agents.start('test', 'Do it');
    await job.result();
    return (await t.agents.temporal.workflow.getHandle(job.id).describe()).searchAttributes.MidcourseState;
  }, 60_000);
  t.requests.length = 0;
  return t;
}

const answer = async (t, text = 'Do it') => (await (await t.prompt(text)).result()).text;
const typesOf = async (t) => (await eventsOf(t.thread)).map(({ type }) => type);

test('a later turn of one step costs four actions', async () => {
  const t = await settled(await setUp(() => ({ text: 'Done' })));
  for (let turn = 0; turn < 3; turn++) await answer(t);
  const [, second, third] = await actionsOf(t);
  expect(second).toEqual(['start', 'prompt', 'attributes', 'midcourse:request']);
  expect(third).toEqual(second);
});

test('a new job asks the model in its first workflow task, with its events in order', async () => {
  const t = await settled(await setUp(() => ({ text: 'Done' })));
  await (await t.startJob()).result();
  const { events }: any = await t.handle.fetchHistory();
  const activities = events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
  expect(activities.map(({ activityType }) => activityType.name)).toEqual(['midcourse:request']);
  expect(events.filter((event) => event.workflowTaskCompletedEventAttributes)).toHaveLength(2);
  const types = await typesOf(t);
  expect(types.slice(types.indexOf('turn.started'))).toEqual([
    'turn.started',
    'agent.changed',
    'model.started',
    'model.finished',
    'turn.finished',
    'thread.closed',
  ]);
});

test('an agent that is slow to load holds back no query, and its functions are asked once', async () => {
  const loading = gate();
  const limits = jest.fn(() => loading.pass().then(() => ({})));
  const t = await setUp(['Done'], { limits });
  await t.startJob();
  await loading.reached;
  await eventOf(t.thread, 'turn.started');
  expect(await t.thread.status()).toMatchObject({ turn: 1 });
  loading.open();
  expect(await t.thread.result()).toMatchObject({ text: 'Done' });
  expect(limits).toHaveBeenCalledTimes(1);
});

test('a changed agent is found before the model is asked, and then each turn loads it first until it settles', async () => {
  let version = 1;
  const t = await settled(await setUp(() => ({ text: 'Done' }), { instructions: () => `Version ${version}` }));
  for (version of [1, 2, 3, 3, 3]) await answer(t);
  expect(t.requests.map(({ system }) => system.match(/Version (\d)/)?.[1])).toEqual(['1', '2', '3', '3', '3']);
  const activities = (await actionsOf(t)).map((actions) => actions.filter((name) => name.startsWith('midcourse:')));
  expect(activities.slice(1, 5)).toEqual([
    ['midcourse:request', 'midcourse:request'],
    ['midcourse:definition', 'midcourse:request'],
    ['midcourse:definition', 'midcourse:request'],
    ['midcourse:request'],
  ]);
  expect((await t.thread.modelInput({ turn: 2, step: 1 })).system).toContain('Version 2');
});

test('a time limit that comes with a change holds in that turn', async () => {
  const asked = gate();
  let limits = {};
  const t = await setUp(['Done', () => asked.pass().then(() => ({ text: 'Late' }))], { limits: () => limits });
  await answer(t);
  limits = { maxDurationMs: 500 };
  expect(await (await t.prompt()).result()).toMatchObject({ status: 'limit' });
});

test('an urgent steer that gives up the check leaves the change to be found', async () => {
  const loading = gate();
  let instructions = async () => 'Old';
  const t = await setUp(() => ({ text: 'Done' }), { instructions: () => instructions() });
  await answer(t);
  instructions = () => loading.pass().then(() => 'New');
  const turn = await t.prompt('Again');
  await loading.reached;
  await t.thread.steer('Quickly', { urgent: true });
  await eventOf(t.thread, 'steer.delivered');
  loading.open();
  await turn.result();
  expect(t.requests).toHaveLength(2);
  expect(t.requests[1].system).toContain('New');
  expect(outline(t.requests[1]).join()).toContain('Quickly');
});

test('a request that is tried again does not ask the functions again', async () => {
  const limits = jest.fn(() => ({}));
  const t = await setUp(['Done', { error: { status: 503 } }, 'Again'], { limits });
  await answer(t);
  const before = limits.mock.calls.length;
  expect(await answer(t)).toBe('Again');
  expect(limits).toHaveBeenCalledTimes(before + 1);
});

test('a request that has reached the model keeps its instructions through an outage', async () => {
  const instructions = jest.fn(() => 'Old');
  const overloaded = () => {
    instructions.mockReturnValue('New');
    return { status: 503, body: { error: { message: 'Overloaded' } }, headers: { 'retry-after-ms': '10' } };
  };
  const replies = [];
  const t = await settled(await setUp(() => replies.shift()?.() ?? { text: 'Done' }, { instructions }));
  await answer(t);
  replies.push(overloaded, overloaded);
  instructions.mockClear();
  expect(await answer(t)).toBe('Done');
  expect(t.requests.map(({ system }) => system.slice(0, 3))).toEqual(['Old', 'Old', 'Old', 'Old']);
  expect(instructions).toHaveBeenCalledTimes(1);
});

test('a worker that has gained `onEvent` is told of a turn whose agent it cannot load', async () => {
  const t = await settled(await setUp(() => ({ text: 'Done' })));
  await answer(t);
  await t.stopWorker();
  const onEvent = jest.fn();
  await t.startWorker({ agents: [{ ...t.agent, limits: () => undefined }], onEvent });
  expect(await (await t.prompt()).result()).toMatchObject({ status: 'failed' });
  expect(await eventually(async () => onEvent.mock.calls.some(([{ type }]) => type === 'turn.finished'), 20_000)).toBe(
    true,
  );
});

test('a turn that is handed over starts no request with the old agent', async () => {
  const others = (model) => [defineAgent({ name: 'other', model })];
  const t = await settled(await setUp(() => ({ text: 'Done' }), { others }));
  await answer(t);
  await t.thread.handOver('other');
  await answer(t);
  const types = await typesOf(t);
  expect(types.slice(types.lastIndexOf('turn.started'), -2)).toEqual([
    'turn.started',
    'agent.changed',
    'model.started',
  ]);
});
