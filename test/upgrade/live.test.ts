import { replay } from '../../src/worker/index.js';
import { CURRENT, released } from '../support/builds.js';
import { collect } from '../support/harness.js';
import { assertExtends } from '../support/model-server/index.js';
import { address } from '../support/temporal.js';
import type { WorkerProcess } from '../support/worker-process.js';
import { nth, until } from './script.js';
import { SITUATIONS } from './situations.js';
import { openWorld, type World } from './world.js';

const RELEASED = released();
const NAMES = Object.keys(SITUATIONS);
const CLOSED = NAMES.filter((name) => SITUATIONS[name].isClosed);
const OPEN = NAMES.filter((name) => !SITUATIONS[name].isClosed);

const gistOf = ({ messages }) => messages.map(({ text, calls }) => calls?.map(({ name }) => name).join(', ') || text);
const containing = (parts: string[]) => parts.map((part) => expect.stringContaining(part));

/**
 * The built-in tools of 0.1.0 had a pattern that servers refuse. The first turn without it starts a new prefix, which
 * leaves out the provider's own data so far, such as signed thinking. What was said must stay as it was.
 */
function assertExtendsButForPattern(earlier, later) {
  if (JSON.stringify(earlier.body.tools) === JSON.stringify(later.body.tools)) return assertExtends(earlier, later);
  const headOf = ({ system, body }) =>
    JSON.stringify([system, body.tools], (key, value) => (key === 'pattern' ? undefined : value));
  expect(headOf(later)).toBe(headOf(earlier));
  expect(gistOf(later).slice(0, earlier.messages.length)).toEqual(gistOf(earlier));
}

type Scene = { world: World; client; worker: WorkerProcess };

/** For the tests of one `describe`: threads in every situation, as a client and a worker of these builds left them. */
function leftBy(builds: { client: string; worker: string }) {
  const scene = {} as Scene;
  beforeAll(async () => {
    scene.world = await openWorld(address);
    scene.client = await scene.world.connect(builds.client);
    scene.worker = await scene.world.startWorker(builds.worker);
    await scene.world.leave(scene.client);
  });
  afterAll(async () => {
    await scene.world.close();
    expect(scene.world.violations).toEqual([]);
  });
  return scene;
}

const threadOf = ({ world, client }: Scene, name: string) => client.thread(world.idOf(name));

/** Gives the position of the last step. */
async function expectToFinish({ world, client }: Scene, name: string) {
  const { sees, runs } = SITUATIONS[name];
  expect(await world.goOn(client, name)).toMatchObject({ status: 'completed', text: 'Done', undelivered: [] });
  expect(world.runsOf(world.idOf(name))).toEqual(runs);
  const requests = world.requestsOf(name);
  expect(gistOf(requests.at(-1))).toEqual(containing(['Do it', ...sees]));
  for (const [index, request] of requests.slice(1).entries()) assertExtendsButForPattern(requests[index], request);

  // The record is whole across the releases, and agrees with what the model was sent.
  const thread = client.thread(world.idOf(name));
  const events: any[] = await collect(thread.events({ follow: false }));
  const delivered = events.filter(({ type }) => type === 'steer.delivered').map(({ id }) => id);
  const steers = (await thread.steers()).filter(({ outcome }) => outcome.status === 'delivered');
  expect(delivered).toEqual(steers.map(({ id }) => id));
  expect(await thread.transcript()).toHaveLength(sees.length + 2);
  const { turn, step } = events.findLast(({ type }) => type === 'model.finished');
  return { turn, step };
}

async function expectToGoOn(scene: Scene, name: string) {
  const input = await threadOf(scene, name).modelInput(await expectToFinish(scene, name));
  expect(gistOf(input)).toEqual(gistOf(scene.world.requestsOf(name).at(-1)));
}

/** Forks after the first step, whose calls must not run again. */
function fork(scene: Scene, name: string) {
  return threadOf(scene, name).fork({ turn: 1, step: 1, steer: 'Another way' });
}

async function expectToBranch({ world }: Scene, name: string, forked) {
  const { step } = await nth(forked, 'model.finished');
  const request = world.requestsOf(name).find((request) => gistOf(request).at(-1).includes('Another way'));
  assertExtendsButForPattern(world.requestsOf(name)[0], request);
  expect([step, gistOf(request)[2]]).toEqual([2, expect.stringContaining('a done')]);
  expect(world.runsOf(forked.id)).not.toContain('a');
}

/** All that can be read of a thread, without the fields that are undefined. */
async function readingOf(thread) {
  const reading = {
    events: await collect(thread.events({ follow: false })),
    transcript: await thread.transcript(),
    steers: await thread.steers(),
    modelInput: await thread.modelInput({ turn: 1, step: 2 }),
    pendingSteers: await thread.pendingSteers(),
    workingTranscript: await thread.workingTranscript(),
    status: await thread.status(),
  };
  return JSON.parse(JSON.stringify(reading));
}

