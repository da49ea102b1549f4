import { LONGEST_TIMER_MS } from '../../protocol/limits.js';
import { ModelError } from '../../protocol/model-error.js';
import { ServerFailure } from '../failures/server-failure.js';
import type { ReplyReader, Send } from './api.js';
import { readEvents } from './read-events.js';

/** How long a whole reply waits for the end of its response, which frees the connection for the next request. */
const CLOSING_MS = 2000;

interface Exchange {
  send: Send;
  body: object;
  headers: Record<string, string> | undefined;
  reader: ReplyReader;
  signal: AbortSignal;
  stallTimeoutMs: number;
}

/** Sends one request, and returns once the reader has a whole reply. */
export async function exchange({ send, body, headers, reader, signal, stallTimeoutMs }: Exchange): Promise<void> {
  signal.throwIfAborted();
  const connection = new AbortController();
  const hangUp = (): void => connection.abort();
  const stall = setTimeout(hangUp, Math.min(stallTimeoutMs, LONGEST_TIMER_MS));
  let closing: NodeJS.Timeout | undefined;
  signal.addEventListener('abort', hangUp);
  try {
    const response = await send(body, { signal: connection.signal, headers, maxRetries: 0, timeout: LONGEST_TIMER_MS });
    stall.refresh();
    await readEvents(response, reader, () => {
      stall.refresh();
      if (reader.complete) closing ??= setTimeout(hangUp, CLOSING_MS);
    });
  } catch (error) {
    const failure = ServerFailure.from(error);
    const stalled = connection.signal.aborted;
    hangUp();
    if (failure || signal.aborted) throw failure ?? error;
    if (reader.complete) return;
    if (!stalled) throw error;
    throw new ModelError(
      'transient',
      `sent nothing for ${stallTimeoutMs / 1000} s. If the model needs longer, raise stallTimeoutMs.`,
    );
  } finally {
    clearTimeout(stall);
    clearTimeout(closing);
    signal.removeEventListener('abort', hangUp);
  }
  if (!reader.complete) throw new ModelError('transient', 'ended its stream before the reply was whole.');
}
