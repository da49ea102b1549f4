import { AsyncLocalStorage } from 'node:async_hooks';
import type { FetchLike } from '@modelcontextprotocol/sdk/shared/transport.js';
import { Agent, fetch, type RequestInit } from 'undici';

export interface CallWatch {
  /** Fires when nobody waits for the answer any longer. */
  signal: AbortSignal;
  /** The SDK will ask for the rest of a stream that breaks off. */
  resumable: boolean;
  lost(): void;
}

/** The call on whose behalf the SDK is fetching. */
export const currentCall = new AsyncLocalStorage<CallWatch>();

// The SDK may still be parsing the answer when its stream ends.
const PARSE_MS = 500;

// Node's own fetch gives up on an answer after five silent minutes.
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });

/** Tells a call that its answer can no longer come. The SDK alone would let it wait until its timeout. */
export const watchedFetch: FetchLike = async (url, init = {}) => {
  const call = currentCall.getStore();
  const send = (signal?: AbortSignal | null): Promise<Response> =>
    fetch(url, { ...(init as RequestInit), signal, dispatcher }) as Promise<unknown> as Promise<Response>;
  const resuming = init.method === 'GET';
  if (!call || !(resuming || String(init.body).includes('"method":"tools/call"'))) return send(init.signal);

  const response = await send(call.signal).catch((error: unknown) => {
    if (resuming) call.lost();
    throw error;
  });
  if (resuming && response.status >= 400) call.lost();
  if (!response.ok || !response.headers.get('content-type')?.includes('text/event-stream')) return response;
  const { readable, writable } = new TransformStream();
  const ended = (): void => {
    setTimeout(() => call.resumable || call.lost(), PARSE_MS).unref();
  };
  response.body?.pipeTo(writable).then(ended, ended);
  return new Response(readable, response);
};
