import { ActivityError, type Attempt, abandoned, unlessAborted } from '../activities/attempts.js';
import { withJitter } from '../activities/cooldowns.js';
import { parseCursor, startOf } from '../client/history/cursor.js';
import { executionEvents } from '../client/history/events.js';
import { isMidcourseError, messageOf } from '../protocol/errors.js';
import {
  isNotified,
  type NotifiedEvent,
  type NotifyInput,
  type NotifyResult,
  type OnEvent,
} from '../protocol/notifications.js';
import { digestOf } from '../system/digest.js';

const DELIVERY_TIMEOUT_MS = 30_000;
const GIVE_UP_AFTER_MS = 24 * 3_600_000;
const LONGEST_DELAY_MS = 5 * 60_000;
/** A delivery that only found no slot has not failed, and should go soon after one is free. */
const LONGEST_CROWDED_DELAY_MS = 15_000;

/**
 * How long an attempt waits for the previous notifier, which costs no billed action, before leaving the wait to
 * Temporal's retry.
 */
const TURN_PATIENCE_MS = 10_000;

/** Events in a page of history, for a connection that takes no more than 4 MB. */
const PAGE_SIZE = 16;

interface Progress extends NotifyResult {
  /** When the next event first failed to be delivered, and how often it has failed. */
  failing?: { since: number; times: number };
}

/** The share of a worker's activity slots for deliveries. The rest stay free for turns, however slow `onEvent` is. */
const SLOT_SHARE = 0.25;

/** Creates the activity that delivers events, for a worker with `slots` activity slots. */
export function notifier(
  onEvent: OnEvent | undefined,
  slots: number,
): (attempt: Attempt, input: NotifyInput) => Promise<NotifyResult> {
  let running = 0;
  return async (attempt, input) => {
    if (running >= slots * SLOT_SHARE) {
      throw new ActivityError(
        'not-delivered',
        'This worker is busy with other notifications.',
        delayAfter(attempt.context.info.attempt, LONGEST_CROWDED_DELAY_MS),
      );
    }
    running += 1;
    try {
      return await notify(onEvent, attempt, input);
    } finally {
      running -= 1;
    }
  };
}

/** Gives `onEvent` an execution's events so far. It fails only to be retried. */
async function notify(onEvent: OnEvent | undefined, attempt: Attempt, input: NotifyInput): Promise<NotifyResult> {
  const { context, saved, signal } = attempt;
  const { threadId, runId } = input;
  const progress: Progress = (saved.progress as Progress | undefined) ?? { after: input.after, agent: input.agent };
  saved.progress = progress;
  const session = { client: context.client, threadId, pageSize: PAGE_SIZE };
  try {
    if (input.follows) await awaitTurn(attempt, input.follows);
    for await (const event of executionEvents(session, progress.after ? parseCursor(progress.after) : startOf(runId), {
      signal,
    })) {
      // A hand-over can come after the notifier has started.
      if (event.type === 'agent.changed') progress.agent = event.definition.name;
      if (isNotified(event)) await deliver(onEvent, attempt, input, event as NotifiedEvent, progress);
      Object.assign(progress, { after: event.cursor, failing: undefined });
    }
  } catch (error) {
    if (!isMidcourseError(error, 'history-expired')) {
      throw new ActivityError(
        'not-delivered',
        messageOf(error),
        delayAfter(progress.failing?.times ?? context.info.attempt),
      );
    }
    context.log.warn('Events were not delivered to onEvent, since their history is gone', { threadId });
  }
  return { after: progress.after, agent: progress.agent };
}

function delayAfter(failures: number, longestMs = LONGEST_DELAY_MS): number {
  return withJitter(Math.min(longestMs, 500 * 2 ** failures));
}

async function awaitTurn({ context: { client }, signal }: Attempt, earlier: string): Promise<void> {
  const ended = (): Promise<unknown> => client.workflow.result(earlier);
  await client
    .withDeadline(Date.now() + TURN_PATIENCE_MS, () => client.withAbortSignal(signal, ended))
    .catch((error: Error) => {
      if (['WorkflowFailedError', 'WorkflowNotFoundError'].includes(error.name)) return;
      throw new Error('Earlier events of this thread are still to be delivered.');
    });
}

async function deliver(
  onEvent: OnEvent | undefined,
  attempt: Attempt,
  { threadId, context = {}, labels = {}, parentId }: NotifyInput,
  event: NotifiedEvent,
  progress: Progress,
): Promise<void> {
  const id = `msg_${digestOf(event.cursor)}`;
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), DELIVERY_TIMEOUT_MS);
  const signal = AbortSignal.any([attempt.signal, timeout.signal]);
  const hear = async (): Promise<true> => {
    if (!onEvent) throw new Error('This worker has no onEvent.');
    await onEvent(event, { id, threadId, agent: progress.agent, context, labels, parentId, signal });
    return true;
  };
  try {
    // After a freeze, a later attempt may have gone past this event.
    await attempt.confirm();
    signal.throwIfAborted();
    if (!(await unlessAborted(hear(), signal)))
      throw new Error(`onEvent took more than ${DELIVERY_TIMEOUT_MS / 1000} s.`);
  } catch (error) {
    if (attempt.signal.aborted) throw abandoned();
    const { since = Date.now(), times = 0 } = progress.failing ?? {};
    progress.failing = { since, times: times + 1 };
    if (Date.now() - Date.parse(event.time) < GIVE_UP_AFTER_MS || Date.now() - since < LONGEST_DELAY_MS) throw error;
    attempt.context.log.error('An event was given up, since onEvent has failed for a day', {
      threadId,
      id,
      type: event.type,
    });
  } finally {
    clearTimeout(timer);
  }
}
