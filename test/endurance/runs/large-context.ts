import { randomBytes } from 'node:crypto';
import { startRig } from '../rig.js';
import { historySizes } from './history-sizes.js';
import { MB, megabytes, type Outcome } from './outcome.js';

const TOKENS = 209_000;
const BYTES_PER_TOKEN = 4;
const RESULT_BYTES = 5 * 1024;

/** The prompt alone has 209,000 tokens, of text that does not compress, and the model's window is a million. */
export async function largeContext(steps: number): Promise<Outcome> {
  const characters = TOKENS * BYTES_PER_TOKEN;
  const prompt = randomBytes(characters).toString('base64').slice(0, characters);
  let [requests, whole] = [0, 0];
  const rig = await startRig(({ messages }) => {
    requests++;
    if (messages[0].text === prompt && messages.length === 2 * requests - 1) whole++;
    if (requests >= steps) return { text: 'Done' };
    return { calls: [{ name: 'charge', input: { key: `step-${requests}`, bytes: RESULT_BYTES } }] };
  });
  try {
    await rig.startWorker({ agents: [{ name: 'large', contextWindow: 1_000_000 }] });
    const startedAt = performance.now();
    const result = await rig.client.run('large', prompt, { id: 'large' });
    const elapsed = performance.now() - startedAt;
    const sizes = await historySizes(rig.client, 'large');
    const history = sizes.reduce((sum, size) => sum + size);
    return {
      figures: {
        steps: result.steps,
        executions: sizes.length,
        'MB of all histories': megabytes(history),
        'ms a step': (elapsed / steps).toFixed(1),
      },
      claims: [
        { text: `the job completes in ${steps} steps`, holds: result.status === 'completed' && result.steps === steps },
        { text: 'every request holds the whole prompt and every step before it', holds: whole === steps },
        { text: 'all its history is under 5 MB', holds: history < 5 * MB },
      ],
    };
  } finally {
    await rig.close();
  }
}
