import { createWorker, serveHealth } from '../../src/worker/index.js';
import { afterTest, setUp } from '../support/harness.js';
import { address } from '../support/temporal.js';

test('a worker is healthy only while it runs', async () => {
  const { agent, taskQueue } = await setUp([], { noWorker: true });
  const worker = await createWorker({ agents: [agent], address, taskQueue });
  const health = await serveHealth(worker, { port: 0 });
  afterTest(health.close);
  const statusOf = async (path, init = {}) => (await fetch(`http://127.0.0.1:${health.port}${path}`, init)).status;

  expect(await statusOf('/healthz')).toBe(503);
  await worker.runUntil(async () => {
    expect(await statusOf('/healthz?probe=1')).toBe(200);
    expect(await statusOf('/healthz', { method: 'POST' })).toBe(405);
    expect(await statusOf('/')).toBe(404);
  });
  expect(await statusOf('/healthz')).toBe(503);
  await expect(serveHealth(worker, { port: health.port })).rejects.toThrow(/health checks.*EADDRINUSE/);
});
