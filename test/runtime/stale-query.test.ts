import { Worker } from '@temporalio/worker';
import { interceptors } from '../../src/workflows/interceptors.js';
import { builtBundle } from '../support/bundle.js';
import { eventOf, setUp } from '../support/harness.js';

jest.mock('@temporalio/workflow', () => ({
  ...jest.requireActual('@temporalio/workflow'),
  workflowInfo: () => ({ workflowType: 'agentTurn' }),
}));

const signal = { jobs: [{ signalWorkflow: {} }] };
const query = { jobs: [{ queryWorkflow: {} }], isReplaying: true };
const replayed = { ...signal, isReplaying: true };

/** Runs a first task, which starts at event 3, and then these. Gives the start of the next task. */
function nextTaskAfter(...activations: object[]) {
  const [{ activate }] = interceptors().internals;
  const run = (activation: object) =>
    activate(
      { batchIndex: 0, activation: { historySizeBytes: 100, historyLength: 3, ...activation } } as any,
      () => {},
    );
  for (const activation of [signal, ...activations]) run(activation);
  return () => run({ ...signal, historyLength: 20, historySizeBytes: 900 });
}

test.each([
  ['events that no task has taken', { ...replayed, historyLength: 7 }],
  ['the same, on an older SDK', { ...signal, historyLength: 7 }],
  ['events that include a task which timed out', { ...replayed, historyLength: 7, historySizeBytes: 500 }],
])('the task fails after a query that has brought %s', (_, early) => {
  expect(nextTaskAfter(early, { ...query, historyLength: 7 })).toThrow('A query ran ahead');
});

test.each([
  ['a task of this worker', [query]],
  ['a local activity', [signal, query]],
  [
    'a replay of whole tasks',
    [
      { ...replayed, historyLength: 7, historySizeBytes: 500 },
      { ...query, historyLength: 9 },
    ],
  ],
])('nothing fails after %s and a query', (_, activations) => {
  expect(nextTaskAfter(...activations)).not.toThrow();
});

test('a query that loads a thread fails no later task', async () => {
  const { prompt, thread, handle, startWorker, stopWorker } = await setUp(['Done']);
  await (await prompt()).result();
  await (await thread.pause()).outcome();
  await stopWorker();
  await startWorker();
  await thread.status();
  await (await thread.unpause()).outcome();
  expect((await handle.fetchHistory()).events.filter((event) => event.workflowTaskFailedEventAttributes)).toEqual([]);
});

// Whether the query or the signal's task reaches the worker first is up to the server. Both orders must end well.
test('a query that a signal overtakes is answered, and leaves a history that replays', async () => {
  const { prompt, thread, handle, startWorker, stopWorker } = await setUp(['Done']);
  await prompt();
  await eventOf(thread, 'turn.finished');
  await thread.status();
  await stopWorker();

  const asked = handle.query('status');
  for (let trips = 0; trips < 20; trips++) await handle.describe();
  await handle.signal('pause');
  await startWorker();
  await asked;
  expect(await thread.status()).toMatchObject({ paused: true });
  await handle.signal('unpause');
  expect(await thread.status()).toMatchObject({ paused: false });
  await Worker.runReplayHistory({ workflowBundle: { code: builtBundle() } }, await handle.fetchHistory());
});
