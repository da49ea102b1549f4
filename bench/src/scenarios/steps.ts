import { CONTENDERS, DEFAULT_PEERS } from '../contenders/index.js';
import { CPU_METRICS, compare, jobsOf, timeSteps, warmingUp } from '../rig/compare.js';
import { least, type Scenario } from './scenario.js';

export const steps: Scenario = {
  title: 'Time a step over 100 steps of 2 KB',
  metrics: { ms: 'ms a step', ...CPU_METRICS },
  // On the stock server a run is long, and the server's own timer all but decides it.
  runs: { tuned: 3, stock: 1 },
  measure: (trial) =>
    compare(trial, CONTENDERS, warmingUp(trial), async (rig) => {
      // After a rest, the stock server's throttle lets some 20 tasks through, which would flatter whoever needs fewest.
      if (trial.server === 'stock') await rig.run(jobsOf(1, { steps: 15 }));
      return timeSteps(rig, jobsOf(1, { steps: trial.quick ? 5 : 100 }));
    }),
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
