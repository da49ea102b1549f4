import { setTimeout as sleep } from 'node:timers/promises';
import { machineMs } from '../clock.js';
import { type ContenderName, STANDALONE_PEERS } from '../contenders/index.js';
import type { Job, Script } from '../workload.js';
import { newJob, Rig, type Surroundings, Terminated } from './rig.js';

export type Sample = Record<string, number>;

/** One scenario on one kind of server. */
export interface Trial extends Surroundings {
  runs: number;
  /** Tiny sizes, which show only that the scenario works. */
  quick: boolean;
  only: ContenderName[];
  record(row: string, sample: Sample, note?: string): void;
}

/** For the previous sample's background work to end. */
const SETTLE_MS = 300;

/** Opens a rig for each of the contenders that was asked for, and closes them afterwards. */
export async function withRigs(
  trial: Trial,
  names: ContenderName[],
  use: (rigs: Rig[]) => Promise<void>,
): Promise<void> {
  const rigs: Rig[] = [];
  try {
    for (const name of names) if (trial.only.includes(name)) rigs.push(await Rig.open(name, trial));
    if (rigs.length > 0) await use(rigs);
  } finally {
    await Promise.all(rigs.map((rig) => rig.close()));
  }
}

/** Each round takes one sample of every entrant, and begins one place further on. */
export async function interleave<T>(trial: Trial, entrants: T[], sample: (entrant: T) => Promise<void>): Promise<void> {
  for (let round = 0; round < trial.runs; round++) {
    for (const index of entrants.keys()) {
      await sleep(SETTLE_MS);
      await sample(entrants[(index + round) % entrants.length] as T);
    }
  }
}

/** Starts each contender's worker, warms it up with the given jobs, and takes their samples in turns. */
export function compare(
  trial: Trial,
  names: ContenderName[],
  warmUp: (rig: Rig) => Promise<unknown>,
  sample: (rig: Rig) => Promise<Sample>,
): Promise<void> {
  return withRigs(trial, names, async (rigs) => {
    for (const rig of rigs) await rig.startWorker().then(() => warmUp(rig));
    await interleave(trial, rigs, async (rig) => {
      try {
        trial.record(rig.name, await sample(rig));
      } catch (error) {
        if (!(error instanceof Terminated)) throw error;
        trial.record(rig.name, {}, error.message);
      }
    });
  });
}

export function jobsOf(count: number, script: Script): Job[] {
  return Array.from({ length: count }, () => newJob(script));
}

export function warmingUp({ quick }: Trial): (rig: Rig) => Promise<unknown> {
  return (rig) => rig.run(quick ? jobsOf(1, { steps: 2 }) : jobsOf(10, { steps: 12 }));
}

export const CPU_METRICS = { serverCpu: 'server CPU, ms a step', workerCpu: 'worker CPU', modelCpu: 'model CPU' };

/** Runs the jobs at once, and gives the wall time and the processes' CPU time for a step. */
export async function timeSteps(rig: Rig, jobs: Job[]): Promise<{ ms: number } & Sample> {
  const programs = Object.entries({
    ...(!STANDALONE_PEERS.includes(rig.name) && { serverCpu: rig.server.program }),
    workerCpu: rig.worker,
    modelCpu: rig.around.model.program,
  });
  const cpu = (): Promise<number[]> => Promise.all(programs.map(async ([, program]) => (await program.usage()).cpuMs));
  const steps = jobs.reduce((sum, job) => sum + job.steps, 0);
  const before = await cpu();
  const ms = await rig.run(jobs);
  const after = await cpu();
  const used = programs.map(([name], index) => [name, (Number(after[index]) - Number(before[index])) / steps]);
  return { ms: ms / steps, ...Object.fromEntries(used) };
}

export async function timed<T>(work: () => Promise<T>): Promise<{ result: T; ms: number }> {
  const began = performance.now();
  const result = await work();
  return { result, ms: performance.now() - began };
}

/** Runs a streamed job with this process as its reader, and gives each token's lag behind the model, in ms. */
export async function readTokens(rig: Rig, job: Job, promptly: boolean): Promise<number[]> {
  const lags: number[] = [];
  await rig.run([job], async () => {
    const started = await rig.driver.start(job);
    for await (const text of started.text(promptly)) {
      const now = machineMs();
      for (const sent of text.match(/\d+/g) ?? []) lags.push(now - Number(sent) / 1000);
    }
    return started.answer();
  });
  // Some slack, since a peer's reader can lose the last batch when the workflow closes.
  const sent = job.steps * (job.tokens ?? 0);
  if (lags.length < sent / 2) throw new Error(`The reader of ${rig.name} got ${lags.length} of ${sent} tokens.`);
  return lags;
}