/** A worker that has lost them from its cache must come to the same. */
async function expectToReplay({ world, client }: Scene) {
  async function* histories() {
    for (const name of NAMES) yield* client.histories({ threadId: world.idOf(name) });
  }
  const results = await collect(replay(histories()));
  expect(results.length).toBeGreaterThan(NAMES.length);
  expect(
    results.filter(({ status }) => status !== 'ok').map(({ history, reason }) => [history.threadId, reason]),
  ).toEqual([]);
}

async function expectToRefuseResume(scene: Scene, name: string, reason: RegExp) {
  const thread = threadOf(scene, name);
  const before = await thread.describe();
  await expect(thread.resume({ prompt: 'Next' })).rejects.toThrow(reason);
  expect(await thread.describe()).toEqual(before);
}

describe('everything is replaced at once', () => {
  const scene = leftBy({ client: RELEASED, worker: RELEASED });
  const readings = {};
  beforeAll(async () => {
    for (const name of CLOSED) readings[name] = await readingOf(threadOf(scene, name));
    await scene.world.letGo(scene.worker, { stop: true });
    await scene.world.startWorker(CURRENT);
    scene.client = await scene.world.connect(CURRENT);
  });

  test.each(CLOSED)('%s reads as it did', async (name) => {
    expect(await readingOf(threadOf(scene, name))).toMatchObject(readings[name]);
  });
  test.each(NAMES)('%s goes on', (name) => expectToGoOn(scene, name));
  test.each(NAMES)('%s is read in pages, with the turn of each entry', async (name) => {
    const thread = threadOf(scene, name);
    const { entries, before } = await thread.transcriptPage({ last: 2 });
    const joined = [...(await thread.transcript({ before })), ...entries];
    expect(joined).toEqual(await thread.transcript());
    expect(joined.filter(({ turn }) => !turn)).toEqual([]);
  });
  test.each(CLOSED)('%s can be forked', async (name) => expectToBranch(scene, name, await fork(scene, name)));
  test('every execution replays', () => expectToReplay(scene));
});

describe('services are upgraded first', () => {
  const scene = leftBy({ client: CURRENT, worker: RELEASED });
  beforeAll(() => scene.world.letGo(scene.worker, { stop: false }));

  test.each(OPEN)('%s goes on', (name) => expectToGoOn(scene, name));
  test.each(CLOSED)('%s cannot be resumed yet', (name) =>
    expectToRefuseResume(scene, name, /earlier release .* replace them/),
  );
  test("a control's outcome is unknown", async () => {
    const thread = scene.client.thread(`controlled-${scene.world.idOf('idle')}`);
    await scene.client.temporal.workflow.start('agentTurn', {
      workflowId: thread.id,
      taskQueue: (await threadOf(scene, 'idle').describe()).taskQueue,
      args: [{ agent: (await threadOf(scene, 'idle').status()).agent, keepOpen: true }],
    });
    expect(await (await thread.pause()).outcome()).toMatchObject({ status: 'unknown' });
    expect((await thread.status()).paused).toBe(true);
    expect(await (await thread.close()).outcome()).toMatchObject({ status: 'unknown' });
  });
  test('a fork waits for an upgraded worker', async () => {
    const forked = await fork(scene, 'completed');
    const handle = scene.client.temporal.workflow.getHandle(forked.id);
    await until(async () =>
      (await handle.fetchHistory()).events.some((event) => event.workflowTaskFailedEventAttributes),
    );
    await scene.worker.kill('SIGTERM');
    await scene.world.startWorker(CURRENT);
    await expectToBranch(scene, 'completed', forked);
  });
});

describe('workers of both releases run', () => {
  const scene = leftBy({ client: CURRENT, worker: RELEASED });
  beforeAll(async () => {
    await scene.world.startWorker(CURRENT);
    await scene.world.letGo(scene.worker, { stop: false });
  });

  test.each(OPEN)('%s goes on', (name) => expectToGoOn(scene, name));
  describe('until the last released one stops', () => {
    beforeAll(() => scene.worker.kill('SIGTERM'));
    test.each(CLOSED)('%s goes on', (name) => expectToGoOn(scene, name));
    test('every execution replays', () => expectToReplay(scene));
  });
});

describe('a service stays on the release', () => {
  const scene = leftBy({ client: RELEASED, worker: CURRENT });
  beforeAll(() => scene.world.letGo(scene.worker, { stop: false }));

  // It cannot open carried state of a later format, which is where these threads' last executions begin.
  const carriedOn = ['idle', 'rolled-over', 'with-backlog'];
  test.each(OPEN.filter((name) => !carriedOn.includes(name)))('%s goes on', (name) => expectToGoOn(scene, name));
  test.each(carriedOn)('%s goes on, but refuses modelInput and fork', async (name) => {
    const step = await expectToFinish(scene, name);
    await expect(threadOf(scene, name).modelInput(step)).rejects.toThrow(/needs a later release/);
    await expect(threadOf(scene, name).fork()).rejects.toThrow(/needs a later release/);
  });
  test.each(CLOSED)('%s cannot be resumed', (name) => expectToRefuseResume(scene, name, /handler for state/));
  test.each(CLOSED)('%s can be forked', async (name) => expectToBranch(scene, name, await fork(scene, name)));
});
