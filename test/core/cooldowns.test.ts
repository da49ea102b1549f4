import { askModels } from '../../src/activities/ask-models.js';
import { Cooldowns } from '../../src/activities/cooldowns.js';
import { Meter } from '../../src/activities/meter.js';
import { ModelError } from '../../src/index.js';
import { openaiChat } from '../../src/providers/index.js';

// Jest's clock does not reach this module by itself.
jest.mock('node:timers/promises', () => ({
  setTimeout: (ms, _value, { signal }) =>
    new Promise((resolve, reject) => {
      setTimeout(resolve, ms);
      signal.addEventListener('abort', () => reject(signal.reason));
    }),
}));

beforeEach(() => void jest.useFakeTimers({ now: 0 }));
afterEach(() => void jest.useRealTimers());

const MINUTE = 60_000;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const modelOf = (options = {}) =>
  openaiChat({ model: 'limited', baseURL: 'http://127.0.0.1:1/v1', apiKey: 'first', ...options });

/** One worker's threads on a clock of the test's own, retried as Temporal retries them. */
function workerFor(isRefused: (model) => boolean, retryAfterMs = 1000) {
  const cooldowns = new Cooldowns();
  const requests: { model: unknown; at: number }[] = [];
  const delays: number[] = [];
  const ask = async (model) => {
    requests.push({ model, at: Date.now() });
    await sleep(50);
    if (isRefused(model)) throw new ModelError('transient', 'Slow down', { status: 429, retryAfterMs });
    return model;
  };
  async function thread(agent, signal = new AbortController().signal) {
    for (const info = { attempt: 1, scheduledTimestampMs: Date.now() }; ; info.attempt++) {
      const attempt = { signal, context: { info, log: { warn() {} } }, meter: new Meter(), saved: {} };
      try {
        return await askModels({ attempt, agent, definition: {}, reached: new Set(), cooldowns } as any, ask);
      } catch (error: any) {
        if (!error.retryInMs) throw error;
        delays.push(error.retryInMs);
        await sleep(error.retryInMs);
      }
    }
  }
  return { requests, delays, thread };
}

test('20 threads that get 429 with Retry-After: 1 ask seldom, cost few actions, and all go on afterwards', async () => {
  const { requests, delays, thread } = workerFor(() => Date.now() < 10 * MINUTE);
  let answered = 0;
  for (let index = 0; index < 20; index++) void thread({ model: modelOf() }).then(() => answered++);
  await jest.advanceTimersByTimeAsync(MINUTE);
  expect(requests.length).toBeLessThan(20 + 8);
  expect(new Set(delays.slice(0, 20)).size).toBeGreaterThan(5);
  expect(Math.min(...delays)).toBeGreaterThanOrEqual(1000);
  await jest.advanceTimersByTimeAsync(9 * MINUTE);
  expect(requests.length).toBeLessThan(20 + 20);
  // Heartbeats alone would be four a minute for each.
  expect(delays.length / 20 / 10).toBeLessThan(2);
  await jest.advanceTimersByTimeAsync(3 * MINUTE);
  expect(answered).toBe(20);
});

test('after a cooldown one request goes first, and the others follow at shrinking gaps', async () => {
  const { requests, thread } = workerFor(() => Date.now() < 100, 5000);
  void thread({ model: modelOf() });
  await jest.advanceTimersByTimeAsync(100);
  for (let index = 0; index < 500; index++) void thread({ model: modelOf() });
  await jest.advanceTimersByTimeAsync(MINUTE);
  const times = requests.slice(1).map(({ at }) => at - 5050);
  expect(times.slice(0, 3)).toEqual([0, 1000, 1500]);
  expect(times).toHaveLength(501);
  expect(times[19]).toBeLessThan(4000);
  expect(times[500]).toBeLessThan(7000);
});

test('an answer ends the doubling', async () => {
  let refusals = 4;
  const { requests, thread } = workerFor(() => refusals-- > 0);
  void thread({ model: modelOf() });
  await jest.advanceTimersByTimeAsync(MINUTE);
  refusals = 1;
  void thread({ model: modelOf() });
  await jest.advanceTimersByTimeAsync(1500);
  expect(requests).toHaveLength(7);
});

test('other keys, addresses and models go on, a fallback is asked at once, and a stop ends the wait', async () => {
  const first = modelOf();
  const { requests, thread } = workerFor((model) => model === first, 10_000);
  void thread({ model: first });
  await jest.advanceTimersByTimeAsync(100);
  const others = [
    { apiKey: 'second' },
    { model: 'other' },
    { baseURL: 'http://127.0.0.1:2' },
    { headers: { key: 'a' } },
  ];
  const [fallback, ...models] = [{ model: 'fallback' }, ...others].map(modelOf);
  for (const model of models) void thread({ model });
  void thread({ model: modelOf(), fallbacks: [fallback] });
  const stop = new AbortController();
  const waiting = thread({ model: modelOf() }, stop.signal);
  await jest.advanceTimersByTimeAsync(100);
  expect(requests.slice(1)).toEqual([...models, fallback].map((model) => ({ model, at: 100 })));
  stop.abort(new Error('Stopped'));
  await expect(waiting).rejects.toThrow('Stopped');
});
