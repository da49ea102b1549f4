import { randomUUID } from 'node:crypto';
import type { Agent } from '../agents/define-agent.js';
import type { Agents } from '../client/agents.js';
import type { RerunOptions } from '../client/rerun/rerun.js';
import type { Model } from '../protocol/model.js';
import { checkSettings, DATA_CONVERTER, instanceWith, LIST, TEXT } from '../protocol/options.js';
import type { RerunReport } from '../protocol/rerun.js';
import type { Gate } from './gate.js';
import { historiesIn } from './saved-runs.js';
import type { TestServerOptions } from './test-server.js';

export interface TestEnvironmentOptions extends TestServerOptions {
  agents: Agent[];
  /** Replaces the model and the fallbacks of every agent, child agents included. */
  model?: Model;
  /** `file:///folder` or `s3://bucket/prefix`. Without it there is none: `MIDCOURSE_STORE` is never read. */
  store?: string;
}

export interface TestEnvironment {
  /** What `connect()` gives a service. */
  client: Agents;
  address: string;
  /** This environment's own, so that several can share a server. */
  taskQueue: string;
  /**
   * From now on, calls of this tool wait at the returned gate before they run. Inline and built-in tools cannot be
   * held.
   */
  hold(tool: string): Gate;
  /** Plays a saved history, or those of one thread's executions, to these agents. It runs no tool. */
  rerun(files: string | string[], options?: RerunOptions): Promise<RerunReport>;
  /** Stops all that was started; a call that is still held never runs. Then throws if a script did not go as written. */
  stop(): Promise<void>;
}

/** A real Temporal server, a worker for the agents, and a client. */
export async function startTestEnvironment(options: TestEnvironmentOptions): Promise<TestEnvironment> {
  checkSettings('the test environment', options, {
    agents: LIST,
    model: instanceWith('generate', 'a model'),
    store: TEXT,
    address: TEXT,
    namespace: TEXT,
    dataConverter: DATA_CONVERTER,
  });
  const { TestAgents } = await import('./test-agents.js');
  const { openTestServer } = await import('./test-server.js');
  const { createWorker } = await import('../worker/create-worker.js');
  const { connect } = await import('../client/connect.js');
  const agents = new TestAgents(options.agents, options.model);
  const server = await openTestServer(options);
  const shared = { taskQueue: `test-${randomUUID()}`, redisUrl: '', store: options.store ?? '' };
  const worker = await createWorker({
    ...shared,
    agents: agents.listed,
    connection: server.nativeConnection,
    namespace: server.namespace,
    dataConverter: options.dataConverter,
    shutdownGraceTime: 1,
  }).catch(async (error: unknown) => {
    await server.teardown();
    throw error;
  });
  const client = await connect({ ...shared, client: server.client });
  const running = worker.run();

  const stop = async (): Promise<void> => {
    if (worker.getState() === 'RUNNING') worker.shutdown();
    await running.finally(client.close).finally(() => server.teardown());
    agents.assertScriptsDone();
  };
  let stopping: Promise<void> | undefined;
  return {
    client,
    address: server.address,
    taskQueue: shared.taskQueue,
    hold: (tool) => agents.hold(tool),
    rerun: async (files, rerunOptions) => client.rerun(await historiesIn(files), rerunOptions),
    stop: () => (stopping ??= stop()),
  };
}
