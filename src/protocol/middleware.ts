import type { Json, JsonObject } from './json.js';
import type { ModelReply, ModelRequest } from './model.js';
import type { ToolContext } from './tool.js';

/** Hooks around an agent's work. They run inside its activities, the first in the list outermost. */
export interface Middleware {
  /**
   * Around each request, including retries, fallbacks and summaries. What it throws by itself fails the turn, but a
   * `ModelError` counts as a provider's fault.
   *
   * It changes one request, and not the transcript. Up to 256 KB of changes a step are recorded, so that
   * `thread.modelInput()` gives what was sent. A reply whose text or calls it resizes loses its signed reasoning. To
   * keep streamed text from live readers, replace `onDelta`.
   */
  model?(
    request: ModelRequest,
    place: RequestPlace,
    next: (request: ModelRequest) => Promise<ModelReply>,
  ): Awaitable<ModelReply>;
  /**
   * Around each call, after any approval. `next` gives what `execute` returned, after the tool's own retries. What the
   * hook throws is an error result, and history gets only what the outermost hook returns or throws.
   *
   * For a deferred call, a child agent or a workflow tool, it can refuse the call or change its input, but `next` gives
   * only a placeholder, and what the hook returns is ignored. For the last two it runs before any approval. The other
   * built-in tools have no hooks.
   */
  tool?(call: HookedCall, place: CallPlace, next: (call: HookedCall) => Promise<unknown>): unknown;
  /** Checks a final answer. With `retry`, the agent is told that and goes back to work. A throw fails the turn. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a hook that accepts need not return anything
  finish?(answer: { text: string; output?: Json }, place: Place): Awaitable<{ retry: string } | undefined | void>;
}

type Awaitable<T> = T | Promise<T>;

export interface HookedCall {
  name: string;
  /** The input, as the tool's schema has parsed it. */
  // biome-ignore lint/suspicious/noExplicitAny: one hook sees the inputs of every tool
  input: any;
}

export interface Place {
  threadId: string;
  agent: string;
  turn: number;
  /** Absent for a summary, which is no step's request. */
  step?: number;
  context: JsonObject;
  signal: AbortSignal;
}

export interface RequestPlace extends Place {
  /** The id of the model that is asked. */
  model: string;
}

export interface CallPlace extends Place, Pick<ToolContext, 'call'> {}

/**
 * How middleware changed a request. Each changed part is named by a digest, and `parts` holds its content only the
 * first time in an execution. A pair of numbers stands for the transcript's unchanged messages between those indexes.
 */
export interface SentRequest {
  system?: string;
  tools?: string;
  messages?: (string | [from: number, to: number])[];
  parts: Record<string, Json>;
}
