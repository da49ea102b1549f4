import { askModels } from '../../src/activities/ask-models.js';
import { Cooldowns } from '../../src/activities/cooldowns.js';
import { Meter } from '../../src/activities/meter.js';
import { ThreadCache } from '../../src/activities/thread-cache.js';
import { ModelError } from '../../src/index.js';

test.each([
  [5_000, true, 'transient'],
  [40_000, false, 'transient'],
  [40_000, true, 'overflow'],
])(
  'after %i ms of rate limit, where a compaction would help a small fallback (%s), the failure is %s',
  async (waitedMs, helps, type) => {
    const [model, small] = ['large', 'small'].map((id) => ({ id, contextWindow: 8000 }));
    const info = { attempt: 5, scheduledTimestampMs: Date.now() - waitedMs };
    const asking: any = {
      attempt: {
        signal: new AbortController().signal,
        context: { info, log: { warn() {} } },
        meter: new Meter(),
        saved: {},
      },
      agent: { model, fallbacks: [small] },
      definition: {},
      reached: new Set(),
      cooldowns: new Cooldowns(),
      overflowOf: (refusing) => ({ model: refusing }),
      compactionHelps: () => helps,
    };
    const ask = ({ id }) => Promise.reject(new ModelError(id === 'large' ? 'transient' : 'overflow', 'No'));
    await expect(askModels(asking, ask)).rejects.toMatchObject({ type });
  },
);

test('an attempt that the thread has left behind gives up, though the workflow has let go of its entries', async () => {
  const query = jest.fn(async () => ({ entries: [], from: 9, offset: 9, length: 12, compactions: 0 }));
  const client = { workflow: { getHandle: () => ({ query }) }, withDeadline: (_, call) => call() };
  const attempt: any = { context: { client }, threadId: 'a', signal: new AbortController().signal };
  const loading = new ThreadCache(undefined).transcript(attempt, { length: 4, compactions: 0, entries: [] });
  await expect(loading).rejects.toThrow('moved on');
  expect(query).toHaveBeenCalledTimes(1);
});
