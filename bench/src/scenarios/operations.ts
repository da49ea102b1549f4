import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import pMap from 'p-map';
import { type Agents, connect } from '../../../dist/client/index.js';
import { AGENT, DEFERRING_AGENT } from '../contenders/midcourse.js';
import { interleave, type Trial, timed } from '../rig/compare.js';
import { SCRATCH } from '../rig/program.js';
import { newJob, type Rig } from '../rig/rig.js';
import { cli, http, library, type Surface } from '../rig/surfaces.js';
import { answerOn, withMidcourse } from '../rig/with-midcourse.js';
import { randomWords, readPage } from '../workload.js';
import { GROWTH_METRICS, growthGoal, type Scenario } from './scenario.js';

interface Size {
  turns: number;
  stepsATurn: number;
  threads: number;
}

/** A server with the long thread on it. */
interface Stage extends Size {
  rig: Rig;
  agents: Agents;
}

interface Operation {
  name: string;
  /** Those that have it, if not all do. */
  surfaces?: string[];
  /** Checks what it got, and gives its time. */
  time(surface: Surface): Promise<number>;
}

const THREAD = 'long';
const LAST = 20;
/** So many threads have it, at either size. */
const LABELLED = { labels: { tenant: 'acme' }, threads: 10 };
const IMAGE_BYTES = 100_000;
const MESSAGE_BYTES = 800;

/** The operations whose work is the same at both sizes. */
const FLAT = {
  fromCursor: 'events of the last turn, from a cursor',
  last: `the last ${LAST} entries`,
  byLabel: 'list by label',
  image: 'a steer with an image',
};

async function addTurns({ rig, agents }: Stage, threadId: string, turns: number, steps: number): Promise<void> {
  for (let turn = 0; turn < turns; turn++) {
    await rig.run([newJob({ steps })], (job) => answerOn(agents.thread(threadId), job));
  }
}

async function counted(count: number, read: () => Promise<unknown[]>, type?: string): Promise<number> {
  const { result, ms } = await timed(read);
  assert.equal(result.filter((item) => !type || (item as { type: string }).type === type).length, count);
  return ms;
}

async function reads({ agents, turns, stepsATurn }: Stage): Promise<Operation[]> {
  const steps = turns * stepsATurn;
  const events = await Array.fromAsync(agents.thread(THREAD).events({ follow: false }));
  const cursor = events.findLast((event) => event.type === 'turn.started')?.cursor;
  return [
    {
      name: 'events from the start',
      time: (surface) => counted(steps, () => surface.events(THREAD), 'model.finished'),
    },
    {
      name: FLAT.fromCursor,
      time: (surface) => counted(stepsATurn, () => surface.events(THREAD, cursor), 'model.finished'),
    },
    { name: 'transcript', time: (surface) => counted(steps, () => surface.transcript(THREAD), 'reply') },
    { name: FLAT.last, time: (surface) => counted(Math.min(LAST, 2 * steps), () => surface.transcript(THREAD, LAST)) },
    {
      name: 'fork',
      async time(surface) {
        const forked = agents.thread(randomUUID());
        const { ms } = await timed(() => surface.fork(THREAD, forked.id));
        await counted(steps, () => forked.workingTranscript(), 'reply');
        return ms;
      },
    },
  ];
}

async function listings({ rig, agents, threads }: Stage): Promise<Operation[]> {
  const { labels } = LABELLED;
  const labelled = Math.min(LABELLED.threads, threads);
  // These are only to be listed, so no worker need take them.
  const unserved = await connect({ ...rig.target, taskQueue: 'unserved' });
  const start = (_: unknown, index: number): Promise<unknown> =>
    unserved.start(AGENT, 'Wait', { labels: index < labelled ? labels : { tenant: `tenant-${index}` } });
  await pMap(Array.from({ length: threads }), start, { concurrency: 16 }).finally(unserved.close);
  await rig.worker.until(async () => (await agents.list({ limit: threads })).length === threads);
  return [
    { name: 'list', time: (surface) => counted(threads, () => surface.list(threads)) },
    { name: FLAT.byLabel, time: (surface) => counted(labelled, () => surface.list(threads, labels)) },
  ];
}

/** These leave the long thread as it is. */
function others(stage: Stage): Operation[] {
  const { rig, agents, turns, stepsATurn } = stage;
  return [
    {
      name: 'replay',
      surfaces: ['library', 'CLI'],
      async time(surface) {
        const { result = [], ms } = await timed(async () => surface.replay?.(THREAD));
        assert(result.length >= turns && result.every(({ status }) => status === 'ok'), 'The replay failed.');
        return ms;
      },
    },
    {
      name: 'a job of one step, started with a message of history for each step',
      surfaces: ['library'],
      time() {
        const history = Array.from({ length: turns * stepsATurn }, (_, index) => ({
          role: index % 2 ? ('assistant' as const) : ('user' as const),
          text: randomWords(MESSAGE_BYTES),
        }));
        return rig.run(
          [newJob({ steps: 1 })],
          async ({ prompt }) => (await agents.run(AGENT, prompt, { history })).text,
        );
      },
    },
    {
      name: 'delete, with turns of one step',
      async time(surface) {
        const doomed = agents.thread(randomUUID());
        await addTurns(stage, doomed.id, turns, 1);
        const { ms } = await timed(() => surface.delete(doomed.id));
        // Temporal removes an execution that has only just closed a minute or two later.
        assert(!(await doomed.describe().catch(() => undefined))?.open, 'The thread is still open.');
        return ms;
      },
    },
  ];
}

