import {
  Client,
  type Progress,
  ProtocolError,
  ProtocolErrorCode,
  type RequestOptions,
  type Result,
  SdkError,
  SdkHttpError,
  specTypeSchemas,
  type Tool,
  type VersionNegotiationOptions,
} from '@modelcontextprotocol/client';
import type { JsonObject } from '../../protocol/json.js';
import { LONGEST_TIMER_MS } from '../../protocol/limits.js';
import type { ToolContext } from '../../protocol/tool.js';
import type { HttpServer, StdioServer } from './config.js';
import { BROKE_OFF, callIsOver, HttpTransport } from './http-transport.js';
import type { OAuthSession } from './oauth.js';
import { ProcessTransport } from './process-transport.js';

const MAX_PAGES = 1000;
const PROBE_MS = 10_000;
// Timeouts reach a call through its signal.
const NO_TIMEOUT = LONGEST_TIMER_MS;
const HEADER_MISMATCH = -32020;
const OUT_OF_DATE: number[] = [HEADER_MISMATCH, ProtocolErrorCode.UnsupportedProtocolVersion];

interface Listeners {
  listChanged(): void;
  /** Called when the connection can no longer hear of changes to the list of tools. */
  deaf(): void;
  closed(): void;
}

/** One session with a server: one subprocess, or one HTTP session. */
export class McpConnection {
  readonly #server: StdioServer | HttpServer;
  readonly #oauth: OAuthSession | undefined;
  readonly #on: Listeners;
  readonly #client = new Client(
    { name: 'midcourse', version: require('../../../package.json').version },
    // The SDK's debug lines would go to standard output.
    { listMaxPages: MAX_PAGES, logger: { warn: (...words) => console.warn(...words) } },
  );
  readonly #calls = new Set<Promise<unknown>>();
  #transport: ProcessTransport | HttpTransport | undefined;
  /** From revision 2026-07-28, a tool's schema says which arguments are also sent as headers. */
  #definitions: Tool[] | undefined;
  #closed = false;

  constructor(server: StdioServer | HttpServer, oauth: OAuthSession | undefined, on: Listeners) {
    this.#server = server;
    this.#oauth = oauth;
    this.#on = on;
    this.#client.setNotificationHandler('notifications/tools/list_changed', on.listChanged);
  }

  get log(): string {
    return this.#transport instanceof ProcessTransport ? this.#transport.log : '';
  }

  async open(): Promise<void> {
    await this.#greet();
    this.#client.onclose = this.#on.closed;
    if (this.#client.getProtocolEra() === 'modern' && this.#client.getServerCapabilities()?.tools?.listChanged) {
      await this.#client.listen({ toolsListChanged: true }, { timeout: PROBE_MS }).then(
        ({ closed }) => void closed.then(this.#on.deaf),
        // The server's tools work all the same.
        () => undefined,
      );
    }
  }

  /**
   * Connects with the right handshake. Revision 2026-07-28 has a new one, and the SDK falls back to the old one only
   * after a clean refusal, but older servers also answer 500, fall silent or exit. So a subprocess gets the new
   * handshake only after refusing the old.
   */
  async #greet(): Promise<void> {
    if ('url' in this.#server) {
      try {
        return await this.#connect({ mode: 'auto', probe: { timeoutMs: PROBE_MS } });
      } catch (error) {
        const refusesToken = this.#oauth && error instanceof SdkHttpError && error.status === 401;
        if (refusesToken || !(error instanceof SdkError)) throw error;
      }
    }
    await this.#connect({ mode: 'legacy' }).catch((error: unknown) => {
      if (!(error instanceof ProtocolError || (error instanceof SdkHttpError && error.status === 400))) throw error;
      return this.#connect({ mode: 'auto' });
    });
  }

  #connect(negotiation: VersionNegotiationOptions): Promise<void> {
    return this.#authorized(async () => {
      await this.#transport?.close();
      if (this.#closed) throw new Error('it has been closed');
      const server = this.#server;
      this.#transport = 'url' in server ? new HttpTransport(server, this.#oauth) : new ProcessTransport(server);
      this.#client.setVersionNegotiation(negotiation);
      await this.#client.connect(this.#transport);
    });
  }

  #authorized<T>(request: () => Promise<T>): Promise<T> {
    return this.#oauth?.authorized(request) ?? request();
  }

  listTools(): Promise<unknown[]> {
    return this.#authorized(async () => {
      if (this.#client.getProtocolEra() !== 'modern') return this.#listUnchecked();
      this.#definitions = (await this.#client.listTools(undefined, { cacheMode: 'bypass' })).tools;
      return this.#definitions;
    });
  }

  /** The SDK's `listTools` refuses the whole list over one odd entry, and older servers have many. */
  async #listUnchecked(): Promise<unknown[]> {
    const pages: unknown[] = [];
    let cursor: unknown;
    do {
      if (pages.length === MAX_PAGES) throw new Error(`its list of tools has over ${MAX_PAGES} pages`);
      const request = { method: 'tools/list', params: cursor ? { cursor } : {} };
      const page = await this.#client.request(request, specTypeSchemas.Result);
      pages.push(page.tools);
      cursor = page.nextCursor;
    } while (cursor);
    return pages.flat();
  }

  async call(name: string, input: JsonObject, context: ToolContext): Promise<Result> {
    const over = new AbortController();
    const options = {
      signal: context.signal,
      timeout: NO_TIMEOUT,
      onprogress: (progress: Progress) => context.progress(progressLine(progress)),
    };
    const answer = callIsOver.run(over.signal, () => this.#authorized(() => this.#send(name, input, options)));
    this.#calls.add(answer);
    try {
      return await answer;
    } catch (error) {
      throw error instanceof ProtocolError && error.data === BROKE_OFF ? new Error(error.message) : error;
    } finally {
      over.abort();
      this.#calls.delete(answer);
    }
  }

  #send(name: string, input: JsonObject, options: RequestOptions): Promise<Result> {
    const params = { name, arguments: input };
    const inputSchema = this.#definitions?.find((tool) => tool.name === name)?.inputSchema;
    // Pass no output schema: the call has had its effect, so the model gets the result whatever its shape.
    return inputSchema
      ? this.#client.callTool(params, { ...options, toolDefinition: { name, inputSchema } })
      : this.#client.request({ method: 'tools/call', params }, specTypeSchemas.Result, options);
  }

  /** Whether the server ran nothing, because the session, the revision or the schema is out of date. */
  isExpiry(error: unknown): boolean {
    if (!(this.#transport instanceof HttpTransport)) return false;
    if (error instanceof ProtocolError) return this.#definitions !== undefined && OUT_OF_DATE.includes(error.code);
    if (!(error instanceof SdkHttpError)) return false;
    if (error.status === 400 && /unsupported protocol version/i.test(error.message)) return true;
    // The protocol says 404, but servers modelled on the SDK's examples say 400.
    const isUnknown = error.status === 404 || (error.status === 400 && /session|not initialized/i.test(error.message));
    return isUnknown && Boolean(this.#transport.sessionId);
  }

  /** Lets the calls under way get their own answers first. */
  async closeWhenIdle(): Promise<void> {
    await Promise.allSettled(this.#calls);
    await this.close();
  }

  async close(): Promise<void> {
    this.#closed = true;
    if (this.#transport instanceof HttpTransport) await this.#transport.endSession();
    await this.#transport?.close();
  }
}

function progressLine({ message, progress, total }: Progress): string {
  return `${message ?? (total === undefined ? progress : `${progress}/${total}`)}\n`;
}
