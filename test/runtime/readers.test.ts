import { randomBytes } from 'node:crypto';
import { connect } from '../../src/client/index.js';
import { entryOf } from '../../src/core/transcript.js';
import { withImages } from '../../src/index.js';
import { eventually } from '../../src/system/eventually.js';
import { modelInputIn } from '../../src/worker/index.js';
import { randomFor } from '../endurance/chaos/random.js';
import {
  afterTest,
  calls,
  collect,
  eventOf,
  eventsOf,
  folderStore,
  gate,
  isSummaryRequest,
  noise,
  setUp,
  tool,
} from '../support/harness.js';
import { address, useQuickTurns } from '../support/temporal.js';

useQuickTurns();

const words = (bytes: number) => randomBytes(bytes / 2).toString('hex');

async function clientWithoutStore() {
  const agents = await connect({ address, store: '' });
  afterTest(agents.close);
  return agents;
}

/** Follows the cursors to the beginning. */
async function pagesOf(thread, last: number, more = {}) {
  const pages: any[][] = [];
  for (let before: string | undefined; pages.length === 0 || before; ) {
    const page = await thread.transcriptPage({ last, before, ...more });
    pages.unshift(page.entries);
    before = page.before;
  }
  expect(pages.slice(1).map(({ length }) => length)).toEqual(pages.slice(1).map(() => last));
  return pages.flat();
}

