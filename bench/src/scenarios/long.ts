import { CPU_METRICS, compare, jobsOf, timeSteps, warmingUp } from '../rig/compare.js';
import type { Scenario } from './scenario.js';

/** The peers' defaults are terminated long before the end: see `history`. */
export const long: Scenario = {
  title: 'Time a step over 1,000 steps of 2 KB',
  metrics: { ms: 'ms a step', ...CPU_METRICS },
  runs: { tuned: 1 },
  measure: (trial) =>
    compare(
      trial,
      ['midcourse', 'midcourse-inline', 'openai-agents-local', 'openai-agents-all-local'],
      warmingUp(trial),
      (rig) => timeSteps(rig, jobsOf(1, { steps: trial.quick ? 10 : 1000 })),
    ),
  goals: (median) => [
    {
      text: 'inline tools: half of `useLocalActivity`',
      value: median('midcourse-inline'),
      atMost: median('openai-agents-local') / 2,
    },
  ],
};
