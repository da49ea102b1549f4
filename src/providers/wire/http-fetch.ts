import http from 'node:http';
import https from 'node:https';
import { unescape as decode } from 'node:querystring';
import { ReadableStream } from 'node:stream/web';
import { proxyAwareFetch, proxyFor } from '../../system/proxy.js';

const CONNECT_TIMEOUT_MS = 10_000;

/** A kept-alive connection ended with no answer, as when the server closes it just as a request is sent. */
class StaleConnection extends Error {}

/** The SDKs' transport. It follows no redirect, and waits as long as a model thinks. */
export async function httpFetch(url: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const target = new URL(String(url));
  const send = proxyFor(target) ? sendByProxy : sendDirectly;
  // A failure after this time is not a keep-alive race, and the model may have done work, so it is not retried here.
  const raceEndsAt = Date.now() + CONNECT_TIMEOUT_MS;
  // Each pass uses up one idle connection.
  for (;;) {
    try {
      return await send(target, init);
    } catch (error) {
      if (!(error instanceof StaleConnection)) throw error;
      if (Date.now() > raceEndsAt) throw error.cause;
    }
  }
}

/**
 * Uses Node's `http` rather than `fetch`. On Node 20 a request costs 0.7 ms of CPU, against 1.3 with undici's `fetch`
 * or the global one, and 6.5 ms against 9 with 200 streamed tokens. Those also hold 10 to 50 MB more.
 */
async function sendDirectly(target: URL, init: RequestInit): Promise<Response> {
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    const request = (target.protocol === 'https:' ? https : http).request(target, {
      method: init.method,
      headers: Object.fromEntries(new Headers(init.headers)),
      signal: init.signal ?? undefined,
      timeout: CONNECT_TIMEOUT_MS,
    });
    request.on('timeout', () => {
      if (request.socket?.connecting) request.destroy(Object.assign(new Error('no answer'), { code: 'EHOSTUNREACH' }));
    });
    request.on('response', resolve).on('error', (cause: NodeJS.ErrnoException) => {
      const isStale = request.reusedSocket && (cause.code === 'ECONNRESET' || cause.code === 'EPIPE');
      reject(isStale ? new StaleConnection(cause.message, { cause }) : cause);
    });
    // Given a string, Node passes over it once to measure it and again to encode it.
    request.end(typeof init.body === 'string' ? Buffer.from(init.body) : init.body);
  });
  return new Response(ReadableStream.from(response), {
    status: response.statusCode,
    headers: response.headers as Record<string, string>,
  });
}

async function sendByProxy(target: URL, init: RequestInit): Promise<Response> {
  const headers = Object.fromEntries(new Headers(init.headers));
  const { origin, pathname, search, username, password } = target;
  // `fetch` refuses an address that has a password.
  if (username || password)
    headers.authorization ??= `Basic ${Buffer.from(decode(`${username}:${password}`)).toString('base64')}`;
  try {
    const response = await proxyAwareFetch(origin + pathname + search, { ...init, headers, redirect: 'manual' });
    return new Response(response.body, { status: response.status, headers: [...response.headers] });
  } catch (cause) {
    // A connection that has read bytes was reused. The count includes earlier responses, and a proxy's own bytes only
    // outside TLS.
    const { code, socket } = Object((cause as Error).cause);
    throw code === 'UND_ERR_SOCKET' && socket?.bytesRead > 0 ? new StaleConnection(code, { cause }) : cause;
  }
}
