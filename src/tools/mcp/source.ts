import { ProtocolError, type Result, SdkError, SdkErrorCode, SdkHttpError } from '@modelcontextprotocol/client';
import { messageOf } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json.js';
import { sourceMissing, type Tool, type ToolContext, type ToolSource } from '../../protocol/tool.js';
import { labelOf, type McpConfig } from './config.js';
import { McpConnection } from './connection.js';
import { toOutput, toTools } from './convert.js';
import { NotAuthorized, OAuthSession } from './oauth.js';
import { reasonOf, rootCause } from './reason.js';
import { Redactor } from './redactor.js';

const DETAIL_LENGTH = 1000;
/** An optional server that has failed is waited for this long, and then not asked for a while. */
const RETRY = { waitMs: 2000, afterMs: 5000 };

/** Remembers a server's tools, and connects again when a call needs it. */
export class McpSource implements ToolSource {
  readonly #config: McpConfig;
  readonly #redact: Redactor;
  readonly #oauth: OAuthSession | undefined;
  readonly #connections = new Set<McpConnection>();
  #current: { connection: McpConnection; ready: Promise<McpConnection> } | undefined;
  #tools: Tool[] | undefined;
  #missing: { error: Error; at: number } | undefined;
  #listsAsked = 0;
  #listKept = 0;
  #closed = false;

  constructor(config: McpConfig) {
    this.#config = config;
    this.#redact = new Redactor(config);
    if ('url' in config && config.authProvider)
      this.#oauth = new OAuthSession(config, config.authProvider, this.#redact);
  }

  async tools(): Promise<Tool[]> {
    if (!this.#tools) await (this.#config.optional ? this.#connectOptional() : this.#connect());
    return this.#tools ?? [];
  }

  /**
   * Connects to an optional server with a short wait. Every step asks for the tools, and must not wait for a server
   * that hangs. The attempt goes on in the background.
   */
  async #connectOptional(): Promise<void> {
    const last = this.#missing;
    if (last && Date.now() < last.at + RETRY.afterMs) throw last.error;
    const patience = last && AbortSignal.timeout(RETRY.waitMs);
    try {
      await (patience ? unlessAborted(this.#connect(), patience) : this.#connect());
    } catch (cause) {
      // The cause stays out of the notice: it is the server's own text, and would change the prompt each time.
      const notice = `The ${labelOf(this.#config)} is not available in this turn, so you have none of its tools. If the task needs them, say so rather than guess.`;
      const error = last && patience?.aborted ? last.error : sourceMissing(messageOf(cause), notice);
      this.#missing = { error, at: Date.now() };
      throw error;
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#connections].map((connection) => connection.close()));
  }

  #connect(): Promise<McpConnection> {
    if (this.#closed) throw new Error(`${labelOf(this.#config)} has been closed.`);
    if (this.#current) return this.#current.ready;
    const connection: McpConnection = new McpConnection(this.#config, this.#oauth, {
      // If this fails, the last list stands.
      listChanged: () => void this.#list(connection).catch(() => undefined),
      // Retire the connection only after the calls that wait for it have started, or a server that always hangs up
      // could serve none.
      deaf: () => void Promise.allSettled([ready]).then(() => setImmediate(() => this.#retire(connection))),
      closed: () => {
        this.#connections.delete(connection);
        this.#forget(connection);
      },
    });
    const ready: Promise<McpConnection> = connection
      .open()
      .then(() => this.#list(connection))
      .then(
        () => connection,
        async (error: unknown) => {
          await connection.close();
          this.#connections.delete(connection);
          this.#forget(connection);
          const wantsCredentials = error instanceof SdkHttpError && error.status === 401 && !this.#oauth;
          const what = wantsCredentials ? 'needs valid credentials, in "headers" or from an "authProvider"' : undefined;
          throw this.#failure(what ?? 'is not available', error, connection.log);
        },
      );
    this.#connections.add(connection);
    this.#current = { connection, ready };
    return ready;
  }

  #forget(connection: McpConnection): void {
    if (this.#current?.connection === connection) this.#current = undefined;
  }

  /** The next call connects anew, and reads the list again. */
  #retire(connection: McpConnection): void {
    if (this.#current?.connection !== connection) return;
    this.#forget(connection);
    void connection.closeWhenIdle();
  }

  async #list(connection: McpConnection): Promise<void> {
    const asked = ++this.#listsAsked;
    const listed = await connection.listTools();
    if (asked < this.#listKept) return;
    this.#listKept = asked;
    this.#tools = toTools(listed, this.#config, this.#redact.result, async (tool, input, context) =>
      toOutput(await this.#call(tool, input, context), this.#redact.result),
    );
  }

  async #call(tool: string, input: JsonObject, context: ToolContext, isRepeat = false): Promise<Result> {
    const { signal, progress } = context;
    signal.throwIfAborted();
    const connection = await unlessAborted(this.#connect(), signal);
    try {
      const answer = connection.call(tool, input, {
        ...context,
        progress: (text) => progress(this.#redact.result(text)),
      });
      // Abort here too, since the request may be waiting for a sign-in.
      return await unlessAborted(answer, signal);
    } catch (error) {
      signal.throwIfAborted();
      if (connection.isExpiry(error) && !isRepeat) {
        this.#retire(connection);
        return this.#call(tool, input, context, true);
      }
      const turnedAway = error instanceof SdkHttpError && /^4/.test(String(error.status));
      if (error instanceof ProtocolError || turnedAway) throw this.#failure('answered with an error', error);
      if (error instanceof SdkError && error.code === SdkErrorCode.CapabilityNotSupported)
        throw this.#failure('asked for input that midcourse cannot give', error);
      if (error instanceof NotAuthorized || rootCause(error)?.code === 'ECONNREFUSED')
        throw this.#failure('is not available', error);
      throw this.#failure('gave no answer, so the call may or may not have taken effect', error, connection.log);
    }
  }

  /** Has no `cause`, which would carry the unredacted text into history. */
  #failure(what: string, error: unknown, log = ''): Error {
    const status = error instanceof SdkHttpError ? `HTTP ${error.status}. ` : '';
    const reason = this.#redact.error(status + reasonOf(error));
    const lastWords = this.#redact.error(log).trim().slice(-DETAIL_LENGTH);
    const message = `${labelOf(this.#config)} ${what}: ${reason.slice(0, DETAIL_LENGTH)}`;
    return new Error(lastWords && lastWords !== reason ? `${message}\nIts log ends:\n${lastWords}` : message);
  }
}

function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
