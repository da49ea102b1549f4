import { CONTENDERS, DEFAULT_PEERS, READY_MADE } from '../contenders/index.js';
import { CPU_METRICS, compare, jobsOf, timeSteps, warmingUp } from '../rig/compare.js';
import { least, type Scenario } from './scenario.js';

export const steps: Scenario = {
  title: 'Time a step over 100 steps of 2 KB (30 on the stock server, whose timer decides the figure)',
  metrics: { ms: 'ms a step', ...CPU_METRICS },
  runs: { tuned: 11, stock: 3 },
  measure(trial) {
    const isStock = trial.server === 'stock';
    const length = isStock ? 30 : 100;
    return compare(trial, isStock ? READY_MADE : CONTENDERS, warmingUp(trial), async (rig) => {
      // After a rest, the stock server's throttle lets some 20 tasks through, which would flatter whoever needs fewest.
      if (isStock) await rig.run(jobsOf(1, { steps: 15 }));
      return timeSteps(rig, jobsOf(1, { steps: trial.quick ? 5 : length }));
    });
  },
  goals(median, server) {
    const half = least(median, DEFAULT_PEERS) / 2;
    const inline = { text: "inline tools: half of either peer's default", value: median('midcourse-inline') };
    if (server === 'stock') return [{ ...inline, atMost: half }];
    return [
      { text: 'within 1.2 times the floor', value: median('midcourse'), atMost: median('floor') * 1.2 },
      { text: "half of either peer's default", value: median('midcourse'), atMost: half },
      { ...inline, atMost: half },
    ];
  },
};
