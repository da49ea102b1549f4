import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { connect } from '../../../src/client/index.js';
import { choosePorts } from '../../../src/embedded/server-process.js';
import { DEV_SERVER_ARGS, findTemporalBinary } from '../../../src/embedded/temporal-cli.js';
import type { Agent } from '../../../src/index.js';
import { eventually } from '../../../src/system/eventually.js';
import { awaitAttributes } from '../../../src/testing/test-server.js';
import { createWorker } from '../../../src/worker/index.js';
import { launchBrowser } from '../../support/browser.js';

/** A dev server with its UI, a worker for the agents, a client, and a browser that reaches nothing else. */
export async function openUi(served: Agent[]) {
  const { port, uiPort } = await choosePorts({
    port: 20_000 + (process.pid % 5000),
    uiPort: 25_000 + (process.pid % 5000),
  });
  // The SDK would give a server only 5 s to start.
  const args = [
    `--port=${port}`,
    `--ui-port=${uiPort}`,
    '--dynamic-config-value=frontend.enableServerVersionCheck=false',
  ];
  const temporal = spawn(
    await findTemporalBinary(),
    ['server', 'start-dev', '--ip=127.0.0.1', ...args, ...DEV_SERVER_ARGS],
    { stdio: 'ignore' },
  );
  const exited = once(temporal, 'exit');
  const cleanups: (() => unknown)[] = [() => temporal.kill('SIGKILL') && exited];
  const origin = `http://127.0.0.1:${uiPort}`;
  const close = async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  };
  try {
    const isUp = () =>
      fetch(`${origin}/api/v1/namespaces/default`).then(
        ({ ok }) => ok,
        () => false,
      );
    await eventually(isUp, 120_000);
    const server = await TestWorkflowEnvironment.createFromExistingServer({ address: `127.0.0.1:${port}` });
    cleanups.push(() => server.teardown());
    await awaitAttributes(server, 'default');
    const shared = { redisUrl: '', store: '' };
    const worker = await createWorker({
      ...shared,
      agents: served,
      connection: server.nativeConnection,
      shutdownGraceTime: 1,
    });
    const running = worker.run();
    cleanups.push(() => {
      worker.shutdown();
      return running;
    });
    const agents = await connect({ ...shared, client: server.client });
    cleanups.push(() => agents.close());
    const browser = await launchBrowser('--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1');
    cleanups.push(() => browser.close());
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, timezoneId: 'UTC' });
    page.setDefaultTimeout(120_000);
    const workflows = `${origin}/namespaces/default/workflows`;
    return {
      agents,
      page,
      /** On the tab User Metadata. */
      details: page.frameLocator('main iframe').locator('main'),
      close,
      async showList(query: string) {
        await page.goto(`${workflows}?query=${encodeURIComponent(query)}`);
        const rows = page.getByTestId('workflows-summary-configurable-table-row');
        await rows.first().waitFor();
        return rows;
      },
      async showTab(threadId: string, tab: string, runId?: string) {
        const run = runId ?? (await agents.thread(threadId).describe()).runId;
        await page.goto(`${workflows}/${encodeURIComponent(threadId)}/${run}/${tab}`);
        await page.getByRole('tab', { name: 'User Metadata' }).waitFor();
      },
    };
  } catch (error) {
    await close();
    throw error;
  }
}
