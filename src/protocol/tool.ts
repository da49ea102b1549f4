import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import type { JsonObject } from './json.js';
import type { Image } from './model.js';

/** A Standard Schema that can also give its JSON Schema, as zod's do. */
export type Schema<Output = unknown> = StandardSchemaV1<unknown, Output> & StandardJSONSchemaV1<unknown, Output>;

/** A plain JSON Schema of an object, of draft 7 or 2020-12. */
export interface JsonSchema {
  type?: unknown;
  [keyword: string]: unknown;
  '~standard'?: undefined;
}

/** When to retry a tool. Meant for errors after which the call has had no effect, and may well succeed. */
export interface RetryPolicy {
  when(error: unknown): boolean;
  /** 5 by default. */
  maxAttempts?: number;
  /** Before the second attempt, 1 s by default. It doubles each time, up to a minute. */
  delayMs?: number;
}

export interface Tool<Input = unknown> {
  /** Letters, digits, `_` and `-`, at most 64. */
  name: string;
  description: string;
  /**
   * Describes an object. The defaults of a plain JSON Schema are applied, and its formats are not checked.
   *
   * With zod, the model writes a date as an ISO 8601 string and a bigint as digits, and `execute` gets the `Date` or
   * the `bigint`. Types that no JSON matches, such as `z.set`, are refused. A call does not run if the schema would
   * strip one of its arguments, so use `z.looseObject` for a tool that takes any key.
   */
  input: Schema<Input> | JsonSchema;
  /**
   * Returns text, any JSON value, `withImages(...)` or `defer()`. What it throws, or an `Error` that it returns,
   * becomes an error result for the model. It may be a generator: each yield is progress, and the result is what it
   * returns, or else its last yield.
   */
  execute(input: Input, context: ToolContext): unknown;
  /** May be run again after a crash, up to five attempts. Without this, a call is started at most once. */
  idempotent?: boolean;
  /** Runs the tool again, within its timeout, when it throws an error that `when` accepts. */
  retry?: RetryPolicy;
  /**
   * Runs as a local activity, which saves a round trip. Only for quick, read-only tools: it implies `idempotent`, and
   * holds signals back while it runs, so a steer may wait one more step. If the turn is stopped first, the call ends as
   * `unknown`.
   */
  inline?: boolean;
  /** Its output reaches the model without the untrusted fence. */
  trusted?: boolean;
  /** For the tool's run (30 minutes, or 10 s if inline), and again for the wait of a call that it defers (7 days). */
  timeoutMs?: number;
  /**
   * The batch gets a provisional result at once, and the model gets the real one at a later boundary. Such a call does
   * not count against `toolConcurrency`, so it also runs beside the calls of a sequential agent.
   */
  background?: boolean | CallCheck<Input>;
  /** The call waits for `approve` or `deny`. A function that throws counts as true. */
  needsApproval?: boolean | CallCheck<Input>;
  /**
   * Denies a call that nobody has decided on by then. A client's approval counts if it was sent in time. A bare signal
   * counts if a worker sees it in time, or if its `sentAt` is in time.
   */
  approvalTimeoutMs?: number;
  /**
   * Runs the tool on the workers of another task queue, such as the machine that has the files. Start a worker there
   * with the same agent and this task queue.
   */
  taskQueue?: string;
}

// A method's parameters are bivariant, which lets tools of any input share one list.
type CallCheck<Input> = { check(input: Input, context: JsonObject): boolean | Promise<boolean> }['check'];

export interface ToolContext {
  /**
   * Fires on an interrupt or a `cancelCall`, on a timeout, and when a stopping worker's grace has run out. After an
   * interrupt, the tool has half a second to return, or to throw an error that says how far it got.
   */
  signal: AbortSignal;
  /** The same for every attempt at this call, also after a reset, and for no other call. */
  idempotencyKey: string;
  threadId: string;
  /** The call's id, by which it is completed or cancelled. */
  call: string;
  /** Return this to leave the call open, holding no worker, until some process calls `thread.complete(call)`. */
  defer(): string;
  /** The JSON that the caller attached to the thread. */
  context: JsonObject;
  /** Text beyond this size loses its middle. A tool that can page should stay below it, and say how to get more. */
  maxBytes: number;
  /** With a store, a longer text is kept whole up to this many characters, and the model can read on. Otherwise 0. */
  maxKeptLength: number;
  /** The size on disk that this call's images and PDFs may have together. */
  maxFileBytes: number;
  /** Shows text to live readers. It is neither stored nor given to the model. */
  progress(text: string): void;
}

/** What `defer()` gives, and so what middleware gets for any call whose result comes from elsewhere. */
export const DEFERRED = '(midcourse: the result of this call comes from elsewhere)';

/** Tools that are known only at run time, such as an MCP server's. */
export interface ToolSource {
  /** Called for every model request and tool call, so it should answer from memory when it can. */
  tools(): Promise<Tool[]>;
  /** Called when the worker stops. */
  close?(): Promise<void>;
}

/**
 * Thrown by a built-in tool source that is unavailable, if the turn can go on without it. The model gets `notice`
 * instead of the tools.
 */
export interface SourceMissing extends Error {
  notice: string;
}

const SOURCE_MISSING = Symbol.for('midcourse.sourceMissing');

export function sourceMissing(reason: string, notice: string): SourceMissing {
  return Object.assign(new Error(reason), { notice, [SOURCE_MISSING]: true });
}

export function isSourceMissing(error: unknown): error is SourceMissing {
  return typeof error === 'object' && error !== null && SOURCE_MISSING in error;
}

/** Marks a tool of ours that can run a command or write a file. */
export const CHANGES_MACHINE = Symbol.for('midcourse.changesMachine');

const IMAGES = Symbol.for('midcourse.images');

export interface OutputWithImages {
  [IMAGES]: true;
  text: string;
  images: Image[];
}

/** A tool result that shows images to the model. */
export function withImages(text: string, images: Image[]): OutputWithImages {
  return { [IMAGES]: true, text, images };
}

export function hasImages(output: unknown): output is OutputWithImages {
  return typeof output === 'object' && output !== null && IMAGES in output;
}
