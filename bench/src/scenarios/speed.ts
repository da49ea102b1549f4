import { CONTENDERS, DEFAULT_PEERS, HAND_TUNED_PEERS, READY_MADE, STANDALONE_PEERS } from '../contenders/index.js';
import { CPU_METRICS, compare, jobsOf, timeSteps, warmingUp, withRigs } from '../rig/compare.js';
import { newJob, type Rig } from '../rig/rig.js';
import { GROWTH_METRICS, growthGoal, least, type Scenario } from './scenario.js';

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

export const context: Scenario = {
  title: 'Time a step over 20 steps with a 200,000-token context',
  metrics: { ms: 'ms a step', ...CPU_METRICS },
  runs: { tuned: 5 },
  // Few enough steps that no peer's history reaches the limit.
  measure: (trial) =>
    compare(trial, [...READY_MADE, ...STANDALONE_PEERS], warmingUp(trial), (rig) =>
      timeSteps(rig, jobsOf(1, { steps: trial.quick ? 2 : 20, contextTokens: 200_000 })),
    ),
  goals: (median) => [
    { text: "a third of either peer's default", value: median('midcourse'), atMost: least(median, DEFAULT_PEERS) / 3 },
  ],
};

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
