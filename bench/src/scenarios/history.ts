import { READY_MADE } from '../contenders/index.js';
import { withRigs } from '../rig/compare.js';
import { newJob, Terminated } from '../rig/rig.js';
import type { Scenario } from './scenario.js';

export const history: Scenario = {
  title: 'History for 200 steps of 2 KB',
  metrics: { megabytes: 'MB', events: 'events', executions: 'executions' },
  runs: { tuned: 1 },
  measure: (trial) =>
    withRigs(trial, READY_MADE, async (rigs) => {
      for (const rig of rigs) {
        await rig.startWorker();
        for (let run = 0; run < trial.runs; run++) {
          const job = newJob({ steps: trial.quick ? 5 : 200 });
          let fate: string | undefined;
          await rig.run([job]).catch((error: unknown) => {
            if (!(error instanceof Terminated)) throw error;
            fate = error.message;
          });
          const sample = { megabytes: 0, events: 0, executions: 0 };
          for (const { runId } of await rig.server.executionsOf(job.id, true)) {
            const { historySize, historyLength } = await rig.server.client.workflow.getHandle(job.id, runId).describe();
            sample.megabytes += Number(historySize) / 1e6;
            sample.events += historyLength;
            sample.executions++;
          }
          trial.record(rig.name, sample, fate);
        }
      }
    }),
  goals: (median) => [{ text: '1.6 MB or less', value: median('midcourse'), atMost: 1.6 }],
};