/** They come last, since they make the thread longer. */
function writes({ rig, agents }: Stage): Operation[] {
  const thread = agents.thread(THREAD);
  const turn = (surface: Surface): Promise<number> =>
    rig.run([newJob({ steps: 1 })], ({ prompt }) => surface.turn(THREAD, prompt));
  const gif = join(SCRATCH, 'image.gif');
  writeFileSync(gif, Buffer.concat([Buffer.from('GIF89a'), randomBytes(IMAGE_BYTES)]));
  return [
    { name: 'a turn of one step', time: turn },
    {
      name: 'a turn on a worker with a cold cache',
      surfaces: ['library'],
      async time(surface) {
        await rig.stopWorkers();
        await rig.startWorker();
        // Leaves the worker's caches cold for this thread, but its code loaded.
        await rig.run([newJob({ steps: 2 })]);
        return turn(surface);
      },
    },
    {
      name: FLAT.image,
      async time(surface) {
        const { result, ms } = await timed(() => surface.steerWithImage(THREAD, 'Look', gif));
        assert.equal((await thread.pendingSteers())[0]?.id, result.id);
        await (await thread.withdrawSteer(result.id)).outcome();
        return ms;
      },
    },
    {
      name: "complete a deferred call, to the turn's answer",
      async time(surface) {
        let ms = 0;
        await thread.handOver(DEFERRING_AGENT);
        await rig.run([newJob({ steps: 2 })], async ({ prompt }) => {
          const sent = await thread.prompt(prompt);
          const deferred = { call: '', output: '' };
          for await (const event of sent.events()) {
            if (event.type === 'tool.deferred') break;
            if (event.type !== 'tool.started') continue;
            Object.assign(deferred, { call: event.call, output: await readPage(event.input as { ref: string }) });
          }
          const answer = await timed(async () => {
            await surface.complete(THREAD, deferred.call, deferred.output);
            return sent.result();
          });
          ms = answer.ms;
          return answer.result.text;
        });
        return ms;
      },
    },
  ];
}

function measureAt(trial: Trial, metric: string, size: Size, hasStore: boolean): Promise<void> {
  // The worker, the client, the commands and the gateway all read it.
  if (hasStore) process.env.MIDCOURSE_STORE = pathToFileURL(mkdtempSync(join(SCRATCH, 'store-'))).href;
  return withMidcourse(trial, async (rig, agents) => {
    const stage = { ...size, rig, agents };
    await addTurns(stage, THREAD, size.turns, size.stepsATurn);
    const measuredOnce = hasStore ? [] : [...(await listings(stage)), ...others(stage)];
    const operations = [...(await reads(stage)), ...measuredOnce, ...writes(stage)];
    const all = { library: library(agents), CLI: cli(rig.target), HTTP: await http(rig.target) };
    try {
      for (const { name, surfaces, time } of operations) {
        const able = Object.entries<Surface>(all).filter(([label]) => surfaces?.includes(label) ?? true);
        await interleave(trial, able, async ([label, surface]) =>
          trial.record(`${name}${hasStore ? ', with a store' : ''}, ${label}`, { [metric]: await time(surface) }),
        );
      }
    } finally {
      await all.HTTP.gateway.stop();
    }
  }).finally(() => delete process.env.MIDCOURSE_STORE);
}

function allowedGrowth(row: string): number | undefined {
  if (Object.values(FLAT).some((name) => row.startsWith(name))) return 2;
  return /^(events|transcript)/.test(row) ? 10 : undefined;
}

export const operations: Scenario = {
  title: 'Calls on a thread of 5 turns of 20 steps among 100 threads, and of 50 turns among 1,000',
  metrics: GROWTH_METRICS,
  runs: { tuned: 3 },
  async measure(trial) {
    const [turns, stepsATurn, threads] = trial.quick ? [1, 2, 2] : [5, 20, 100];
    for (const hasStore of [false, true]) {
      await measureAt(trial, 'ordinary', { turns, stepsATurn, threads }, hasStore);
      await measureAt(trial, 'tenfold', { turns: turns * 10, stepsATurn, threads: threads * 10 }, hasStore);
    }
  },
  goals: (median, _server, rows) => rows.map((row) => growthGoal(median, row, allowedGrowth(row))),
};
