import { randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import { Client, Connection } from '@temporalio/client';
import proto from '@temporalio/proto';
import { connect } from '../../src/client/index.js';
import { entryOf } from '../../src/core/transcript.js';
import { eventually } from '../../src/system/eventually.js';
import { framesOf, pathOf, serveGateway } from '../gateway/serve-gateway.js';
import { afterTest, collect, eventsOf, folderStore, noise, setUp } from '../support/harness.js';
import { address, useQuickTurns } from '../support/temporal.js';

useQuickTurns();

const { InterceptingCall } = createRequire(require.resolve('@temporalio/client'))('@grpc/grpc-js');

const words = (bytes: number) => randomBytes(bytes / 2).toString('hex');

/** A client without a store. `cost` tells what its connection carried for some work. */
async function meteredClient() {
  let meter = { calls: 0, bytes: 0, events: [] as string[] };
  const interceptor = (options, next) => {
    let runId: string | undefined;
    return new InterceptingCall(next(options), {
      sendMessage(message, send) {
        meter.calls += 1;
        if (options.method_definition.path.endsWith('/GetWorkflowExecutionHistory'))
          runId =
            proto.temporal.api.workflowservice.v1.GetWorkflowExecutionHistoryRequest.decode(message).execution?.runId ??
            '';
        send(message);
      },
      start: (metadata, _listener, start) =>
        start(metadata, {
          onReceiveMessage(message, receive) {
            meter.bytes += message?.length ?? 0;
            if (runId && message) {
              const { history } =
                proto.temporal.api.workflowservice.v1.GetWorkflowExecutionHistoryResponse.decode(message);
              meter.events.push(...(history?.events ?? []).map(({ eventId }) => `${runId} ${eventId}`));
            }
            receive(message);
          },
        }),
    });
  };
  const connection = await Connection.connect({ address, interceptors: [interceptor] });
  const agents = await connect({ client: new Client({ connection }), store: '' });
  afterTest(() => agents.close().then(() => connection.close()));
  async function cost(work: () => Promise<unknown>) {
    meter = { calls: 0, bytes: 0, events: [] };
    const value = await work().catch((error) => error);
    const { calls, bytes, events } = meter;
    const executions = new Set(events.map((event) => event.split(' ')[0])).size;
    return { value, calls, bytes, executions, twice: events.length - new Set(events).size };
  }
  return { agents, cost };
}

test('reading costs what is read', async () => {
  const TURNS = 56;
  const t = await setUp(() => ({ text: words(200) }), { store: folderStore().url, serverOptions: { retain: false } });
  const { agents, cost } = await meteredClient();
  const thread = agents.thread(t.thread.id);
  const turn = async (number: number, more = {}) =>
    (await t.prompt(words(100), { id: `p${number}`, ...more })).result();
  const first = await turn(1, { images: [noise(500_000), noise(500_000)] });
  await (await t.thread.unpause({ id: 'control' })).outcome();
  for (let number = 2; number <= TURNS / 2; number++) await turn(number);
  const halfway = await cost(() => thread.transcript({ last: 20 }));
  for (let number = TURNS / 2 + 1; number <= TURNS; number++) await turn(number);

  const last = await cost(() => thread.transcript({ last: 20 }));
  expect(last).toMatchObject({ value: { length: 20 }, twice: 0 });
  expect(last.executions).toBeLessThanOrEqual(11);
  expect(last.bytes).toBeLessThan(Math.min(500_000, halfway.bytes * 1.25));

  const { before } = await thread.transcriptPage({ last: 60 });
  const earlier = await cost(() => thread.transcript({ last: 20, before }));
  expect(earlier).toMatchObject({ value: { length: 20 }, twice: 0 });
  expect(earlier.executions).toBeLessThanOrEqual(11);

  const { raw } = await serveGateway(agents);
  for (const read of [
    () => thread.transcript(),
    () => eventsOf(thread),
    () => thread.steers(),
    () => thread.workingTranscript(),
    () => thread.modelInput({ turn: TURNS / 2, step: 1 }),
    async () => collect(framesOf(await raw(pathOf(thread.id, '/events?follow=false')))),
  ]) {
    const { value, twice } = await cost(read);
    expect([String(read), value instanceof Error && value, twice]).toEqual([String(read), false, 0]);
  }

  for (const [ask, value, executions] of [
    [() => thread.steerOutcome('never'), { code: 'steer-not-found' }, 3],
    [() => thread.controlOutcome('never'), { code: 'control-not-found' }, 3],
    [() => thread.turn(`p${TURNS}`).result(), { status: 'completed' }, 2],
    [() => thread.steerOutcome('p1'), { reason: 'it started turn 1' }, 20],
    [() => thread.turn('p1').result(), first, 20],
    [() => thread.controlOutcome('control'), { reason: 'the thread is not paused' }, 20],
    [async () => (await thread.prompt('Again', { id: 'p1' })).result(), first, 20],
  ] as const) {
    const spent = await cost(ask);
    expect(spent).toMatchObject({ value, twice: 0 });
    expect(spent.executions).toBeLessThanOrEqual(executions);
  }
}, 180_000);

test('without a store, a transcript is downloaded once and not with every turn', async () => {
  const [TURNS, REPLY_BYTES] = [12, 100_000];
  const t = await setUp(() => ({ text: words(REPLY_BYTES) }), {
    modelOptions: { contextWindow: 1_200_000 },
    serverOptions: { retain: false },
  });
  const { agents, cost } = await meteredClient();
  const history = [{ role: 'assistant', text: 'Hello' }] as const;
  const thread = await t.agents.start(
    'test',
    { text: 'First', id: 'first' },
    { history: [...history], keepOpen: true },
  );
  await thread.turn('first').result();
  for (let turn = 2; turn < TURNS; turn++) await (await thread.prompt('More', { from: 'ann' })).result();
  const reader = agents.thread(thread.id);
  const followed = await reader.prompt('Last');
  await collect(followed.events());
  expect(await cost(() => followed.result())).toMatchObject({ value: { status: 'completed' }, calls: 0 });
  const said = (await eventsOf(thread)).flatMap((event) => entryOf(event) ?? []);

  // A worker that is slow to answer is not waited for.
  let queried: any;
  await eventually(async () => {
    queried = await cost(() => reader.transcriptPage({ last: 2 }));
    return queried.executions === 0;
  }, 60_000);
  expect(queried.bytes).toBeLessThan(1.1 * REPLY_BYTES);
  expect([...(await reader.transcript({ last: 3, before: queried.value.before })), ...queried.value.entries]).toEqual(
    said.slice(-5),
  );

  await t.stopWorker();
  const whole = await cost(() => reader.transcript());
  expect(whole.value).toEqual([
    expect.objectContaining({ type: 'notice' }),
    expect.objectContaining({ text: 'Hello' }),
    ...said,
  ]);
  const last = await cost(() => reader.transcriptPage({ last: 9 }));
  const earlier = await cost(() => reader.transcript({ last: 9, before: last.value.before }));
  expect([...earlier.value, ...last.value.entries]).toEqual(said.slice(-18));
  for (const { executions, bytes } of [whole, last, earlier]) {
    expect(executions).toBe(1);
    expect(bytes).toBeLessThan(TURNS * REPLY_BYTES);
  }
}, 120_000);

test('an old id is found though the thread rejected it, kept it for long, or has no worker', async () => {
  const t = await setUp(() => ({ text: 'Fine' }));
  await (await t.prompt('First', { id: 'first' })).result();
  await t.handle.signal('steer', { id: 'blank', text: ' ' });
  await t.thread.steer('Later', { id: 'kept' });
  for (let turn = 2; turn <= 22; turn++) {
    await (await t.prompt()).result();
    if (turn === 18) await t.thread.withdrawSteer('kept');
  }
  expect(await t.thread.steerOutcome('blank')).toMatchObject({ status: 'rejected' });
  expect(await t.thread.steerOutcome('kept')).toMatchObject({ status: 'withdrawn' });
  await t.stopWorker();
  expect(await t.thread.steerOutcome('first')).toMatchObject({ status: 'prompted' });
  await expect(t.thread.steerOutcome('never')).rejects.toMatchObject({ code: 'steer-not-found' });
}, 120_000);
