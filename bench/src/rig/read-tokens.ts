import type { Job } from '../workload.js';
import type { Rig } from './rig.js';

/** Runs a streamed job with this process as its reader, and gives each token's lag behind the model, in ms. */
export async function readTokens(rig: Rig, job: Job, promptly: boolean): Promise<number[]> {
  const lags: number[] = [];
  await rig.run([job], async () => {
    const started = await rig.driver.start(job);
    for await (const text of started.text(promptly)) {
      // The monotonic clock is the same in all of a machine's processes.
      const now = Number(process.hrtime.bigint() / 1000n);
      for (const sent of text.match(/\d+/g) ?? []) lags.push((now - Number(sent)) / 1000);
    }
    return started.answer();
  });
  // Some slack, since a peer's reader can lose the last batch when the workflow closes.
  const sent = job.steps * (job.tokens ?? 0);
  if (lags.length < sent / 2) throw new Error(`The reader of ${rig.name} got ${lags.length} of ${sent} tokens.`);
  return lags;
}
