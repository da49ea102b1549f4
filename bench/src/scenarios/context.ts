import { DEFAULT_PEERS, READY_MADE } from '../contenders/index.js';
import { CPU_METRICS, compare, jobsOf, timeSteps, warmingUp } from '../rig/compare.js';
import { least, type Scenario } from './scenario.js';

export const context: Scenario = {
  title: 'Time a step over 20 steps with a 200,000-token context',
  metrics: { ms: 'ms a step', ...CPU_METRICS },
  runs: { tuned: 5 },
  // Few enough steps that no peer's history reaches the limit.
  measure: (trial) =>
    compare(trial, READY_MADE, warmingUp(trial), (rig) =>
      timeSteps(rig, jobsOf(1, { steps: trial.quick ? 2 : 20, contextTokens: 200_000 })),
    ),
  goals: (median) => [
    { text: "a third of either peer's default", value: median('midcourse'), atMost: least(median, DEFAULT_PEERS) / 3 },
  ],
};
