import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../../../dist/client/index.js';
import { machineMs } from '../clock.js';
import { DEFAULT_PEERS } from '../contenders/index.js';
import { compare, interleave, jobsOf, timeSteps, warmingUp, withRigs } from '../rig/compare.js';
import { newJob, type Rig } from '../rig/rig.js';
import { answerOn } from '../rig/with-midcourse.js';
import type { Job } from '../workload.js';
import { least, type Scenario } from './scenario.js';

export const pace: Scenario = {
  title: 'CPU for a model request of 10 s, 90 jobs of 3 steps at once',
  metrics: { cpu: 'server and worker CPU, ms a request', serverCpu: 'server', workerCpu: 'worker' },
  runs: { tuned: 3 },
  measure: (trial) =>
    compare(trial, ['midcourse', 'floor', ...DEFAULT_PEERS], warmingUp(trial), async (rig) => {
      const jobs = trial.quick ? jobsOf(3, { steps: 2, delayMs: 200 }) : jobsOf(90, { steps: 3, delayMs: 10_000 });
      const { serverCpu = 0, workerCpu = 0 } = await timeSteps(rig, jobs);
      return { cpu: serverCpu + workerCpu, serverCpu, workerCpu };
    }),
  goals: (median) => [
    { text: "half of either peer's default", value: median('midcourse'), atMost: least(median, DEFAULT_PEERS) / 2 },
  ],
};

async function untilAsked(rig: Rig, answerOf?: (job: Job) => Promise<string>): Promise<number> {
  const job = newJob({ steps: 1 });
  const began = machineMs();
  await rig.run([job], answerOf);
  return Number(rig.records[job.id]?.firstAt) - began;
}

const LONG_THREAD = 'midcourse, a thread of 200 turns';
/** For the server to finish what the turn before has left it. */
const BETWEEN_TURNS_MS = 20;

export const first: Scenario = {
  title: 'From starting a job, or prompting a thread, to its first model request',
  metrics: { ms: 'ms' },
  runs: { tuned: 25 },
  measure: (trial) =>
    withRigs(trial, ['midcourse', 'floor', ...DEFAULT_PEERS], async (rigs) => {
      const entrants = rigs.map((rig) => ({ row: rig.name as string, time: () => untilAsked(rig) }));
      for (const rig of rigs) {
        await rig.startWorker();
        for (let jobs = trial.quick ? 1 : 100; jobs > 0; jobs--) await untilAsked(rig);
      }
      const own = rigs.find(({ name }) => name === 'midcourse');
      const agents = own && (await connect(own.target));
      if (own && agents) {
        const thread = agents.thread('long');
        const prompt = (job: Job): Promise<string> => answerOn(thread, job);
        for (let turns = trial.quick ? 2 : 200; turns > 0; turns--) {
          await own.run([newJob({ steps: 1, contextTokens: 250 })], prompt);
          await sleep(BETWEEN_TURNS_MS);
        }
        entrants.push({ row: LONG_THREAD, time: () => untilAsked(own, prompt) });
      }
      await interleave(trial, entrants, async ({ row, time }) => trial.record(row, { ms: await time() }));
      await agents?.close();
    }),
  goals: (median) => [
    { text: "half of either peer's default", value: median('midcourse'), atMost: least(median, DEFAULT_PEERS) / 2 },
    { text: 'a long thread within 1.2 times a new job', value: median(LONG_THREAD), atMost: median('midcourse') * 1.2 },
  ],
};
