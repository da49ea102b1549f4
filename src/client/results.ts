import { setTimeout as sleep } from 'node:timers/promises';
import { MidcourseError } from '../protocol/errors.js';
import type { Fact } from '../protocol/events.js';
import { LIMITS } from '../protocol/limits.js';
import { ACTIVITIES } from '../protocol/names.js';
import type { TurnResult } from '../protocol/result.js';
import { startOf } from './history/cursor.js';
import { executionEvents } from './history/events.js';
import { factsOf } from './history/facts.js';
import { Lineage } from './history/lineage.js';
import { closeEventOf, decode } from './history/pages.js';
import { despiteThrottling } from './rpc.js';
import { closedError, currentExecution, type ThreadSession } from './session.js';

export class JobFailedError extends MidcourseError {
  /** Holds the usage, and the steers that were not delivered. */
  readonly result: TurnResult;

  constructor(threadId: string, result: TurnResult) {
    super('job-failed', `The job ${JSON.stringify(threadId)} failed: ${result.reason}`);
    this.result = result;
  }
}

/** Waits for the thread to close. */
export async function jobResult(session: ThreadSession, signal: AbortSignal | undefined): Promise<TurnResult> {
  let { runId } = await currentExecution(session, signal);
  for (;;) {
    const close = await closeEventOf(session, runId, signal);
    const completed = close.workflowExecutionCompletedEventAttributes;
    const failed = close.workflowExecutionFailedEventAttributes;
    const ended = completed ?? failed ?? close.workflowExecutionTimedOutEventAttributes;
    // A retry policy or a cron schedule, set by whoever started the workflow, also brings another execution.
    const next = (close.workflowExecutionContinuedAsNewEventAttributes ?? ended)?.newExecutionRunId;
    if (next) {
      runId = next;
      continue;
    }
    if (completed) return decode(session, completed.result?.payloads);
    const details = failed?.failure?.applicationFailureInfo?.details?.payloads;
    if (details) throw new JobFailedError(session.threadId, await decode(session, details));
    // Temporal gives a cancelled workflow no result, but its turn ended as after any interrupt.
    const last =
      close.workflowExecutionCanceledEventAttributes &&
      (await (await Lineage.of(session)).findLast(({ type }) => type === 'turn.finished'));
    if (last && last.type === 'turn.finished') return last.result;
    throw closedError(session, 'was stopped before it had a result. Resume it to go on');
  }
}

/**
 * How long a reader waits for an execution to close, before checking whether the turn has ended while it stays open.
 */
const LOOK_AFTER_MS = { first: 1000, longest: 20_000 };

/**
 * Waits for a turn's result. A turn nearly always ends with its execution, so waiting for the close saves a poll at
 * every step. Undefined if the thread closed first.
 */
export async function resultOfTurn(
  session: ThreadSession,
  { turn, runId: firstRunId }: { turn: number; runId: string },
  callerSignal: AbortSignal | undefined,
): Promise<TurnResult | undefined> {
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, ...(callerSignal ? [callerSignal] : [])]);
  const resultIn = (fact: Fact | undefined): TurnResult | undefined =>
    fact?.type === 'turn.finished' && fact.turn === turn ? fact.result : undefined;
  const search = async (runId: string): Promise<TurnResult | undefined> => {
    for await (const event of executionEvents(session, startOf(runId), { signal }))
      if (resultIn(event)) return resultIn(event);
    return undefined;
  };

  const atClose = async (): Promise<TurnResult | undefined> => {
    for (let runId: string | null | undefined = firstRunId; runId; ) {
      const close = await closeEventOf(session, runId, signal);
      const result = (await factsOf(session, close)).map(resultIn).find(Boolean) ?? (await search(runId));
      if (result) return result;
      runId = close.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
    }
    return undefined;
  };

  // An execution whose state is too large to hand on stays open while it waits for a summary, or if that fails.
  const beforeClose = async (): Promise<TurnResult> => {
    for (let wait = LOOK_AFTER_MS.first, searched = 0; ; wait = Math.min(LOOK_AFTER_MS.longest, wait * 2)) {
      await sleep(wait, undefined, { signal: over.signal });
      const execution = await despiteThrottling(session, () => currentExecution(session, signal), signal, Infinity);
      const { runId, historyLength, historySize = 0, raw } = execution;
      const bytes = historySize + Number(raw.workflowExecutionInfo?.externalPayloadSizeBytes ?? 0);
      const isAtWork = raw.pendingActivities?.some(({ activityType }) => activityType?.name !== ACTIVITIES.compact);
      if (isAtWork || bytes < LIMITS.promptBytes || historyLength === searched) continue;
      searched = historyLength;
      const result = await search(runId);
      if (result) return result;
    }
  };

  return Promise.race([atClose(), beforeClose()]).finally(() => over.abort());
}
