import http from 'node:http';
import https from 'node:https';
import { ReadableStream } from 'node:stream/web';

const CONNECT_TIMEOUT_MS = 10_000;

/**
 * The SDKs' transport, on Node's keep-alive agents. The global `fetch` gives up after five silent minutes, which a
 * reasoning model can exceed, and follows redirects with the transcript in hand.
 */
export async function httpFetch(url: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const target = new URL(String(url));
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
    request.on('response', resolve).on('error', reject);
    // Given a string, Node passes over it once to measure it and again to encode it.
    request.end(typeof init.body === 'string' ? Buffer.from(init.body) : init.body);
  });
  return new Response(ReadableStream.from(response), {
    status: response.statusCode,
    headers: response.headers as Record<string, string>,
  });
}
