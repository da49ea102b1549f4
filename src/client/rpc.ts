import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Client,
  type Connection,
  type ConnectionOptions,
  defaultGrpcRetryOptions,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';
import {
  GRPC,
  grpcCodeOf,
  isThrottled,
  lacksNamespace,
  missingNamespace,
  reasonOf,
  refusal,
  throttled,
  unreachable,
} from '../connection/failures.js';
import { isMidcourseError, MidcourseError } from '../protocol/errors.js';

// Every call to the server goes through here, to be abortable, to outlast throttling, and to fail with a typed error.

/** A request that is refused costs the namespace nothing, so the pauses stay short. */
const THROTTLING = { firstPauseMs: 100, longestPauseMs: 2000, warnAfterMs: 5000, giveUpAfterMs: 60_000 };

type Interceptor = NonNullable<ConnectionOptions['interceptors']>[number];

/** Which failures the connection itself retries, for calls made within this async context. */
const retrying = new AsyncLocalStorage<'faults' | 'nothing'>();

/**
 * The retry policy for connections that we open. The SDK would silently retry a throttled call for 40 s despite an
 * abort, and a refused certificate for 25 s. Calls through `agents.temporal` keep the SDK's policy.
 */
export function retryInterceptor(): Interceptor {
  const usual = defaultGrpcRetryOptions();
  const interceptors = {
    usual: makeGrpcRetryInterceptor(usual),
    faults: makeGrpcRetryInterceptor({
      ...usual,
      // After a fault the server may have done the work, and only a retry made here has the same request id.
      retryableDecider: (attempt, status) =>
        (attempt > 1 || status.code !== Number(GRPC.resourceExhausted)) &&
        usual.retryableDecider(attempt, status) &&
        !refusal('', status),
    }),
    nothing: makeGrpcRetryInterceptor({ ...usual, retryableDecider: () => false }),
  };
  return (options, next) => interceptors[retrying.getStore() ?? 'usual'](options, next);
}

export function withoutRetries<T>(call: () => Promise<T>): Promise<T> {
  return retrying.run('nothing', call);
}

export function rpc<T>(session: { client: Client }, call: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  return despiteThrottling(session, () => rpcOnce(session, call, signal), signal);
}

/** Like `rpc`, but throws `throttled` at once. */
export async function rpcOnce<T>(
  { client }: { client: Client },
  call: () => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  signal?.throwIfAborted();
  // The SDK leaves a listener on its signal for every call, so give it a throwaway signal.
  const own = new AbortController();
  const abort = (): void => own.abort();
  signal?.addEventListener('abort', abort);
  // Reject on abort here, since the SDK ignores an abort while it waits to retry.
  const abortable = (): Promise<T> =>
    new Promise((resolve, reject) => {
      own.signal.addEventListener('abort', reject);
      client.withAbortSignal(own.signal, call).then(resolve, reject);
    });
  try {
    const answer = await retrying.run('faults', signal ? abortable : call);
    answered.add(client);
    return answer;
  } catch (error) {
    signal?.throwIfAborted();
    throw typed(client, error);
  } finally {
    signal?.removeEventListener('abort', abort);
  }
}

/** The clients whose namespace has answered. */
const answered = new WeakSet<Client>();

function typed(client: Client, error: unknown): unknown {
  const { connection, options } = client;
  if (lacksNamespace(error)) return missingNamespace(options.namespace, answered.has(client));
  const code = grpcCodeOf(error);
  if (code === undefined || isMidcourseError(error)) return error;
  const address = (connection as Connection).options?.address;
  if (code === GRPC.unavailable) return unreachable(address, error);
  if (isThrottled(error)) return throttled(options.namespace, error);
  if (code === GRPC.invalidArgument && /^\w+ length exceeds limit/.test(reasonOf(error))) {
    const message = `The server refuses that name (${reasonOf(error)}) A cluster on SQL takes 255 bytes.`;
    return new MidcourseError('invalid-input', message, { cause: error });
  }
  return refusal(address, error) ?? error;
}

/** When each client last warned, so that a thousand calls that wait give one warning. */
const warnedAt = new WeakMap<Client, number>();

/** Tries again while `attempt` throws `throttled`, and says so if that lasts. */
export async function despiteThrottling<T>(
  { client }: { client: Client },
  attempt: (refusals: number) => Promise<T>,
  signal?: AbortSignal,
  giveUpAfterMs = THROTTLING.giveUpAfterMs,
): Promise<T> {
  const start = Date.now();
  for (let refusals = 0; ; refusals++) {
    try {
      return await attempt(refusals);
    } catch (error) {
      const now = Date.now();
      if (!isMidcourseError(error, 'throttled') || now - start >= giveUpAfterMs) throw error;
      if (now - start >= THROTTLING.warnAfterMs && now - (warnedAt.get(client) ?? 0) >= THROTTLING.giveUpAfterMs) {
        warnedAt.set(client, now);
        process.emitWarning(`${error.message} Still trying.`, 'MidcourseWarning');
      }
    }
    const pause = Math.min(THROTTLING.longestPauseMs, THROTTLING.firstPauseMs * 2 ** refusals);
    await sleep(pause * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => signal?.throwIfAborted());
  }
}
