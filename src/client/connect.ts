import { Client, Connection, type DataConverter } from '@temporalio/client';
import { GRPC, grpcCodeOf, isThrottled, refusal, unreachable } from '../connection/failures.js';
import { embeddedServerBehind, namespaceIdOf } from '../connection/identity.js';
import { resolveTarget, TARGET_RULES, type TargetOptions } from '../connection/target.js';
import { presenceOf } from '../embedded/find.js';
import type { LiveSubscriber } from '../live/subscriber.js';
import { DEFAULT_TASK_QUEUE } from '../protocol/names.js';
import {
  CHECKED_LATER,
  checkOptions,
  DATA_CONVERTER,
  FILLED_TEXT,
  instanceWith,
  refuseBeside,
  TEXT,
} from '../protocol/options.js';
import { backendOf, chooseStore, type StoreOptions } from '../store/open.js';
import { Store } from '../store/store.js';
import { Agents } from './agents.js';
import { retryInterceptor, withoutRetries } from './rpc.js';

export interface ConnectOptions extends TargetOptions, StoreOptions {
  /** A service's own Temporal client, which then decides the server, the namespace and the codecs. */
  client?: Client;
  dataConverter?: DataConverter;
  /** Where new threads start. */
  taskQueue?: string;
  /** Carries live tokens between machines. Defaults to `MIDCOURSE_REDIS_URL`. */
  redisUrl?: string;
}

const RECEIVE_LIMIT = 'grpc.max_receive_message_length';
/**
 * A larger flow-control window. With HTTP/2's default of 64 KB, a page that holds carried state takes a round trip for
 * each 64 KB.
 */
const WINDOW = { 'grpc-node.flow_control_window': 4 * 1024 * 1024 };
const CONNECT_MS = 5000;
const PAGE_SIZE = { roomy: 256, fourMegabytes: 16 };

export async function connect(options: ConnectOptions = {}): Promise<Agents> {
  checkOptions(options, {
    ...TARGET_RULES,
    client: instanceWith('workflow', "a Client of Temporal's SDK"),
    taskQueue: FILLED_TEXT,
    dataConverter: DATA_CONVERTER,
    store: CHECKED_LATER,
    redisUrl: TEXT,
  });
  refuseBeside(options, 'client', ['address', 'namespace', 'profile', 'dataConverter']);
  const choice = chooseStore(options);
  const { client, uiUrl } = options.client
    ? { client: options.client, uiUrl: process.env.MIDCOURSE_UI_URL }
    : await open(options);
  const isRoomy = Boolean((client.connection as Connection).options?.channelArgs?.[RECEIVE_LIMIT]);
  const { namespace, loadedDataConverter } = client.options;
  const embedded = await embeddedServerBehind(client.connection, options);
  const backend = await backendOf(choice, () => embedded);
  const namespaceId = (): Promise<string> => namespaceIdOf(client.connection, namespace);
  let live: Promise<LiveSubscriber> | undefined;
  const loadLive = async (): Promise<LiveSubscriber> => {
    const { createSubscriber } = await import('../live/live.js');
    return createSubscriber({ namespace, redisUrl: options.redisUrl, codecs: loadedDataConverter.payloadCodecs });
  };
  const session = {
    client,
    uiUrl,
    taskQueue: options.taskQueue ?? DEFAULT_TASK_QUEUE,
    pageSize: isRoomy ? PAGE_SIZE.roomy : PAGE_SIZE.fourMegabytes,
    store: backend && new Store(backend, { namespace, namespaceId, codecs: loadedDataConverter.payloadCodecs }),
    isSameServer: embedded && presenceOf(embedded),
    live: () => (live ??= loadLive()),
  };
  return new Agents(session, async () => {
    await (await live)?.close();
    if (!options.client) await client.connection.close();
  });
}

async function open(options: ConnectOptions): Promise<{ client: Client; uiUrl: string | undefined }> {
  const { connectionOptions, namespace, uiUrl } = resolveTarget(options);
  const channelArgs = { ...WINDOW, ...connectionOptions.channelArgs, [RECEIVE_LIMIT]: 128 * 1024 * 1024 };
  const interceptors = [retryInterceptor()];
  const connection = Connection.lazy({ ...connectionOptions, channelArgs, interceptors, connectTimeout: CONNECT_MS });
  await reach(connection).catch(async (error: unknown) => {
    await connection.close();
    throw unreachable(connectionOptions.address, error);
  });
  return { client: new Client({ connection, namespace, dataConverter: options.dataConverter }), uiUrl };
}

/**
 * Checks that the server is reachable. It makes a real call first, since `ensureConnected` reports every failure as a
 * timeout.
 */
async function reach(connection: Connection): Promise<void> {
  const call = (): Promise<unknown> => connection.workflowService.getSystemInfo({});
  try {
    await withoutRetries(() => connection.withDeadline(Date.now() + CONNECT_MS, call));
  } catch (error) {
    if (isThrottled(error) || grpcCodeOf(error) === GRPC.unimplemented) return;
    if (grpcCodeOf(error) !== GRPC.unavailable || refusal('', error)) throw error;
    // The server may be starting.
    await connection.ensureConnected().catch(() => Promise.reject(error));
  }
}
