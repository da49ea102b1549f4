import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMidcourseError, MidcourseError } from '../protocol/errors.js';
import type { DurableEvent } from '../protocol/events.js';
import { NAME, refuse, refuseUnknown } from '../protocol/fields.js';
import { type ControlName, isSignalName, operationOf, type Signals } from '../protocol/operations.js';
import type { Cursor } from './history/cursor.js';
import { eventsToCome, firstOf } from './history/events.js';
import { findEarlier, findSignal } from './history/find-id.js';
import { Lineage } from './history/lineage.js';
import { checked, sendSignal } from './send.js';
import { type Abortable, signalIn, type ThreadSession } from './session.js';

export interface SentControl {
  id: string;
  /** Waits until a worker has handled the control. */
  outcome(options?: Abortable): Promise<ControlOutcome>;
}

/** `event` is the one that echoes the control's id. `unknown`: a worker of release 0.1.0 took it, and echoed nothing. */
export type ControlOutcome = (
  | { status: 'applied'; event: DurableEvent }
  | { status: 'ignored' | 'unknown'; reason: string }
) & {
  /** The id had been sent before, and this is the outcome of that first sending. */
  repeated?: true;
};

/** A control that this process sent. `after` is a point in history from before it was sent. */
interface Sending {
  name: ControlName;
  /** The call or the steer that the control is for. */
  subject: unknown;
  after?: Cursor;
}

const UNKNOWN: ControlOutcome = { status: 'unknown', reason: 'a worker of an earlier release has taken it' };

/**
 * How long a reader waits for the event that echoes a control's id, before checking whether the control was handled
 * without one.
 */
const LOOK_AFTER_MS = { first: 1000, longest: 20_000 };

/** `operands` are the fields that a control's own method takes as arguments. */
export async function sendControl(
  session: ThreadSession,
  name: ControlName,
  options: object = {},
  operands: object = {},
): Promise<SentControl> {
  const row = isSignalName(name) ? operationOf(name) : undefined;
  const { idField } = row?.control ?? refuse(`There is no control ${JSON.stringify(name)}.`);
  const offered = Object.keys(row?.fields ?? {}).filter((field) => field !== 'sentAt' && !(field in operands));
  checked(name, () => refuseUnknown(options, offered));
  const given: Record<string, unknown> = { ...options, ...operands };
  const id = checked(name, () => NAME.parse(given[idField] ?? randomUUID(), idField));
  const sending: Sending = { name, subject: given.call ?? (idField === 'id' ? undefined : given.id) };
  const argument = { ...given, [idField]: id, ...(row?.fields.sentAt && { sentAt: Date.now() }) };
  try {
    sending.after = await sendSignal(session, name, argument as Signals[ControlName]);
    return { id, outcome: (waiting) => controlOutcome(session, id, sending, waiting) };
  } catch (error) {
    // A retry succeeds even if the thread has closed since, as it may have because of this very control.
    const mayBeRetry = given[idField] && isMidcourseError(error, 'thread-closed');
    const first = mayBeRetry ? await controlOutcome(session, id, sending).catch(() => undefined) : undefined;
    if (!first) throw error;
    return { id, outcome: async () => first };
  }
}

/**
 * Finds a control's outcome in history. A repeated id has the outcome of its first sending. `sending` is absent if
 * another process sent the control.
 */
export async function controlOutcome(
  session: ThreadSession,
  id: string,
  sending?: Sending,
  options?: Abortable,
): Promise<ControlOutcome> {
  const signal = signalIn(options);
  const isFirstEcho = (event: DurableEvent): boolean =>
    event.controlId === id && !(event.type === 'signal.ignored' && event.repeated);
  const lineage = await Lineage.of(session, { follow: true, signal });
  const after = sending ? sending.after : await findSignal(lineage, 'control', id);
  if (after) {
    const echo = await echoAfter(lineage, id, after, signal);
    if (!('cursor' in echo)) return echo;
    if (isFirstEcho(echo)) return outcomeIn(echo);
  }
  const first = await findEarlier(lineage, { kinds: ['control'], id }, isFirstEcho);
  if (first && sending) return isOf(first, sending) ? { ...outcomeIn(first), repeated: true } : usedBefore(first);
  if (first) return outcomeIn(first);
  if (after) return { ...UNKNOWN, repeated: true };
  throw new MidcourseError('control-not-found', `The thread has applied no control with the id ${JSON.stringify(id)}.`);
}

/** The next event with this id, or else the outcome of a control that will never have one. */
async function echoAfter(
  lineage: Lineage,
  id: string,
  after: Cursor,
  callerSignal: AbortSignal | undefined,
): Promise<DurableEvent | ControlOutcome> {
  const isEcho = (event: DurableEvent): boolean => event.controlId === id;
  const look = async (known: Lineage): Promise<DurableEvent | ControlOutcome | undefined> => {
    // Check this before searching: an echo is recorded in the same workflow task that handles its signal.
    const isTaken = await wasTaken(known, id);
    return (await firstOf(known.eventsAfter(after), isEcho)) ?? (isTaken ? UNKNOWN : undefined);
  };
  const found = await look(lineage);
  if (found) return found;

  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, ...(callerSignal ? [callerSignal] : [])]);
  const lookAgain = async (): ReturnType<typeof look> => look(await Lineage.of(lineage.session, { signal }));
  const following = async (): Promise<DurableEvent | ControlOutcome> =>
    (await firstOf(eventsToCome(lineage, signal), isEcho)) ??
    (await lookAgain()) ?? { status: 'ignored', reason: 'the thread closed' };
  const looking = async (): Promise<DurableEvent | ControlOutcome> => {
    for (let wait = LOOK_AFTER_MS.first; ; wait = Math.min(LOOK_AFTER_MS.longest, wait * 2)) {
      await sleep(wait, undefined, { signal: over.signal });
      const seen = await lookAgain();
      if (seen) return seen;
    }
  };
  return Promise.race([following(), looking()]).finally(() => over.abort());
}

/**
 * Whether a workflow task has handled the control. If the newest execution lacks the signal, an earlier execution
 * handled it.
 */
async function wasTaken(lineage: Lineage, id: string): Promise<boolean> {
  const signal = await findSignal(lineage, 'control', id);
  if (!signal) return true;
  return (await lineage.newest.history()).some(
    (event) => Number(event.workflowTaskCompletedEventAttributes?.startedEventId) > signal.eventId,
  );
}

function outcomeIn(event: DurableEvent): ControlOutcome {
  return event.type === 'signal.ignored' || event.type === 'prompt.rejected'
    ? { status: 'ignored', reason: event.reason }
    : { status: 'applied', event };
}

function isOf(event: DurableEvent, { name, subject }: Sending): boolean {
  const about = 'call' in event ? event.call : 'id' in event ? event.id : undefined;
  return event.signal === name && (subject === undefined || about === undefined || about === String(subject));
}

function usedBefore({ signal }: DurableEvent): ControlOutcome {
  return { status: 'ignored', reason: `its id was used before, for another control (${signal})` };
}
