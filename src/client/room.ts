import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { optionalTsToMs } from '@temporalio/common';
import { eventsBackwards } from '../connection/workflow-tasks.js';
import { MidcourseError } from '../protocol/errors.js';
import { isControl, type SignalName } from '../protocol/operations.js';
import { jsonBytes } from '../protocol/text.js';
import { rpc } from './rpc.js';
import type { ExecutionInfo, ThreadSession } from './session.js';

// Keeps senders from filling a thread's history. A thread cannot refuse a signal, and cannot roll over while a call
// runs or no worker is up. Temporal terminates it at 50 MB, 51,200 events, or 4 MB written by one workflow task. After
// 10,000 signals Temporal would refuse even an interrupt.

const KB = 1024;
const MB = 1024 * KB;

/**
 * The limits for each kind of signal. `backlog` is what no workflow task has handled yet; the next task records about
 * as much again.
 */
export const ROOM = {
  message: { bytes: 32 * MB, events: 32_000, signals: 9000, backlog: 1.5 * MB },
  control: { bytes: 36 * MB, events: 36_000, signals: 9500, backlog: 2 * MB },
  interrupt: { bytes: 40 * MB, events: 40_000, signals: 10_000, backlog: 2.5 * MB },
};

type Room = (typeof ROOM)['message'];

/** The most that one client may have in flight to one thread, since other clients' checks cannot see it yet. */
const UNDER_WAY = { bytes: 256 * KB, signals: 64 };
/** The size of a signal's history event, apart from its argument. */
const SIGNAL_EVENT_BYTES = 128;

/** How long to wait for a backlog to clear, since the worker may only be busy. */
const CATCH_UP = { ms: 3000, lookEveryMs: 100 };

const REMEMBERED = 1000;

/** The limits for a signal. Controls get more room than messages, because they can unblock a thread. */
function roomFor(signal: SignalName, argument: object): Room {
  if (signal === 'interrupt') return 'text' in argument ? ROOM.control : ROOM.interrupt;
  return isControl(signal) && signal !== 'editSteer' ? ROOM.control : ROOM.message;
}

export function fullError({ threadId }: ThreadSession, why: string): MidcourseError {
  return new MidcourseError('thread-full', `The thread ${JSON.stringify(threadId)} can take no more for now: ${why}.`);
}

const HISTORY_FULL =
  'its history is near the limits of Temporal. Send this again once a worker has finished the calls that are running, or interrupt them';

interface Lane {
  bytes: number;
  waiting: { bytes: number; enter(): void }[];
}

/** How many signals are among the first `events` events of an execution's history. */
interface Count {
  events: number;
  signals: number;
}

/** The backlog of one pending workflow task. */
interface Backlog {
  /** What this client has sent since the task started, which the server keeps out of history until it ends. */
  buffered: number;
  taken?: Promise<number>;
}

/** Admits one client's signals. An ordinary signal needs no extra request here, and does not wait. */
class Admission {
  readonly #lanes = new Map<string, Lane>();
  readonly #counts = new Map<string, Promise<Count>>();
  readonly #backlogs = new Map<string, Backlog>();

