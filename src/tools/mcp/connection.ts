import { statSync } from 'node:fs';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport, StreamableHTTPError } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import {
  type Progress,
  type Result,
  ResultSchema,
  ToolListChangedNotificationSchema,
} from '@modelcontextprotocol/sdk/types.js';
import { messageOf } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json.js';
import type { ToolContext } from '../../protocol/tool.js';
import type { HttpServer, StdioServer } from './mcp-config.js';
import { type CallWatch, currentCall, watchedFetch } from './watched-fetch.js';

const MAX_PAGES = 1000;
const GOODBYE_MS = 1000;
const LOG_LENGTH = 16_384;
// The longest that a timer can wait. Timeouts reach a call through its signal.
const NO_TIMEOUT = 2 ** 31 - 1;

/** One session with a server: one subprocess, or one HTTP session. */
export class Connection {
  readonly #client = new Client({ name: 'midcourse', version: require('../../../package.json').version });
  readonly #server: StdioServer | HttpServer;
  readonly #transport: StdioClientTransport | StreamableHTTPClientTransport;
  readonly #calls = new Set<Promise<unknown>>();
  #closing: Promise<void> | undefined;
  /** The end of what the subprocess wrote to standard error, and of the transport's own complaints. */
  log = '';

  constructor(server: StdioServer | HttpServer, on: { listChanged(): void; closed(): void }) {
    this.#server = server;
    this.#client.onclose = on.closed;
    this.#client.setNotificationHandler(ToolListChangedNotificationSchema, on.listChanged);
    if ('url' in server) {
      const requestInit = { headers: server.headers };
      this.#transport = new StreamableHTTPClientTransport(new URL(server.url), { requestInit, fetch: watchedFetch });
      return;
    }
    const { command, args, cwd } = server;
    const env = Object.fromEntries(Object.entries(server.env ?? {}).filter(([, value]) => value !== undefined));
    const record = (text: unknown): void => {
      this.log = `${this.log}${text}`.slice(-LOG_LENGTH);
    };
    this.#transport = new StdioClientTransport({
      command,
      args,
      cwd,
      env: env as Record<string, string>,
      stderr: 'pipe',
    });
    this.#transport.stderr?.on('data', record);
    this.#transport.onerror = (error) => record(`${error.message}\n`);
    // After a failed handshake the SDK starts to close by itself, and a second close would not wait for the process.
    const close = this.#transport.close.bind(this.#transport);
    this.#transport.close = () => (this.#closing ??= close());
  }

  async open(): Promise<void> {
    const cwd = 'cwd' in this.#server ? this.#server.cwd : undefined;
    // Spawning would blame the command.
    if (cwd && !statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`${cwd} is not a folder`);
    await this.#client.connect(this.#transport);
  }

  /** Unchecked, since the SDK's `listTools` refuses the whole list over one odd entry. */
  async listTools(): Promise<unknown[]> {
    const pages: unknown[] = [];
    let cursor: unknown;
    do {
      if (pages.length === MAX_PAGES) throw new Error(`its list of tools has over ${MAX_PAGES} pages`);
      const page = await this.#client.request({ method: 'tools/list', params: cursor ? { cursor } : {} }, ResultSchema);
      pages.push(page.tools);
      cursor = page.nextCursor;
    } while (cursor);
    return pages.flat();
  }

  async call(name: string, input: JsonObject, context: ToolContext): Promise<Result> {
    context.signal.throwIfAborted();
    // Not the context's own signal: the SDK would send a cancellation if that fired after the answer.
    const cancel = new AbortController();
    const done = new AbortController();
    context.signal.addEventListener('abort', () => cancel.abort('The call was cancelled'), { signal: done.signal });
    const watch: CallWatch = {
      signal: done.signal,
      resumable: false,
      lost: () => done.signal.aborted || cancel.abort('The answer broke off'),
    };
    const answer = currentCall.run(watch, () =>
      this.#client.request({ method: 'tools/call', params: { name, arguments: input } }, ResultSchema, {
        signal: cancel.signal,
        timeout: NO_TIMEOUT,
        onprogress: (progress) => context.progress(progressLine(progress)),
        onresumptiontoken: () => {
          watch.resumable = true;
        },
      }),
    );
    this.#calls.add(answer);
    try {
      return await answer;
    } catch (error) {
      throw cancel.signal.aborted ? new Error(cancel.signal.reason) : error;
    } finally {
      done.abort();
      this.#calls.delete(answer);
    }
  }

  /** Whether the server turned a request away because it does not know the session, and so ran nothing. */
  isExpiry(error: unknown): boolean {
    if (!(error instanceof StreamableHTTPError && 'sessionId' in this.#transport && this.#transport.sessionId)) {
      return false;
    }
    // The protocol says 404, but servers modelled on the SDK's examples say 400.
    return error.code === 404 || (error.code === 400 && /session|not initialized/i.test(messageOf(error)));
  }

  /** Lets the calls under way get their own answers first. */
  async closeWhenIdle(): Promise<void> {
    await Promise.allSettled(this.#calls);
    await this.close();
  }

  async close(): Promise<void> {
    if (this.#transport instanceof StreamableHTTPClientTransport) {
      const impatience = setTimeout(() => this.#transport.close(), GOODBYE_MS);
      await this.#transport.terminateSession().catch(() => undefined);
      clearTimeout(impatience);
    }
    await this.#transport.close();
  }
}

function progressLine({ message, progress, total }: Progress): string {
  return `${message ?? (total === undefined ? progress : `${progress}/${total}`)}\n`;
}
