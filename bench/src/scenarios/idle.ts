import { jobsOf } from '../rig/compare.js';
import { newJob } from '../rig/rig.js';
import { answerOn, underLoad, withMidcourse } from '../rig/with-midcourse.js';
import type { Scenario } from './scenario.js';

export const idle: Scenario = {
  title: '10,000 idle threads on one worker, each after a turn of 2 KB',
  metrics: {
    megabytes: 'peak memory of the worker, MB',
    seconds: 'seconds to make them',
    wake: 'ms to wake the oldest',
  },
  runs: { tuned: 1 },
  async measure(trial) {
    for (let run = 0; run < trial.runs; run++) {
      await withMidcourse(trial, async (rig, agents) => {
        const jobs = jobsOf(trial.quick ? 10 : 10_000, { steps: 1, contextTokens: 512 });
        const { megabytes, seconds } = await underLoad(rig, agents, jobs, 32);
        const open = async (): Promise<number> =>
          (await agents.temporal.workflow.count('ExecutionStatus = "Running"')).count;
        await rig.worker.until(async () => (await open()) === jobs.length);
        const oldest = agents.thread(jobs[0]?.id as string);
        const wake = await rig.run([newJob({ steps: 1 })], (job) => answerOn(oldest, job));
        trial.record(rig.name, { megabytes, seconds, wake });
      });
    }
  },
  goals: (median) => [{ text: 'under 1.5 GB', value: median('midcourse'), atMost: 1500 }],
};
