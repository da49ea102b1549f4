import { DEFAULT_PEERS } from '../contenders/index.js';
import { actionsOf, minus, per } from '../rig/billing.js';
import { jobsOf, readTokens, type Sample, withRigs } from '../rig/compare.js';
import { newJob, type Rig } from '../rig/rig.js';
import { answerOn, underLoad, withMidcourse } from '../rig/with-midcourse.js';
import { least, type Scenario } from './scenario.js';

const KINDS = {
  activities: 'activities',
  heartbeats: 'heartbeats',
  signals: 'signals',
  updates: 'updates',
  queries: 'queries',
  other: 'starts, timers, search attributes',
};

const UNSTREAMED = 'openai-agents';

/** A step is what a longer job costs more, so that it holds nothing of a job's start and end. */
async function stepAndJob(rig: Rig, streams: boolean, quick: boolean): Promise<Sample> {
  const [steps, tokens] = quick ? [2, 150] : [3, 500];
  const jobOf = (length: number): Promise<Sample> => {
    const job = newJob(streams ? { steps: length, tokens } : { steps: length, delayMs: tokens * 10 });
    return actionsOf(rig, [job.id], true, () => (streams ? readTokens(rig, job, false) : rig.run([job])));
  };
  await rig.startWorker();
  await rig.run([newJob({ steps: 2 })]);
  const short = await jobOf(steps);
  return { ...per(minus(await jobOf(2 * steps), short), steps), job: Number(short.total) };
}

export const actions: Scenario = {
  title: 'Temporal Cloud actions a step, with streamed 5 s replies and one reader',
  metrics: { total: 'actions a step', ...KINDS, job: 'a whole job of 3 steps' },
  runs: { tuned: 1 },
  async measure(trial) {
    await withRigs({ ...trial, streams: true }, ['midcourse', ...DEFAULT_PEERS], async (rigs) => {
      for (const rig of rigs) trial.record(rig.name, await stepAndJob(rig, true, trial.quick));
    });
    await withRigs(trial, [UNSTREAMED], async (rigs) => {
      for (const rig of rigs) trial.record(`${rig.name}, no stream`, await stepAndJob(rig, false, trial.quick));
    });
  },
  goals: (median) => [
    { text: '2.1 or fewer', value: median('midcourse'), atMost: 2.1 },
    { text: "a fifth of either peer's", value: median('midcourse'), atMost: least(median, DEFAULT_PEERS) / 5 },
  ],
};

export const turnActions: Scenario = {
  title: 'Temporal Cloud actions for a turn of one step in an open thread, over 10 turns',
  metrics: { total: 'actions a turn', ...KINDS },
  runs: { tuned: 1 },
  measure: (trial) =>
    withMidcourse(trial, async (rig, agents) => {
      const [thread, turns] = [agents.thread('open'), trial.quick ? 2 : 10];
      const turn = (): Promise<number> => rig.run([newJob({ steps: 1 })], (job) => answerOn(thread, job));
      await turn();
      const all = await actionsOf(rig, [thread.id], false, async () => {
        for (let done = 0; done < turns; done++) await turn();
      });
      trial.record(rig.name, per(all, turns));
    }),
  goals: (median) => [{ text: '4 or fewer', value: median('midcourse'), atMost: 4 }],
};

/** What Temporal Cloud allows a namespace by default. */
const ACTIONS_A_SECOND = 500;

export const busy: Scenario = {
  title: '500 busy agents on one worker, each in a turn of 10 steps with 10 s replies',
  metrics: {
    agents: `agents within ${ACTIONS_A_SECOND} actions a second`,
    rate: 'actions a second',
    stepSeconds: 'seconds a step',
    repeats: 'model requests repeated',
  },
  runs: { tuned: 1 },
  measure: (trial) =>
    withMidcourse(trial, async (rig, agents) => {
      const [count, steps, delayMs] = trial.quick ? [5, 2, 200] : [500, 10, 10_000];
      const jobs = jobsOf(count, { steps, delayMs });
      const ids = jobs.map(({ id }) => id);
      let load = { seconds: 0, repeats: 0 };
      const { total = 0 } = await actionsOf(rig, ids, true, async () => {
        load = await underLoad(rig, agents, jobs, count);
      });
      // As if nothing but the model took time, since a server that is slow would flatter the count.
      const rateOfOne = total / count / ((steps * delayMs) / 1000);
      const { seconds, repeats } = load;
      const sample = { rate: total / seconds, stepSeconds: seconds / steps, repeats };
      trial.record(rig.name, { agents: ACTIONS_A_SECOND / rateOfOne, ...sample });
    }),
  goals: (median) => [{ text: '2,000 or more', value: median('midcourse'), atLeast: 2000 }],
};