  /** Calls `send` with the execution that `look` gives, once that has room. Throws `thread-full` if it has none. */
  async admit<T>(
    session: ThreadSession,
    signal: SignalName,
    argument: object,
    look: () => Promise<ExecutionInfo | undefined>,
    send: (execution: ExecutionInfo | undefined) => Promise<T>,
  ): Promise<T> {
    const [room, bytes] = [roomFor(signal, argument), jsonBytes(argument) + SIGNAL_EVENT_BYTES];
    const sendOnceThereIsRoom = async (): Promise<T> => {
      for (const start = Date.now(); ; await sleep(CATCH_UP.lookEveryMs)) {
        const execution = await look();
        if (!execution) return send(execution);
        if (await this.#isFull(session, execution, room, bytes)) throw fullError(session, HISTORY_FULL);
        if (await this.#joinsBacklog(session, execution, room, bytes)) return send(execution);
        const scheduled = optionalTsToMs(execution.raw.pendingWorkflowTask?.originalScheduledTime) ?? start;
        if (Date.now() - Math.min(start, scheduled) > CATCH_UP.ms)
          throw fullError(session, 'no worker has taken what was sent before. Send this again once one has');
      }
    };
    // A lane for each kind, so that an interrupt does not wait behind a flood of messages.
    const weight = Math.max(bytes, UNDER_WAY.bytes / UNDER_WAY.signals);
    return this.#inLane(`${room.bytes} ${session.threadId}`, weight, sendOnceThereIsRoom);
  }

  /** Runs `work` once its lane has room, in order of arrival. */
  async #inLane<T>(key: string, bytes: number, work: () => Promise<T>): Promise<T> {
    const lane = this.#lanes.get(key) ?? { bytes: 0, waiting: [] };
    this.#lanes.set(key, lane);
    const advance = (): void => {
      for (let [next] = lane.waiting; next; [next] = lane.waiting) {
        if (lane.bytes > 0 && lane.bytes + next.bytes > UNDER_WAY.bytes) return;
        lane.bytes += next.bytes;
        lane.waiting.shift()?.enter();
      }
      if (lane.bytes === 0) this.#lanes.delete(key);
    };
    await new Promise<void>((enter) => {
      lane.waiting.push({ bytes, enter });
      advance();
    });
    try {
      return await work();
    } finally {
      lane.bytes -= bytes;
      advance();
    }
  }

  async #isFull(session: ThreadSession, execution: ExecutionInfo, room: Room, bytes: number): Promise<boolean> {
    const { historyLength, historySize = 0, runId } = execution;
    if (historySize + bytes > room.bytes || historyLength >= room.events) return true;
    // The server does not report the number of signals, so they are counted. An interrupt skips that: the server
    // refuses it at its own limit.
    if (historyLength < room.signals || room === ROOM.interrupt) return false;
    const earlier = this.#counts.get(runId)?.catch(() => undefined);
    const update = async (): Promise<Count> => {
      const known = (await earlier) ?? { events: 0, signals: 0 };
      const mayBeFull = known.signals + historyLength - known.events >= room.signals;
      return mayBeFull && known.signals < room.signals && known.events < historyLength
        ? countSignals(session, execution, known)
        : known;
    };
    return (await remember(this.#counts, runId, update())).signals >= room.signals;
  }

  /** Adds the signal to the backlog. False if the backlog has no room for it. */
  async #joinsBacklog(session: ThreadSession, execution: ExecutionInfo, room: Room, bytes: number): Promise<boolean> {
    const { historySize = 0, runId, raw } = execution;
    const task = raw.pendingWorkflowTask;
    if (!task) return true;
    const key = `${runId} ${JSON.stringify([task.originalScheduledTime, task.startedTime])}`;
    const backlog = this.#backlogs.get(key) ?? remember(this.#backlogs, key, { buffered: 0 });
    const fits = (taken: number): boolean => historySize - taken + backlog.buffered + bytes <= room.backlog;
    if (!fits(0)) {
      backlog.taken ??= bytesTaken(session, execution);
      const taken = await backlog.taken.catch((error: unknown) => {
        backlog.taken = undefined;
        throw error;
      });
      if (!fits(taken)) return false;
    }
    if (task.startedTime) backlog.buffered += bytes;
    return true;
  }
}

const admissions = new WeakMap<Client, Admission>();

export const admit: Admission['admit'] = (session, ...rest) => {
  const admission = admissions.get(session.client) ?? new Admission();
  admissions.set(session.client, admission);
  return admission.admit(session, ...rest);
};

function remember<T>(known: Map<string, T>, key: string, value: T): T {
  known.delete(key);
  known.set(key, value);
  if (known.size > REMEMBERED) known.delete(known.keys().next().value as string);
  return value;
}

function backwards(session: ThreadSession, { workflowId, runId }: ExecutionInfo): ReturnType<typeof eventsBackwards> {
  return eventsBackwards(session.client, { workflowId, runId }, (call) => rpc(session, call));
}

async function countSignals(session: ThreadSession, execution: ExecutionInfo, known: Count): Promise<Count> {
  const count = { ...known };
  for await (const event of backwards(session, execution)) {
    if (Number(event.eventId) <= known.events) break;
    count.events = Math.max(count.events, Number(event.eventId));
    if (event.workflowExecutionSignaledEventAttributes) count.signals++;
  }
  return count;
}

/** The size of the history without the signals that came after the last workflow task that succeeded. */
async function bytesTaken(session: ThreadSession, execution: ExecutionInfo): Promise<number> {
  let bytes = execution.historySize ?? 0;
  for await (const event of backwards(session, execution)) {
    if (event.workflowTaskCompletedEventAttributes) break;
    const signal = event.workflowExecutionSignaledEventAttributes;
    if (!signal || Number(event.eventId) > execution.historyLength) continue;
    bytes -= SIGNAL_EVENT_BYTES + (signal.input?.payloads?.[0]?.data?.length ?? 0);
  }
  return bytes;
}
