import {
  ActivityCancellationType,
  type ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  CancellationScope,
  scheduleActivity,
  scheduleLocalActivity,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import { type ActivityInput, HANDED_OVER, NO_STORE, NOT_INLINE, NOT_ON_THIS_WORKER } from '../protocol/activities.js';
import { messageOf } from '../protocol/errors.js';
import type { Fact } from '../protocol/events.js';
import { ACTIVITIES, KEEP_RESULT, SHARE_FILES } from '../protocol/names.js';
import type { Usage } from '../protocol/result.js';
import { display } from './display.js';
import { isFlooded, type WorkflowExecution } from './execution.js';
import { takeJournal } from './journal.js';

/** The activities pace and end the retries of provider faults. This policy only brings work back from a dead worker. */
export const RETRIED_BY_ITSELF: ActivityOptions = {
  startToCloseTimeout: '2h',
  heartbeatTimeout: '10s',
  retry: { initialInterval: '1s', backoffCoefficient: 1 },
};

/** Enough tries at other workers to bridge a rolling deploy, and few enough to report a wrong name in seconds. */
const OTHER_WORKERS = { attempts: 64, betweenRests: 16, restMs: 1000 };

/** The retry policy for an inline call that may have killed its worker. */
const SUSPECT_RETRY = { maximumAttempts: 2 };

const LONGEST_STORE_REST_MS = 60_000;

/** The most journal that an activity's input carries. Together with the largest input, it still fits a payload. */
const JOURNAL_BYTES = 1100 * 1024;

/** What `awaitRoom` admits to one workflow task. The same task may also record a batch of results and a request. */
const TASK_BYTES = 768 * 1024;

export interface Failure {
  /** An error kind of ours, `cancelled` if the activity was waiting for a worker, or else `lost`. */
  type: string;
  /** The reason without conversation content. */
  headline: string;
  reason: string;
  /** Data that the workflow needs to handle the failure. Its shape depends on `type`. */
  detail?: unknown;
  /** The model's usage over all attempts. */
  spent?: Usage;
}

export type Performed<Result> = { result: Result; failure?: undefined } | { result?: undefined; failure: Failure };

export interface PerformOptions extends ActivityOptions {
  inline?: boolean;
  /** The name by which the activity can be stopped. */
  work?: string;
}

export function newWork(execution: WorkflowExecution): string {
  return `#${++execution.activities}`;
}

/** Runs an activity, scheduling it before the first `await`. A failure is returned, not thrown. */
export function perform<Input extends ActivityInput, Result>(
  execution: WorkflowExecution,
  name: string,
  fields: Omit<Input, keyof ActivityInput>,
  { inline, work = newWork(execution), ...options }: PerformOptions,
): Promise<Performed<Result>> {
  const { agent, context, turn } = execution.state;
  const input: ActivityInput = {
    ...fields,
    agent,
    context,
    trace: turn?.ended ? undefined : turn?.trace,
    work: 'call' in fields ? undefined : work,
    rerun: execution.rerun?.variant,
  };
  // Wait for a cancelled activity's outcome, so that every call gets a truthful result and none arrives after a
  // rollover.
  const remote = { cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED, ...options };
  const task = workflowInfo().historyLength;
  let events: Fact[] | undefined;
  const schedule = (attempt: number): Promise<Result> => {
    if (attempt > 1) {
      const again = { ...input, rescheduled: attempt > 2 || !inline };
      return scheduleActivity(name, [again], { ...remote, allowEagerDispatch: false });
    }
    if (inline) return CancellationScope.nonCancellable(() => scheduleLocalActivity(name, [input], options));
    events = takeJournal(execution, JOURNAL_BYTES);
    return scheduleActivity(name, [{ ...input, events }], remote);
  };
  return inFlight(execution, work, async () => {
    for (let attempt = 1, refusals = 0, restMs = 0, isBlocked = false; ; attempt++) {
      try {
        if (restMs > 0) await sleep(restMs);
        if (isBlocked) execution.blocked = undefined;
        return { result: await schedule(attempt) };
      } catch (error) {
        const failure = failureOf(error);
        if (isBlocked) execution.blocked = undefined;
        isBlocked = failure.type === NO_STORE;
        // An activity that is cancelled within the task that scheduled it never reaches history, nor does its input.
        if (events && workflowInfo().historyLength === task && !execution.rules().awaitsAbandoned)
          execution.journal.unshift(...events);
        if (failure.type === NOT_INLINE) {
          remote.retry = SUSPECT_RETRY;
          continue;
        }
        input.wasStarted ||= failure.type === HANDED_OVER || undefined;
        const lost = input.wasStarted && failure.type !== 'cancelled' ? { ...failure, type: 'lost' } : failure;
        // Stop retrying once the history is flooded, since each try records the input again.
        if (isFlooded(execution) || ![NOT_ON_THIS_WORKER, NO_STORE, HANDED_OVER].includes(failure.type))
          return { failure: lost };
        if (isBlocked) {
          execution.blocked = failure.reason;
          display(execution);
          restMs = Math.min(LONGEST_STORE_REST_MS, 50 * 2 ** attempt);
        } else {
          const isRefusal = failure.type === NOT_ON_THIS_WORKER && !isTooNewForWorker(name, error);
          if (isRefusal && ++refusals === OTHER_WORKERS.attempts) return { failure: lost };
          restMs = (attempt + 1) % OTHER_WORKERS.betweenRests === 0 ? OTHER_WORKERS.restMs : 0;
        }
      }
    }
  });
}

/** Runs work that an interrupt cancels and a rollover waits for. */
export async function inFlight<T>(execution: WorkflowExecution, name: string, work: () => Promise<T>): Promise<T> {
  const scope = new CancellationScope();
  execution.inFlight.set(scope, name);
  display(execution);
  try {
    return await scope.run(work);
  } finally {
    execution.inFlight.delete(scope);
    execution.outages?.delete(name);
  }
}

/** Runs work that nothing cancels, and that a rollover waits for. */
export function uninterrupted<T>(execution: WorkflowExecution, work: () => Promise<T>): Promise<T> {
  return inFlight(execution, newWork(execution), () => CancellationScope.nonCancellable(work));
}

/** Spreads large commands over workflow tasks, since Temporal terminates a workflow whose task records 4 MB. */
export async function awaitRoom(execution: WorkflowExecution, bytes: number): Promise<void> {
  for (;;) {
    const task = workflowInfo().historyLength;
    if (execution.load?.task !== task) execution.load = { task, bytes: 0 };
    const { load } = execution;
    if (load.bytes === 0 || load.bytes + bytes <= TASK_BYTES) {
      load.bytes += bytes;
      return;
    }
    load.next ??= uninterrupted(execution, () => sleep(1));
    await load.next;
  }
}

/**
 * Whether a worker refused one of the runtime's activities because it is too old, so that a newer worker is worth
 * waiting for. A worker that knows the activity puts its format in the failure.
 */
function isTooNewForWorker(name: string, error: unknown): boolean {
  const [, format] = ((error as ActivityFailure).cause as ApplicationFailure | undefined)?.details ?? [];
  return format === undefined && [...Object.values(ACTIVITIES), KEEP_RESULT, SHARE_FILES].includes(name);
}

function failureOf(error: unknown): Failure {
  const cause = (error as ActivityFailure).cause ?? (error as Error);
  const headline = messageOf(cause);
  if (!(cause instanceof ApplicationFailure)) {
    return { type: cause.name === 'CancelledFailure' ? 'cancelled' : 'lost', headline, reason: headline };
  }
  const [given, _format, detail, spent] = cause.details ?? [];
  const reason = typeof given === 'string' ? given : headline;
  return { type: cause.type ?? 'lost', headline, reason, detail, spent: spent as Usage | undefined };
}
