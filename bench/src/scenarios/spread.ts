import { warmingUp, withRigs } from '../rig/compare.js';
import { newJob, type Rig } from '../rig/rig.js';
import { GROWTH_METRICS, growthGoal, type Scenario } from './scenario.js';

async function timeSpread(rig: Rig, steps: number): Promise<number> {
  const job = newJob({ steps });
  const ms = await rig.run([job]);
  const events = (await rig.server.executionsOf(job.id)).flatMap((execution) => execution.events);
  const workers = new Set(events.flatMap((event) => event.activityTaskStartedEventAttributes?.identity ?? []));
  if (workers.size !== rig.workers.length) throw new Error(`The steps reached only ${workers.size} of the workers.`);
  return ms;
}

export const spread: Scenario = {
  title: 'A job of 50 steps, and of 500, spread over three workers',
  metrics: GROWTH_METRICS,
  runs: { tuned: 1 },
  measure: (trial) =>
    withRigs(trial, ['midcourse'], async (rigs) => {
      const rig = rigs[0] as Rig;
      // Eager activities would keep every step on the worker that runs the workflow.
      const options = { maxEagerActivityReservationsPerWorkflowTask: 0 };
      for (let worker = 0; worker < 3; worker++) await rig.startWorker({ options });
      await warmingUp(trial)(rig);
      for (let run = 0; run < trial.runs; run++) {
        const ordinary = await timeSpread(rig, trial.quick ? 20 : 50);
        trial.record(rig.name, { ordinary, tenfold: await timeSpread(rig, trial.quick ? 30 : 500) });
      }
    }),
  goals: (median) => [growthGoal(median, 'midcourse')],
};
