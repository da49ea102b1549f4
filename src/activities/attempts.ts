import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { ApplicationFailure, ApplicationFailureCategory, CancelledFailure } from '@temporalio/common';
import {
  HANDED_OVER,
  type Heartbeat,
  type ModelActivityInput,
  NO_STORE,
  NOT_INLINE,
  NOT_ON_THIS_WORKER,
  OVER_BUDGET,
} from '../protocol/activities.js';
import { isMidcourseError, messageOf } from '../protocol/errors.js';
import { FORMAT_VERSION } from '../protocol/names.js';
import type { Usage } from '../protocol/result.js';
import { clip } from '../protocol/text.js';
import { Meter } from './meter.js';
import { Outages } from './outages.js';
import type { Stops } from './stops.js';

/** Why an activity's signal fired: its workflow has stopped it, its worker stops, or Temporal has given the attempt up. */
export type AbortReason = 'stopped' | 'worker-stopping' | 'attempt-abandoned';

export interface Attempt {
  context: Context;
  threadId: string;
  runId: string;
  signal: AbortSignal;
  meter: Meter;
  /** State that heartbeats carry to the next attempt. */
  saved: Pick<Heartbeat, 'progress' | 'isChecked'>;
  /** Aborts the attempt if Temporal has given it up, as it may have while this worker was frozen. */
  confirm(): Promise<void>;
  /**
   * Retries store work until it succeeds, for data that a new attempt would lose. `status` shows the reason for the
   * wait. Throws the store's error once the attempt is aborted or nearly timed out.
   */
  awaitStore<Result>(work: () => Promise<Result>): Promise<Result>;
}

export function abortReasonOf(signal: AbortSignal): AbortReason | undefined {
  return signal.aborted ? ((signal.reason as Error).cause as AbortReason) : undefined;
}

export function abandoned(): ActivityError {
  return new ActivityError('lost', 'The attempt was given up, as when its worker stops.', 100);
}

/** The fields of an activity's input that `RunningActivities` needs. */
type Assignment = Pick<ModelActivityInput, 'work' | 'allowance'> & { call?: string; definition?: string };

/** Looks after this worker's activities: their heartbeats, their abort signals and the form of their failures. */
export class RunningActivities {
  readonly #outages = new Outages();

  constructor(
    private readonly stops: Stops,
    private readonly heartbeatMs: number,
    private readonly hasCodec: boolean,
  ) {}

  async run<Result>(assignment: Assignment, work: (attempt: Attempt) => Promise<Result>): Promise<Result> {
    const context = Context.current();
    const { info } = context;
    const { workflowId: threadId = '', runId = '' } = info.workflowExecution ?? {};
    const controller = new AbortController();
    const { signal } = controller;
    const abort = (cause: AbortReason): void =>
      controller.abort(Object.assign(new Error('The call was stopped.', { cause }), { name: 'AbortError' }));
    context.cancellationSignal.addEventListener('abort', () => {
      const { cancelRequested, workerShutdown } = context.cancellationDetails ?? {};
      abort(cancelRequested ? 'stopped' : workerShutdown ? 'worker-stopping' : 'attempt-abandoned');
    });

    const earlier = info.heartbeatDetails as Heartbeat | undefined;
    const meter = new Meter(earlier?.spent);
    const saved = { progress: earlier?.progress, isChecked: earlier?.isChecked };
    let waitingFor: string | undefined;
    let beatenAt = -Infinity;
    const details = (): Heartbeat | undefined => {
      const spent = meter.total;
      return waitingFor || spent || saved.progress || saved.isChecked ? { waitingFor, spent, ...saved } : undefined;
    };
    const beat = (): void => {
      beatenAt = performance.now();
      context.heartbeat(details());
    };
    // A worker with another setting, or an earlier release, may have chosen the timeout.
    const paceMs = Math.min(this.heartbeatMs, (info.heartbeatTimeoutMs || Infinity) / 2);
    const heartbeats = info.isLocal ? undefined : setInterval(beat, paceMs);

    const name = assignment.call ?? assignment.work ?? '';
    const deadline = Date.now() + info.startToCloseTimeoutMs - 2 * LONGEST_STORE_DELAY_MS;
    const awaitStore = async <Stored>(work: () => Promise<Stored>): Promise<Stored> => {
      for (let tries = 1, since = Date.now(); ; tries++) {
        try {
          return await work().finally(() => {
            waitingFor = undefined;
          });
        } catch (error) {
          const mayWait = !info.isLocal && !signal.aborted && Date.now() < deadline;
          if (!mayWait || !isMidcourseError(error, NO_STORE)) throw error;
          waitingFor = clip(error.message, REASON_BYTES);
          if (performance.now() - beatenAt > paceMs) {
            beat();
            heartbeats?.refresh();
          }
          const nextInMs = storeDelayAfter(tries);
          await this.#outages.note(context, { name, reason: waitingFor }, { failures: tries, since, nextInMs });
          await sleep(nextInMs, undefined, { signal }).catch(() => {});
        }
      }
    };

    const done = this.stops.watch(runId, name, assignment.definition ? meter : undefined, () => abort('stopped'));
    try {
      const confirm = (): Promise<void> => confirmAttempt(context, signal, abort);
      return await work({ context, threadId, runId, signal, meter, saved, confirm, awaitStore });
    } catch (error) {
      if (error instanceof CancelledFailure) throw error;
      // Send a last heartbeat, the only way to reach the next attempt. One sent in mid-request may have overestimated
      // the usage.
      const hasSaved = saved.progress || saved.isChecked !== earlier?.isChecked;
      if (hasSaved || (assignment.definition && (meter.total || beatenAt > 0))) beat();
      const spent = meter.exceeds(assignment.allowance) && new ActivityError(OVER_BUDGET, messageOf(error));
      const failure = toFailure(spent || error, info.attempt, this.hasCodec, meter.total);
      // An aborted attempt does not count towards an outage.
      if (!failure.nonRetryable && !signal.aborted && !info.isLocal) {
        const fault = {
          failures: info.attempt,
          since: info.scheduledTimestampMs,
          nextInMs: Number(failure.nextRetryDelay),
        };
        await this.#outages.note(context, { name, reason: String(failure.details?.[0]) }, fault);
      }
      throw failure;
    } finally {
      clearInterval(heartbeats);
      done();
    }
  }
}

