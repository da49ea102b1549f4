import { createParser } from 'eventsource-parser';
import { LONGEST_TIMER_MS } from '../../protocol/limits.js';
import { ModelError } from '../../protocol/model-error.js';
import type { ReplyReader, Send } from './api.js';
import { ServerFailure } from './failures.js';
import { parseJson } from './values.js';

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
  if (!reader.complete)
    throw new ModelError('transient', 'ended its stream before the reply was whole.', { spoilt: 'cut' });
}

/**
 * Parses the stream itself, since the SDKs' readers hide keep-alive comments, some errors, and bodies that are not
 * streams.
 */
async function readEvents(response: Response, reader: ReplyReader, onBytes: () => void): Promise<void> {
  /** The body so far, until it turns out to be a stream. */
  let plainBody: string | undefined = '';
  const parser = createParser({
    onEvent({ event, data }): void {
      plainBody = undefined;
      if (event === 'error') throw new ServerFailure(data);
      if (data.startsWith('[DONE]')) reader.end?.(true);
      if (event === 'ping' || !data.trim() || data.startsWith('[DONE]')) return;
      const parsed = parseJson(data);
      if (parsed === undefined)
        throw new ModelError('transient', 'sent an event that is not JSON.', { spoilt: 'malformed' });
      deliver(parsed, reader);
    },
    onError({ field, value }): void {
      // llama.cpp has reported failures in a field of its own.
      if (field === 'error') throw new ServerFailure(value);
    },
  });
  const decoder = new TextDecoder();
  for await (const bytes of response.body ?? []) {
    const text = decoder.decode(bytes, { stream: true });
    if (plainBody !== undefined) plainBody += text;
    parser.feed(text);
    onBytes();
  }
  // The last event may lack its blank line.
  parser.feed('\n\n');

  const parsed = parseJson(plainBody ?? '');
  deliver(parsed, reader);
  reader.end?.(false);
  if (reader.complete || !plainBody?.trim()) return;
  const type = response.headers.get('content-type') ?? 'no content type';
  if (parsed === undefined && type.includes('event-stream')) return;
  throw new ModelError('not-found', `answered with ${type}, not with a stream of this API. Check the base URL.`);
}

function deliver(event: unknown, reader: ReplyReader): void {
  if (Array.isArray(event)) {
    for (const item of event) deliver(item, reader);
  } else if (event && typeof event === 'object') {
    const { error, type, object } = event as Record<string, unknown>;
    const failed = typeof error === 'object' ? Object.values(error ?? {}).some(Boolean) : Boolean(error);
    if (failed || type === 'error' || object === 'error') throw new ServerFailure(event);
    reader.read(event);
  }
}
