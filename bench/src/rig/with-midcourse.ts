import { type Agents, connect, type Thread } from '../../../dist/client/index.js';
import { AGENT } from '../contenders/midcourse.js';
import type { Trial } from '../scenarios/scenario.js';
import type { Job } from '../workload.js';
import { withRigs } from './compare.js';
import type { Rig } from './rig.js';

/** For what only midcourse does: a rig with its worker up, and the whole client. */
export function withMidcourse(trial: Trial, use: (rig: Rig, agents: Agents) => Promise<void>): Promise<void> {
  return withRigs(trial, ['midcourse'], async (rigs) => {
    const rig = rigs[0] as Rig;
    await rig.startWorker();
    const agents = await connect(rig.target);
    await use(rig, agents).finally(agents.close);
  });
}

/** Runs the job as a turn of an open thread. */
export async function answerOn(thread: Thread, { prompt }: Job): Promise<string> {
  return (await (await thread.prompt(prompt, { agent: AGENT })).result()).text;
}

export async function withPeakMemory<T>(rig: Rig, work: Promise<T>): Promise<{ result: T; megabytes: number }> {
  let megabytes = 0;
  const look = async (): Promise<void> => {
    // A worker that has died is reported by `watched`.
    const usage = await rig.worker.usage().catch(() => undefined);
    megabytes = Math.max(megabytes, usage?.megabytes ?? 0);
  };
  const timer = setInterval(look, 250);
  const result = await rig.watched(work).finally(() => clearInterval(timer));
  await look();
  return { result, megabytes };
}