/** An attempt that is younger than this share of its heartbeat timeout cannot have been given up. */
const FRESH_SHARE = 1 / 3;
const CONFIRM_AGAIN_MS = 1000;

/**
 * Checks with the server that the attempt still stands, if it is old enough to have timed out. A slow answer may be
 * stale, so then it asks again.
 */
async function confirmAttempt(
  context: Context,
  signal: AbortSignal,
  abort: (reason: AbortReason) => void,
): Promise<void> {
  const { isLocal, heartbeatTimeoutMs, currentAttemptScheduledTimestampMs, taskToken } = context.info;
  if (isLocal || !heartbeatTimeoutMs) return;
  let aliveAt = currentAttemptScheduledTimestampMs;
  // `abs`, because a time in the future means that the server's clock differs from ours.
  while (!signal.aborted && Math.abs(Date.now() - aliveAt) > heartbeatTimeoutMs * FRESH_SHARE) {
    const askedAt = Date.now();
    try {
      await context.client.activity.heartbeat(taskToken);
      aliveAt = askedAt;
    } catch (error) {
      const { name } = error as Error;
      if (name === 'ActivityCancelledError') abort('stopped');
      else if (/^Activity(NotFound|Paused|Reset)Error$/.test(name)) abort('attempt-abandoned');
      else await sleep(CONFIRM_AGAIN_MS);
    }
  }
}

/** Settles with the work, or with `undefined` once the signal has fired and the grace has passed. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal, graceMs = 0): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const giveUp = (): unknown => setTimeout(() => resolve(undefined), graceMs).unref();
    if (signal.aborted) giveUp();
    signal.addEventListener('abort', giveUp);
    work.then(resolve, reject);
  });
}

/** The result of work that is safe to repeat, such as a request. Null if the turn was stopped. */
export async function unlessStopped<T>(work: Promise<T>, signal: AbortSignal): Promise<T | null> {
  const result = await unlessAborted(work, signal).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  if (result !== undefined) return result;
  if (abortReasonOf(signal) === 'stopped') return null;
  throw abandoned();
}

const CANCELLATION = { asks: 3, everyMs: 300 };

/**
 * Ends an abandoned request as cancelled, once Temporal has the cancellation. Returning a result instead could race the
 * workflow task that closes the execution, and fail that task.
 */
export async function confirmCancellation({ context }: Attempt): Promise<never> {
  const signal = context.cancellationSignal;
  for (let asks = 0; asks < CANCELLATION.asks && !signal.aborted; asks++) {
    await sleep(CANCELLATION.everyMs, undefined, { signal }).then(
      () => context.heartbeat(),
      () => {},
    );
  }
  await sleep(CANCELLATION.everyMs, undefined, { signal }).catch(() => {});
  throw signal.aborted ? new CancelledFailure('The request was given up.') : abandoned();
}

const REASON_BYTES = 2048;
const LONGEST_STORE_DELAY_MS = 10_000;

function storeDelayAfter(tries: number): number {
  return Math.min(LONGEST_STORE_DELAY_MS, 125 * 2 ** tries);
}

/** How long after an error of no known kind an activity is tried again, and how often. */
const UNEXPECTED = { attempts: 5, delayMs: 1000 };

/** An activity's failure. It is retried only if `retryInMs` is set. */
export class ActivityError extends Error {
  override readonly name = 'ActivityError';
  readonly type: string;
  readonly retryInMs: number | undefined;
  /** Data that the workflow needs to handle the failure. */
  readonly detail: unknown;

  constructor(type: string, message: string, retryInMs?: number, detail?: unknown) {
    super(message);
    this.type = type;
    this.retryInMs = retryInMs;
    this.detail = detail;
  }
}

/**
 * Converts an error to a Temporal failure. Codecs do not apply to a failure's message, so with a codec the reason goes
 * only in the details.
 */
function toFailure(error: unknown, attempt: number, hasCodec: boolean, spent: Usage | undefined): ApplicationFailure {
  const unexpected = { type: 'error', retryInMs: attempt < UNEXPECTED.attempts ? UNEXPECTED.delayMs : undefined };
  const outage = isMidcourseError(error, NO_STORE) && { type: NO_STORE, retryInMs: storeDelayAfter(attempt) };
  const { type, retryInMs, detail } =
    error instanceof ActivityError
      ? error
      : { ...(outage || unexpected), detail: (error as ActivityError | undefined)?.detail };
  const reason = clip(messageOf(error), REASON_BYTES);
  const failure = ApplicationFailure.create({
    type,
    message: hasCodec ? `Failed (${type}); the reason is in the encoded details` : reason,
    details: [reason, FORMAT_VERSION, ...(spent ? [detail, spent] : detail ? [detail] : [])],
    nonRetryable: retryInMs === undefined,
    nextRetryDelay: retryInMs,
    category: [NOT_ON_THIS_WORKER, HANDED_OVER, NOT_INLINE].includes(type)
      ? ApplicationFailureCategory.BENIGN
      : undefined,
  });
  failure.stack = '';
  return failure;
}
