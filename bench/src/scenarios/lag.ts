import { DEFAULT_PEERS } from '../contenders/index.js';
import { quantile } from '../quantile.js';
import { compare } from '../rig/compare.js';
import { readTokens } from '../rig/read-tokens.js';
import { newJob, type Rig } from '../rig/rig.js';
import type { Job } from '../workload.js';
import type { Scenario } from './scenario.js';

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
