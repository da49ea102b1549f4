import { setTimeout as sleep } from 'node:timers/promises';
import type { Model } from '../protocol/model.js';
import { ModelError, modelErrorKindOf } from '../protocol/model-error.js';

const FIRST_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 60_000;
const MAX_RETRY_AFTER_MS = 5 * 60_000;

/** A cooldown is forgotten once no request has come for this long after its end. */
const MEMORY_MS = 2 * MAX_BACKOFF_MS;

/** How long to wait after so many faults in a row. It doubles, and is never less than the server has asked for. */
export function backoffAfter(error: ModelError, faults: number): number {
  const backoff = Math.min(MAX_BACKOFF_MS, firstBackoffOf(error) * 2 ** (faults - 1));
  return Math.max(backoff, Math.min(MAX_RETRY_AFTER_MS, error.retryAfterMs || 0));
}

/** Keeps threads that failed together from coming back together. */
export function withJitter(waitMs: number): number {
  return Math.min(MAX_RETRY_AFTER_MS, Math.ceil(waitMs * (1 + Math.random() / 4)));
}

function firstBackoffOf({ retryAfterMs = 0 }: ModelError): number {
  return retryAfterMs > 0 ? Math.min(FIRST_BACKOFF_MS, retryAfterMs) : FIRST_BACKOFF_MS;
}

/** No request was made, because the cooldown lasts another `retryAfterMs`. */
export class CoolingDown extends ModelError {}

/** An error that middleware threw. It may concern one tenant only, so it starts no cooldown for the model's account. */
export class RefusedByHook extends ModelError {}

interface Cooldown {
  model: string;
  account: unknown;
  refusal: ModelError;
  /** Cooldowns in a row with no answer between them. */
  strikes: number;
  endsAt: number;
  /** When the next request may be made. `admitted` counts the requests that have been given a time. */
  nextAt: number;
  admitted: number;
}

/** Once a provider has told one thread to slow down, holds back all of this worker's threads on that model and account. */
export class Cooldowns {
  #cooldowns: Cooldown[] = [];

  /**
   * Makes the request once the cooldown admits it. Throws `CoolingDown` as soon as that is further off than
   * `patienceMs`.
   */
  async pass<Result>(
    model: Model,
    { signal, patienceMs }: { signal: AbortSignal; patienceMs: number },
    request: () => Promise<Result>,
  ): Promise<Result> {
    const deadline = Date.now() + patienceMs;
    let passed: Cooldown | undefined;
    // Check again after waiting: an earlier request may have started a new cooldown.
    for (let cooldown = this.#find(model); cooldown && cooldown !== passed; cooldown = this.#find(model)) {
      const waitMs = admit(cooldown, deadline);
      if (waitMs > 0) await sleep(waitMs, undefined, { signal });
      passed = cooldown;
    }
    try {
      const result = await request();
      const cooldown = this.#find(model);
      if (cooldown) cooldown.strikes = 0;
      return result;
    } catch (error) {
      if (asksToSlowDown(error)) this.#begin(model, error, passed);
      throw error;
    }
  }

  #find(model: Model): Cooldown | undefined {
    this.#cooldowns = this.#cooldowns.filter(({ nextAt }) => nextAt + MEMORY_MS > Date.now());
    return this.#cooldowns.find((each) => each.model === model.id && each.account === accountOf(model));
  }

  #begin(model: Model, refusal: ModelError, passed: Cooldown | undefined): void {
    const current = this.#find(model);
    // Requests that were under way together are refused together, which is one strike.
    const isNews = !current || current === passed;
    const strikes = isNews ? (current?.strikes ?? 0) + 1 : current.strikes;
    const endsAt = Date.now() + backoffAfter(refusal, isNews ? strikes : 1);
    const nextAt = isNews ? endsAt : Math.max(endsAt, current.endsAt);
    const next = { model: model.id, account: accountOf(model), refusal, strikes, endsAt: nextAt, nextAt, admitted: 0 };
    this.#cooldowns = [...this.#cooldowns.filter((each) => each !== current), next];
  }
}

/**
 * Books a request's time, and returns the wait. The gaps shrink, so the first request tries alone and the rate then
 * grows quickly.
 */
function admit(cooldown: Cooldown, deadline: number): number {
  const { refusal, nextAt } = cooldown;
  const waitMs = Math.max(0, nextAt - Date.now());
  if (waitMs > 0 && nextAt > deadline)
    throw new CoolingDown('transient', refusal.message, { status: refusal.status, retryAfterMs: waitMs });
  cooldown.nextAt = Date.now() + waitMs + firstBackoffOf(refusal) / ++cooldown.admitted;
  return waitMs;
}

function accountOf(model: Model): unknown {
  return model.account?.() ?? model;
}

function asksToSlowDown(error: unknown): error is ModelError {
  if (modelErrorKindOf(error) !== 'transient' || error instanceof RefusedByHook) return false;
  const { status, retryAfterMs = 0 } = error as ModelError;
  return status === 429 || retryAfterMs > 0;
}