const gistOf = ({ messages }) => ({
  text: messages.map(({ text }) => text).join('\n'),
  calls: messages.flatMap(({ calls = [] }) => calls.map(({ name }) => name)),
});
const filesIn = ({ messages }) => messages.flatMap(({ images = [] }) => images);
const filesSent = ({ body }) => JSON.stringify(body).match(/R0lGOD[^"]+/g) ?? [];

const TOO_LONG = {
  status: 400,
  body: { error: { type: 'invalid_request_error', message: 'prompt is too long: 20000 tokens > 16000 maximum' } },
};

/** Lives through every kind of turn once, in an order of the seed's, between ordinary ones. */
async function eventfulThreads(seed: number, hasStore: boolean) {
  const random = randomFor(seed, 'readers');
  const script: object[] = [];
  const asked = new Map<string, any>();
  let during = async (): Promise<unknown> => undefined;
  const t = await setUp(
    (request) => {
      if (filesSent(request).length >= 12) return TOO_LONG;
      if (isSummaryRequest(request)) return { text: 'Summary' };
      const text = `${asked.size} ${words(2 * random.below(900) + 2)}`;
      asked.set(text, request);
      return { text, ...script.shift() };
    },
    {
      api: 'anthropic',
      store: hasStore ? folderStore().url : '',
      modelOptions: { contextWindow: 16_000 },
      tools: [
        tool('slow', async () => `slow ${await during().then(() => words(600))}`),
        tool('quick'),
        tool('album', () => withImages('Album', Array(12).fill(noise(100)))),
      ],
    },
  );
  const threads = [t.thread];
  let thread = t.thread;
  const handle = () => t.agents.temporal.workflow.getHandle(thread.id);
  const prompt = (more = {}) => thread.prompt(words(2400), { agent: 'test', from: 'ann', ...more });
  const turn = async (more = {}) => expect((await (await prompt(more)).result()).status).toBe('completed');
  /** The first call of the batch finishes last. */
  const batch = (meanwhile: () => Promise<unknown>) => {
    const begun = eventsOf(thread, 'tool.finished').then(({ length }) => length);
    script.push(calls('slow', 'quick', 'quick'));
    during = async () => {
      await eventually(async () => (await eventsOf(thread, 'tool.finished')).length >= (await begun) + 2, 60_000);
      await meanwhile();
    };
    return begun;
  };
  const kinds = {
    photo: () => turn({ images: [noise(3000)] }),
    steer: () => batch(() => thread.steer('Like this', { from: 'bob', images: [noise(2000)] })).then(() => turn()),
    async trim() {
      script.push(calls('album'));
      await turn();
    },
    async rollover() {
      await batch(async () => {
        for (let sent = 0; sent < 3; sent++) await handle().signal('steer', 'x'.repeat(1_500_000));
      });
      await turn();
    },
    async resume() {
      const held = gate();
      await batch(held.pass);
      const stopped = await prompt();
      await held.reached;
      await handle().terminate();
      held.open();
      await thread.resume();
      await stopped.result();
    },
    async fork() {
      thread = await thread.fork({ keepOpen: true });
      threads.push(thread);
      await turn();
    },
  };
  await turn();
  for (const left = Object.values(kinds); left.length > 0; ) {
    await left.splice(random.below(left.length), 1)[0]();
    for (let more = 1 + random.below(4); more > 0; more--) await turn();
  }
  return { ...t, threads, asked, random };
}

test.each([
  [1, true],
  [2, true],
  [3, false],
])(
  'readers agree with what the model was sent, with the store and without (seed %i, workers with a store: %s)',
  async (seed, hasStore) => {
    const { threads, asked, random } = await eventfulThreads(seed, hasStore);
    const storeless = await clientWithoutStore();
    const seen = new Set<string>();
    for (const thread of threads) {
      const bare = storeless.thread(thread.id);
      const events = await eventsOf(thread);
      for (const { type } of events) seen.add(type);
      for (const { turn, step, text } of events.filter(({ type }) => type === 'model.finished')) {
        const request = asked.get(text);
        const [whole, referring] = await Promise.all([thread, bare].map((each) => each.modelInput({ turn, step })));
        expect([gistOf(whole), gistOf(referring)]).toEqual([gistOf(request), gistOf(request)]);
        expect(filesIn(whole).map(({ data }) => data)).toEqual(filesSent(request));
        expect(await Promise.all(filesIn(referring).map((file) => thread.file(file)))).toEqual(filesIn(whole));
      }

      const working = await thread.workingTranscript();
      expect(working).toHaveLength(
        ((await storeless.temporal.workflow.getHandle(thread.id).query('transcript')) as any).length,
      );
      const plain = (entries) => entries.map(({ native: _native, ...entry }) => entry);
      expect(plain(await bare.workingTranscript())).toEqual(plain(working));

      const transcript = await bare.transcript();
      const replies = events.filter(({ type }) => type === 'model.finished').map(({ text }) => text);
      expect(transcript.flatMap(({ type, text }) => (type === 'reply' ? text : [])).slice(-replies.length)).toEqual(
        replies,
      );
      expect(transcript).toEqual(expect.arrayContaining(events.flatMap((event) => entryOf(event) ?? [])));
      for (const entry of transcript.filter(({ type }) => type === 'prompt'))
        expect(entry).toMatchObject({ from: 'ann', turn: expect.any(Number) });
      for (const last of [1, 2 + random.below(6)]) expect(await pagesOf(bare, last)).toEqual(transcript);
    }
    expect([...seen]).toEqual(expect.arrayContaining(['transcript.compacted', 'transcript.trimmed', 'turn.resumed']));
  },
  180_000,
);

/** Enough turns that the workflow holds only the last few. */
async function longThread(turns = 6, options = {}) {
  const store = folderStore();
  const t = await setUp(() => ({ text: words(2000) }), { store: store.url, ...options });
  for (let turn = 1; turn <= turns; turn++) await (await t.prompt(`${turn} ${words(2000)}`)).result();
  return { ...t, store };
}

test('text is read and forked while the store is down, and a saved history says what it lacks', async () => {
  const t = await longThread();
  const transcript = await t.thread.transcript();
  t.store.down();
  expect(await t.thread.workingTranscript()).toEqual(transcript);
  const fork = await t.thread.fork({ turn: 5 });
  expect(await fork.transcript()).toEqual(transcript.slice(0, 10));

  const histories = await collect(t.agents.histories({ threadId: t.thread.id }));
  expect(gistOf(await modelInputIn(histories[1], { turn: 2, step: 1 }))).toEqual(gistOf(t.requests[1]));
  await expect(modelInputIn(histories[5], { turn: 6, step: 1 })).rejects.toMatchObject({
    code: 'store-unavailable',
    message: expect.stringMatching(/lacks \d+ of the 11 entries/),
  });
});

test('what retention has removed comes from the store, and a client without one is told why it cannot read it', async () => {
  const t = await longThread();
  const transcript = await t.thread.transcript();
  const { runId } = await eventOf(t.thread, 'turn.started', ({ turn }) => turn === 5);
  const workflowExecution = { workflowId: t.thread.id, runId };
  await t.agents.temporal.workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution });
  const handle = t.agents.temporal.workflow.getHandle(t.thread.id, runId);
  await eventually(() => handle.fetchHistory().then(() => false, Boolean), 80_000);

  expect(await t.thread.transcriptPage({ from: 'oldest' })).toEqual({ entries: transcript, expired: true });
  expect(await pagesOf(t.thread, 5, { from: 'oldest' })).toEqual(transcript);
  expect(gistOf(await t.thread.modelInput({ turn: 6, step: 1 }))).toEqual(gistOf(t.requests[5]));

  const bare = (await clientWithoutStore()).thread(t.thread.id);
  expect(await bare.transcript({ last: 2 })).toEqual(transcript.slice(-2));
  await expect(bare.transcript({ last: 3 })).rejects.toMatchObject({ code: 'history-expired' });
  for (const read of [
    () => bare.transcript({ from: 'oldest' }),
    () => bare.workingTranscript(),
    () => bare.modelInput({ turn: 6, step: 1 }),
    () => bare.fork(),
  ]) {
    const message = expect.stringMatching(/retention.*This client has no store/);
    await expect(read()).rejects.toMatchObject({ code: 'store-unavailable', message });
  }
});

