import { CONTENDERS, DEFAULT_PEERS, HAND_TUNED_PEERS } from '../contenders/index.js';
import { CPU_METRICS, compare, jobsOf, timeSteps, warmingUp } from '../rig/compare.js';
import type { Scenario } from './scenario.js';

export const throughput: Scenario = {
  title: 'Steps a second, 50 agents of 10 steps at once',
  metrics: { rate: 'steps a second', ...CPU_METRICS },
  runs: { tuned: 3 },
  measure: (trial) =>
    compare(trial, CONTENDERS, warmingUp(trial), async (rig) => {
      const { ms, ...cpu } = await timeSteps(rig, trial.quick ? jobsOf(3, { steps: 3 }) : jobsOf(50, { steps: 10 }));
      return { rate: 1000 / ms, ...cpu };
    }),
  goals(median) {
    const best = Math.max(
      ...[...DEFAULT_PEERS, 'openai-agents-local', ...HAND_TUNED_PEERS].map((peer) => median(peer)),
    );
    return [
      { text: 'within 1.2 times the floor', value: median('midcourse'), atLeast: median('floor') / 1.2 },
      { text: 'inline tools: twice the best peer', value: median('midcourse-inline'), atLeast: best * 2 },
    ];
  },
};
