import { AsyncLocalStorage } from 'node:async_hooks';
import {
  isJSONRPCRequest,
  type JSONRPCMessage,
  ProtocolErrorCode,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import { proxyAwareFetch } from '../../system/proxy.js';
import type { HttpServer } from './config.js';
import type { OAuthSession } from './oauth.js';

const GOODBYE_MS = 1000;

/** The `data` of the error that stands in for an answer which can no longer come. */
export const BROKE_OFF = Symbol('brokeOff');

/** The signal of the call that the SDK is sending for. It fires when nobody waits for the answer any longer. */
export const callIsOver = new AsyncLocalStorage<AbortSignal>();

type SendOptions = Parameters<StreamableHTTPClientTransport['send']>[1];

/**
 * Fixes two gaps in the SDK's transport: a request whose stream has ended waits until its timeout, and a cancelled one
 * keeps its socket.
 */
export class HttpTransport extends StreamableHTTPClientTransport {
  constructor({ url, headers }: HttpServer, oauth: OAuthSession | undefined) {
    super(new URL(url), { requestInit: { headers }, authProvider: oauth, fetch: oauth?.fetch ?? proxyAwareFetch });
  }

  override send(message: JSONRPCMessage | JSONRPCMessage[], options?: SendOptions): Promise<void> {
    if (!isJSONRPCRequest(message) || options?.onRequestStreamEnd) return super.send(message, options);
    const error = { code: ProtocolErrorCode.InternalError, message: 'The answer broke off', data: BROKE_OFF };
    return super.send(message, {
      ...options,
      ...(message.method === 'tools/call' && { requestSignal: callIsOver.getStore() }),
      // The SDK ignores this if the real answer came first.
      onRequestStreamEnd: () => this.onmessage?.({ jsonrpc: '2.0', id: message.id, error }),
    });
  }

  async endSession(): Promise<void> {
    const impatience = setTimeout(() => this.close(), GOODBYE_MS);
    await this.terminateSession().catch(() => undefined);
    clearTimeout(impatience);
  }
}