test('a fork too large for its history is read from the store, and only from there', async () => {
  const script = Array(4).fill(calls(...Array(8).fill('read')));
  const t = await setUp([...script, 'Done'], {
    store: folderStore().url,
    tools: [tool('read', () => words(60_000))],
    modelOptions: { contextWindow: 1_200_000 },
  });
  await (await t.startJob()).result();
  const fork = await t.thread.fork();
  const transcript = await t.thread.transcript();
  expect(await fork.transcript()).toEqual(transcript);
  expect(await pagesOf(fork, 15)).toEqual(transcript);
  const bare = (await clientWithoutStore()).thread(fork.id);
  expect(await bare.transcript({ last: 1 })).toEqual(transcript.slice(-1));
  await expect(bare.transcript()).rejects.toMatchObject({
    code: 'store-unavailable',
    message: expect.stringMatching(/forked/),
  });
});

test('a cursor gives the same page however the thread grows, also from the middle of an open batch', async () => {
  const held = gate();
  const t = await setUp([calls('slow', 'quick', 'quick'), 'One', 'Two'], {
    tools: [tool('slow', held.pass), tool('quick')],
  });
  const turn = await t.prompt();
  await eventually(async () => (await eventsOf(t.thread, 'tool.finished')).length === 2, 60_000);
  const whole = await t.thread.transcript();
  const { entries, before } = await t.thread.transcriptPage({ last: 1 });
  held.open();
  await turn.result();
  await (await t.prompt('Again')).result();
  expect([...(await t.thread.transcript({ before })), ...entries]).toEqual(whole);

  const { cursor } = await eventOf(t.thread, 'turn.started', ({ turn }) => turn === 2);
  expect(await t.thread.transcript({ last: 1, before: cursor })).toMatchObject([{ text: 'One' }]);
  for (const options of [{ last: 0 }, { last: 1.5 }, { before: 'x' }, { lats: 2 }])
    await expect(t.thread.transcript(options)).rejects.toMatchObject({ code: 'invalid-input' });
});

test('a reference gives a file of its own thread, and nothing else', async () => {
  const t = await longThread(2);
  const image = noise(5000);
  await (await t.prompt('Look', { images: [image] })).result();
  const [{ images }]: any = await t.thread.transcript({ last: 2 });
  expect(images).toEqual([{ mediaType: 'image/gif', ref: expect.any(String), bytes: 5006 }]);
  expect(await Promise.all([images[0], images[0].ref, image].map((file) => t.thread.file(file)))).toEqual(
    Array(3).fill(image),
  );

  const other = await t.agents.start('test', 'Other');
  const { archive }: any = await t.handle.query('transcript');
  await expect(other.file(images[0])).rejects.toMatchObject({ code: 'file-not-found' });
  await expect(t.thread.file(archive[0].ref)).rejects.toMatchObject({ code: 'file-not-found' });
  await expect(t.thread.file('../x')).rejects.toMatchObject({ code: 'invalid-input' });
  const bare = (await clientWithoutStore()).thread(t.thread.id);
  await expect(bare.file(images[0])).rejects.toMatchObject({ code: 'store-unavailable' });
  await other.result();
});
