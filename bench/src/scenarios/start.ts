import { DEFAULT_PEERS } from '../contenders/index.js';
import { interleave, withRigs } from '../rig/compare.js';
import { newJob, type Rig } from '../rig/rig.js';
import { least, type Sample, type Scenario } from './scenario.js';

const prebuilt = (name: string): string => `${name}, prebuilt bundle`;

/** The first answer is timed too, since loading late would shorten only the time to the first poll. */
async function startOnce(rig: Rig, bundlesAtStart: boolean): Promise<Sample> {
  const ms = await rig.startWorker(bundlesAtStart ? { codePath: undefined } : {});
  const answer = ms + (await rig.run([newJob({ steps: 1 })]));
  const { megabytes } = await rig.worker.usage();
  await rig.stopWorkers();
  return { ms, answer, megabytes };
}

export const start: Scenario = {
  title: 'Worker start, whole process',
  metrics: { ms: 'ms to first poll', answer: 'ms to first answer', megabytes: 'memory, MB' },
  runs: { tuned: 3 },
  measure: (trial) =>
    withRigs(trial, ['midcourse', 'floor', ...DEFAULT_PEERS], async (rigs) => {
      // Fills the file cache.
      if (!trial.quick) for (const rig of rigs) await startOnce(rig, false);
      const entrants = rigs.flatMap((rig) => {
        const ready = { rig, row: rig.name as string, bundlesAtStart: false };
        if (!DEFAULT_PEERS.includes(rig.name)) return ready;
        return [
          { ...ready, bundlesAtStart: true },
          { ...ready, row: prebuilt(rig.name) },
        ];
      });
      await interleave(trial, entrants, async ({ rig, row, bundlesAtStart }) =>
        trial.record(row, await startOnce(rig, bundlesAtStart)),
      );
    }),
  goals(median) {
    const value = median('midcourse');
    return [
      { text: "half of the faster peer's when it bundles at start", value, atMost: least(median, DEFAULT_PEERS) / 2 },
      { text: 'the same, with a prebuilt bundle', value, atMost: least(median, DEFAULT_PEERS.map(prebuilt)) / 2 },
    ];
  },
};
