import { DEFAULT_PEERS, READY_MADE } from '../contenders/index.js';
import { compare, readTokens, withRigs } from '../rig/compare.js';
import { newJob, type Rig, Terminated } from '../rig/rig.js';
import type { Job } from '../workload.js';
import { quantile, type Scenario } from './scenario.js';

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

/** The delay lets the reader attach before the first token. */
const streamed = (tokens: number): Job => newJob({ steps: 1, delayMs: 300, tokens });

async function eventCount(rig: Rig, { id }: Job): Promise<number> {
  return (await rig.server.executionsOf(id)).flatMap(({ events }) => events).length;
}

export const lag: Scenario = {
  title: 'Token lag to a reader in another process, 500 tokens in 5 s',
  metrics: { ms: 'median lag, ms', p99: '99th percentile', read: 'tokens read', events: 'history events added' },
  runs: { tuned: 3 },
  measure: (trial) =>
    compare(
      { ...trial, streams: true },
      ['midcourse', ...DEFAULT_PEERS],
      (rig) => readTokens(rig, streamed(100), true),
      async (rig) => {
        const [job, unstreamed] = [streamed(trial.quick ? 100 : 500), streamed(0)];
        const lags = await readTokens(rig, job, true);
        await rig.run([unstreamed]);
        const events = (await eventCount(rig, job)) - (await eventCount(rig, unstreamed));
        return { ms: quantile(lags, 0.5), p99: quantile(lags, 0.99), read: lags.length, events };
      },
    ),
  goals: (median) => [
    { text: 'median of 10 ms or less', value: median('midcourse'), atMost: 10 },
    { text: 'no history events', value: median('midcourse', 'events'), atMost: 0 },
  ],
};
