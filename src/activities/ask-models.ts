import { deliveryOf, modelsOf, type ResolvedAgent } from '../agents/define-agent.js';
import type { ModelWindow, Overflow } from '../protocol/activities.js';
import type { Definition } from '../protocol/definition.js';
import { messageOf } from '../protocol/errors.js';
import type { Route } from '../protocol/events.js';
import { DEFAULTS, LIMITS } from '../protocol/limits.js';
import type { Model } from '../protocol/model.js';
import { ModelError, modelErrorKindOf } from '../protocol/model-error.js';
import { ActivityError, type Attempt } from './attempts.js';
import { backoffAfter, type Cooldowns, CoolingDown, withJitter } from './cooldowns.js';

/** A transient fault gets this many attempts at one model before the fallbacks are tried too. */
const ATTEMPTS_BEFORE_FALLBACK = 3;
const OUTAGE_BEFORE_COMPACTION_MS = 30_000;

/**
 * How long an attempt waits out a cooldown itself, which costs no billed action. A longer wait would cost heartbeats
 * and hold a slot, so it is left to Temporal's retry. The wait is shorter if there is a fallback to try.
 */
const PATIENCE_MS = { last: 15_000, beforeFallback: 3000 };

export interface Asking {
  attempt: Attempt;
  agent: ResolvedAgent;
  definition: Definition;
  /** How the thread's previous request was made. */
  route: Route | undefined;
  /** Stay with the model that answered last, so that the prefix holds for the rest of the turn. */
  sticky: boolean;
  reached: Set<string>;
  cooldowns: Cooldowns;
  /** Throws an overflow for a model whose window is known to be too small. */
  checkFit?(model: Model): void;
  /** Whether the request would fit this model after a compaction, with nothing unread cut. */
  compactionHelps?(model: ModelWindow): boolean;
  /** What an overflow error reveals about the model's limits. */
  overflowOf?(model: Model, error: ModelError): Overflow;
}

/** Tries the agent's models in order. If none answers, the error tells Temporal whether and when to try again. */
export async function askModels<Result>(
  asking: Asking,
  ask: (model: Model, route: Route) => Promise<Result>,
): Promise<Result> {
  const { attempt, agent, definition, route, reached, cooldowns } = asking;
  const models = modelsOf(agent);
  const current = asking.sticky ? models.find((model) => model.id === route?.model) : undefined;
  const errors: ModelError[] = [];
  const waitedMs = Date.now() - attempt.context.info.scheduledTimestampMs;
  const mayRetry = waitedMs < (agent.limits?.retryForMs ?? DEFAULTS.retryForMs);
  let overflow: Overflow | undefined;
  const ordered = current ? [...new Set([current, ...models])] : models;
  for (const model of ordered) {
    const written = attempt.meter.total?.outputTokens ?? 0;
    try {
      if (errors.length > 0) asking.checkFit?.(model);
      const delivery = model === models[0] ? definition.delivery : deliveryOf(agent, model);
      const fresh = { model: model.id, delivery, generation: 0 };
      const patienceMs = model === ordered.at(-1) ? PATIENCE_MS.last : PATIENCE_MS.beforeFallback;
      const result = await cooldowns.pass(model, { signal: attempt.signal, patienceMs }, () =>
        ask(model, route?.model === model.id ? route : fresh),
      );
      reached.add(endpointOf(model));
      return result;
    } catch (thrown) {
      attempt.signal.throwIfAborted();
      const fault = classify(thrown, () => route?.model === model.id || reached.has(endpointOf(model)));
      const error = unlessHopeless(attempt, model, fault, (attempt.meter.total?.outputTokens ?? 0) > written);
      errors.push(error);
      if (error.kind === 'overflow') overflow ??= asking.overflowOf?.(model, error);
      // Skip the fallbacks: compaction cures an overflow, and keeps the thread on its model.
      if (error.kind === 'overflow' && errors.length === 1) break;
      if (error.kind === 'middleware') throw new ActivityError(error.kind, error.message);
      if (error instanceof CoolingDown) continue;
      if (error.kind === 'transient' && mayRetry && attempt.context.info.attempt < ATTEMPTS_BEFORE_FALLBACK) break;
      if (models.length > 1)
        attempt.context.log.warn('A model failed', { model: model.id, kind: error.kind, status: error.status });
    }
  }
  // A fallback that needs a compaction first is worth it only if the outage lasts.
  const prefersFallback =
    overflow && (!mayRetry || (waitedMs > OUTAGE_BEFORE_COMPACTION_MS && asking.compactionHelps?.(overflow.model)));
  const passing = prefersFallback ? [] : errors.filter((error) => error.kind === 'transient');
  const message = errors.map((error) => error.message).join('\nThen: ');
  const delay = passing.length > 0 && mayRetry ? delayAfter(passing, attempt.context.info.attempt) : undefined;
  const decisive = passing[0] ?? errors.find((error) => error.kind === 'overflow') ?? (errors[0] as ModelError);
  throw new ActivityError(decisive.kind, message, delay, decisive.kind === 'overflow' ? overflow : undefined);
}

/** A key for a model at one address. Tenants can have models of the same name at different addresses. */
function endpointOf(model: Model): string {
  const account = model.account?.();
  return typeof account === 'string' ? `${model.id} ${account}` : model.id;
}

function classify(thrown: unknown, hasAnswered: () => boolean): ModelError {
  const kind = modelErrorKindOf(thrown);
  const isOutage = kind === undefined || (kind === 'unreachable' && hasAnswered());
  return isOutage ? new ModelError('transient', messageOf(thrown)) : (thrown as ModelError);
}

const OVERLOAD = /overload|capacity|rate.?limit|unavailable/i;

/**
 * Makes a transient error permanent after too many unusable replies in a row: such a server is not down, so waiting
 * will not help. Any sign of a real outage resets the count.
 */
function unlessHopeless({ saved }: Attempt, model: Model, error: ModelError, hasWritten: boolean): ModelError {
  const isOverload = [429, 503, 529].includes(error.status ?? 0) || error.retryAfterMs || OVERLOAD.test(error.message);
  const spoilt = error.kind === 'transient' && (error.spoilt ?? (hasWritten && !isOverload && 'cut'));
  const counts = saved.progress as Record<string, number> | undefined;
  const count = spoilt ? (counts?.[model.id] ?? 0) + 1 : 0;
  if (counts || spoilt) saved.progress = { ...counts, [model.id]: count };
  if (!spoilt || count < LIMITS.spoiltReplies[spoilt]) return error;
  const message = `${model.id} gave ${count} replies in a row that could not be used. The last: ${error.message}`;
  return new ModelError('invalid-request', message, error);
}

/** The delay until one of the failed models is worth asking again. */
function delayAfter(errors: ModelError[], attempt: number): number {
  const waits = errors.map((error) => backoffAfter(error, error instanceof CoolingDown ? 1 : attempt));
  return withJitter(Math.min(...waits));
}
