import type { DataConverter } from '@temporalio/common';
import { type LocalTestWorkflowEnvironmentOptions, TestWorkflowEnvironment } from '@temporalio/testing';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { DEV_SERVER_ARGS, findTemporalBinary } from '../embedded/temporal-cli.js';
import { messageOf } from '../protocol/errors.js';
import { ATTRIBUTE_TYPES } from '../protocol/names.js';
import { eventually } from '../system/eventually.js';
import { STRICT_LIMIT_ARGS } from './strict-limits.js';

export interface TestServerOptions {
  /** An existing server, without TLS. Temporal's own variables are never read, so a test cannot stray to production. */
  address?: string;
  namespace?: string;
  dataConverter?: DataConverter;
}

/** Connects to the server at `address`, or else starts one that keeps its data in memory, and has strict limits. */
export async function openTestServer(
  options: TestServerOptions,
  extraArgs: readonly string[] = [],
): Promise<TestWorkflowEnvironment> {
  const { address, namespace = 'default', dataConverter } = options;
  quietenRuntime();
  const client = { dataConverter };
  if (address) return TestWorkflowEnvironment.createFromExistingServer({ address, namespace, client });
  const path = await findTemporalBinary({ log: (message) => process.stderr.write(`${message}\n`) });
  const server = await startPatiently({
    client,
    server: {
      namespace,
      executable: { type: 'existing-path', path },
      log: { format: 'text', level: 'never' },
      extraArgs: [...DEV_SERVER_ARGS, ...STRICT_LIMIT_ARGS, ...extraArgs, '--output=none'],
    },
  });
  await awaitAttributes(server, namespace);
  return server;
}

/** The server answers a moment before it has registered its search attributes. */
export async function awaitAttributes(server: TestWorkflowEnvironment, namespace: string): Promise<void> {
  await eventually(async () => {
    const listed = await server.connection.operatorService.listSearchAttributes({ namespace }).catch(() => undefined);
    return Object.keys(ATTRIBUTE_TYPES).every((name) => listed?.customAttributes[name]);
  }, 30_000);
}

/** The SDK gives a server 5 s to start and then ends it, which is too soon on a machine that is busy with tests. */
function startPatiently(options: LocalTestWorkflowEnvironmentOptions, triesLeft = 5): Promise<TestWorkflowEnvironment> {
  return TestWorkflowEnvironment.createLocal(options).catch((error: unknown) => {
    if (triesLeft === 0 || !messageOf(error).includes('did not start within')) throw error;
    return startPatiently(options, triesLeft - 1);
  });
}

function quietenRuntime(): void {
  try {
    // Without shutdown signals, Ctrl-C ends the test run rather than only its workers.
    const telemetryOptions = { logging: { filter: { core: 'ERROR', other: 'ERROR' } } } as const;
    Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [], telemetryOptions });
  } catch {
    // The process already has a runtime, so its settings stay.
  }
}
