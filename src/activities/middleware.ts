import type { Agent } from '../agents/define-agent.js';
import { defuse } from '../core/fence.js';
import { requestTelemetry } from '../observability/observe.js';
import { messageOf } from '../protocol/errors.js';
import type { ModelFinished } from '../protocol/events.js';
import { LIMITS } from '../protocol/limits.js';
import type { CallPlace, HookedCall, Middleware, Place } from '../protocol/middleware.js';
import type { Model, ModelReply, ModelRequest } from '../protocol/model.js';
import { ModelError, modelErrorKindOf } from '../protocol/model-error.js';
import type { Variant } from '../protocol/rerun.js';
import type { Usage } from '../protocol/result.js';
import { clip } from '../protocol/text.js';
import type { Attempt } from './attempts.js';
import { RefusedByHook } from './cooldowns.js';

// Runs an agent's hooks around its requests, its calls and its final answer.

export function hasHook({ middleware = [] }: Agent, hook: keyof Middleware): boolean {
  return middleware.some((hooks) => hooks[hook]);
}

function chain<Input, Output>(
  layers: ((input: Input, next: (input: Input) => Promise<Output>) => Output | Promise<Output>)[],
  innermost: (input: Input) => Promise<Output>,
): (input: Input) => Promise<Output> {
  return layers.reduceRight<(input: Input) => Promise<Output>>(
    (next, layer) => async (input) => layer(input, next),
    innermost,
  );
}

export function placeOf(
  { threadId, signal }: Attempt,
  { name }: Agent,
  input: Pick<Place, 'turn' | 'step'> & Partial<Place>,
): Place {
  return { threadId, agent: name, turn: input.turn, step: input.step, context: input.context ?? {}, signal };
}

export interface Asked {
  reply: ModelReply;
  usage: Usage;
  /** The last request that reached the model, if it went through hooks. */
  sent?: ModelRequest;
}

/** Makes one request to one model, through the hooks. `inputTokens` is called only if the usage must be estimated. */
export async function generate(
  { agent, attempt, place, rerun }: { agent: Agent; attempt: Attempt; place: Place; rerun: Variant | undefined },
  model: Model,
  request: ModelRequest,
  inputTokens: () => number,
): Promise<Asked> {
  let last: Omit<Asked, 'reply'> | undefined;
  const faults = new Set<unknown>();
  const natives = hasHook(agent, 'model') ? new Natives(request) : undefined;
  const layers = [...(agent.middleware ?? []), requestTelemetry].filter((hooks) => hooks.model);
  const ask = chain<ModelRequest, ModelReply>(
    layers.map(
      (hooks) => (given, next) => hooks.model?.(given, { ...place, model: model.id }, next) as Promise<ModelReply>,
    ),
    async (passed) => {
      if (!Array.isArray(passed?.messages) || !passed.signal) throw new Error('next() must be given a whole request.');
      const sent = natives?.fitRequest(passed) ?? passed;
      const ofThread = { ...sent, threadId: place.threadId, ...(rerun && { isRerun: true }) };
      const { reply, usage } = await attempt.meter.generate(model, ofThread, inputTokens).catch((error: unknown) => {
        faults.add(error);
        throw error;
      });
      natives?.note(reply);
      last = { usage, sent };
      return reply;
    },
  );
  if (!natives) return { reply: await ask(request), usage: (last as Asked | undefined)?.usage as Usage };
  try {
    // A copy, because a hook may change its request, and these objects are cached for the next step.
    const reply = await ask(copyOf(request));
    if (typeof reply?.text !== 'string' || !Array.isArray(reply.calls) || !reply.stop)
      throw new Error('It gave no reply.');
    return { reply: natives.fit(reply), ...(last ?? { usage: attempt.meter.add(reply.usage, model) }) };
  } catch (error) {
    const kind = modelErrorKindOf(error);
    if (faults.has(error) || (kind && faults.size > 0)) throw error;
    if (kind) throw new RefusedByHook(kind, messageOf(error), error as ModelError);
    // Any other kind of error would count as transient, and be retried for hours.
    throw new ModelError('middleware', `The middleware stopped a request: ${messageOf(error)}`);
  }
}

type Said = Pick<ModelReply, 'text' | 'reasoning' | 'native'> & { calls: unknown[] };

/** Drops a reply's `native` when a hook resizes its text, reasoning or calls, since `native` points into them. */
class Natives {
  readonly #shapes = new Map<string, Set<string>>();

  constructor({ messages }: ModelRequest) {
    for (const message of messages) if (message.role === 'assistant') this.note(message);
  }

  /** Remembers a reply's shape as the provider gave it. */
  note(said: Said): void {
    if (said.native === undefined) return;
    const native = JSON.stringify(said.native);
    this.#shapes.set(native, (this.#shapes.get(native) ?? new Set<string>()).add(shapeOf(said)));
  }

  fit<Given extends Said>(said: Given): Given {
    const shapes = this.#shapes.get(JSON.stringify(said.native));
    return !shapes || shapes.has(shapeOf(said)) ? said : { ...said, native: undefined };
  }

  fitRequest(request: ModelRequest): ModelRequest {
    return {
      ...request,
      messages: request.messages.map((each) => (each.role === 'assistant' ? this.fit(each) : each)),
    };
  }
}

function shapeOf({ text, reasoning = '', calls }: Said): string {
  return `${text.length} ${reasoning.length} ${calls.length}`;
}

/** A deep copy. Strings are shared, so it costs little however large the files are. */
export function copyOf<Value>(value: Value): Value;
export function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyOf);
  const isPlain = Object.prototype.toString.call(value) === '[object Object]';
  return isPlain
    ? Object.fromEntries(Object.entries(value as object).map(([key, inner]) => [key, copyOf(inner)]))
    : value;
}

/**
 * Runs a call through the `tool` hooks, with `execute` innermost. `first` are the runtime's own hooks, which are
 * outermost and so see the result as the agent's hooks left it.
 */
export function callThroughHooks(
  { middleware = [] }: Agent,
  first: Middleware[],
  call: HookedCall,
  place: CallPlace,
  execute: (input: unknown) => Promise<unknown>,
): Promise<unknown> {
  const { name } = call;
  const layers = [...first, ...middleware].filter((hooks) => hooks.tool);
  return chain<HookedCall, unknown>(
    layers.map((hooks) => (given, next) => hooks.tool?.(given, place, next)),
    async (given) => {
      // A hook may not switch tools: the approval, the timeout and whether the call may be repeated were decided for
      // this one.
      if (given?.name !== name) throw new Error(`Not run: middleware must pass on { name, input } for ${name}.`);
      return execute(given.input);
    },
  )(call);
}

/** The objection of the first `finish` hook that rejects a final answer. */
export async function objectionTo(
  { middleware = [] }: Agent,
  { text, output }: Pick<ModelFinished, 'text' | 'output'>,
  place: Place,
): Promise<ModelFinished['objection']> {
  const fitted = (words: string): string => clip(defuse(words), LIMITS.retryTextBytes);
  try {
    for (const hooks of middleware) {
      const verdict = await hooks.finish?.({ text, output }, place);
      if (verdict === undefined) continue;
      if (typeof verdict?.retry !== 'string' || !verdict.retry.trim())
        throw new Error('finish must give nothing, or { retry: "why" }.');
      return { text: fitted(verdict.retry) };
    }
    return undefined;
  } catch (error) {
    place.signal.throwIfAborted();
    return { text: fitted(messageOf(error)), isFinal: true };
  }
}
