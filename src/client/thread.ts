import { randomUUID } from 'node:crypto';
import type { ThreadEvent } from '../protocol/events.js';
import { choiceField, FLAG, refuseUnknown } from '../protocol/fields.js';
import type { Attachment } from '../protocol/files.js';
import { parseThreadId } from '../protocol/ids.js';
import type { Json, JsonObject } from '../protocol/json.js';
import type { Labels } from '../protocol/labels.js';
import type { Image, ModelInput } from '../protocol/model.js';
import type {
  ControlName,
  InterruptInput,
  PromptInput,
  SendInput,
  Signals,
  SteerInput,
} from '../protocol/operations.js';
import { operationOf } from '../protocol/operations.js';
import { ABORTABLE, AMOUNT, checkOptions, FUNCTION, RECORD, rule, TEXT } from '../protocol/options.js';
import type { RerunReport } from '../protocol/rerun.js';
import type { TurnResult } from '../protocol/result.js';
import type { Entry, Position } from '../protocol/transcript.js';
import type { PendingSteer } from '../protocol/workflow.js';
import { type ControlOutcome, controlOutcome, type SentControl, sendControl } from './controls.js';
import { durableEvents, type EventOptions, withLiveEvents } from './history/events.js';
import { type SteerOutcome, type SteerRecord, steersOf } from './history/steers.js';
import type { EntryPage, TranscriptOptions } from './history/transcript.js';
import { query, queryStatus, type ThreadStatus } from './queries.js';
import { Receipt, type SentMessage, type SentSteer, type Turn, turnOf } from './receipts.js';
import type { ForkOptions, ResumeOptions } from './reopen.js';
import type { RerunOptions } from './rerun/rerun.js';
import { jobResult } from './results.js';
import { checked, sendSignal } from './send.js';
import {
  type Abortable,
  currentExecution,
  descriptionOf,
  type Session,
  signalIn,
  type ThreadDescription,
  type ThreadSession,
  wasTerminated,
} from './session.js';
import { taskFailureOf } from './standstill.js';
import { warningOfNoWorker } from './workers.js';

/** These apply only if the message starts the thread, or no agent has yet been found for it. */
export interface OpenOptions {
  /** May be left out where the workers have a single agent. */
  agent?: string;
  context?: JsonObject;
  labels?: Labels;
}

type Options<Input> = Omit<Input, 'text'>;

/** A control's fields, less those that its method takes as arguments. */
export type ControlInput<Name extends ControlName, Arguments extends string = never> = Omit<
  Signals[Name],
  Arguments | 'sentAt'
>;

/** `oldest` reads what retention has left, where `start` would fail. */
interface Extent {
  from?: 'start' | 'oldest';
}

const BEGINNING = rule('start, oldest, recent, now or a whole number', (value) =>
  typeof value === 'number'
    ? value >= 0 && Math.floor(value) === value
    : ['start', 'oldest', 'recent', 'now'].includes(value as string),
);

/**
 * A handle to a thread, with no state of its own. Methods that send resolve once the signal is durable, even with no
 * worker up.
 */
export class Thread<Output = Json> {
  readonly id: string;
  readonly #session: ThreadSession;

  constructor(session: Session, id: string) {
    this.id = checked('thread', () => parseThreadId(id));
    this.#session = { ...session, threadId: this.id };
  }

  /** Starts a turn, or queues one. An unknown thread is started, and stays open. */
  async prompt(text: string, options: Options<PromptInput> & OpenOptions = {}): Promise<Turn<Output>> {
    checkMessageOptions('prompt', options);
    const { agent, context, labels, id = randomUUID(), ...rest } = options;
    const sentAfter = await sendSignal(
      this.#session,
      'prompt',
      { ...rest, text, id, agent },
      { agent, context, labels, keepOpen: true },
    );
    return turnOf(this.#session, id, new Receipt(this.#session, 'prompt', id, sentAfter));
  }

  /** Gives the running turn a message at its next boundary. */
  async steer(text: string, options: Options<SteerInput> = {}): Promise<SentSteer> {
    checkMessageOptions('steer', options);
    const { id = randomUUID(), ...rest } = options;
    const receipt = new Receipt(
      this.#session,
      'steer',
      id,
      await sendSignal(this.#session, 'steer', { ...rest, text, id }),
    );
    return {
      id,
      outcome: (options) => receipt.outcome(options),
      edit: (edited) => this.editSteer(id, edited, { from: rest.from }),
      withdraw: () => this.withdrawSteer(id, { from: rest.from }),
    };
  }

  /** Steers a running turn, and otherwise starts one. With an `id` it is safe to retry. */
  async send(text: string, options: Options<SendInput> & OpenOptions = {}): Promise<SentMessage<Output>> {
    checkMessageOptions('send', options);
    const { agent, context, labels, id = randomUUID(), ...rest } = options;
    const sentAfter = await sendSignal(
      this.#session,
      'send',
      { ...rest, text, id, agent },
      { agent, context, labels, keepOpen: true },
    );
    const receipt = new Receipt(this.#session, 'send', id, sentAfter);
    return { ...turnOf<Output>(this.#session, id, receipt), outcome: (options) => receipt.outcome(options) };
  }

  /** Any control, by its signal's name. Each has a method of its own too. */
  control<Name extends ControlName>(name: Name, input: ControlInput<Name>): Promise<SentControl> {
    return sendControl(this.#session, name, input);
  }

  editSteer(id: string, text: string, options: ControlInput<'editSteer', 'id' | 'text'> = {}): Promise<SentControl> {
    return sendControl(this.#session, 'editSteer', options, { id, text });
  }

  withdrawSteer(id: string, options: ControlInput<'withdrawSteer', 'id'> = {}): Promise<SentControl> {
    return sendControl(this.#session, 'withdrawSteer', options, { id });
  }

  /**
   * Ends the turn now, and keeps its work. A reply that is still streaming is dropped. Each call gets its own result if
   * it has finished, `skipped` if it never started, and otherwise `unknown`.
   *
   * With `text`, the next turn starts from that, ahead of queued prompts, and a pause is lifted. With `close`, the
   * thread closes, and its queued prompts run after a `resume`. If you may retry, give `id` or `turn`, or the retry can
   * hit the next turn.
   */
  interrupt(options: InterruptInput = {}): Promise<SentControl> {
    return this.control('interrupt', options);
  }

  /**
   * Holds the thread before its next model request, once the current batch has finished. The pause outlasts the turn.
   */
  pause(options: ControlInput<'pause'> = {}): Promise<SentControl> {
    return this.control('pause', options);
  }

  unpause(options: ControlInput<'unpause'> = {}): Promise<SentControl> {
    return this.control('unpause', options);
  }

  /**
   * Lets a waiting call run. An `input` replaces the model's and is validated the same way, except that a built-in
   * tool's input cannot be replaced.
   */
  approve(call: string, options: ControlInput<'approve', 'call'> = {}): Promise<SentControl> {
    return sendControl(this.#session, 'approve', options, { call });
  }

  deny(call: string, options: ControlInput<'deny', 'call'> = {}): Promise<SentControl> {
    return sendControl(this.#session, 'deny', options, { call });
  }

  answer(call: string, text: string, options: ControlInput<'answer', 'call' | 'text'> = {}): Promise<SentControl> {
    return sendControl(this.#session, 'answer', options, { call, text });
  }

  /** Gives a deferred call its result. It may come before the tool has returned, and only the first counts. */
  complete(call: string, result: ControlInput<'complete', 'call'>): Promise<SentControl> {
    return sendControl(this.#session, 'complete', result, { call });
  }

  /**
   * Stops one call that is running, deferred or in the background. The turn goes on. To stop a call that awaits
   * approval, deny it.
   */
  cancelCall(call: string, options: ControlInput<'cancelCall', 'call'> = {}): Promise<SentControl> {
    return sendControl(this.#session, 'cancelCall', options, { call });
  }

  /**
   * Gives the thread to another agent on the same task queue, from its next turn on. If there is no such agent, that
   * turn fails, and the thread can be handed over again.
   */
  handOver(agent: string, options: ControlInput<'handOver', 'agent'> = {}): Promise<SentControl> {
    return sendControl(this.#session, 'handOver', options, { agent });
  }

  /**
   * Erases every execution, child agent and stored file of the thread, and drops its undelivered notifications. It
   * needs the store, but no worker. If it is cut short, call it again. A tool that ignores its `signal` can still store
   * a result afterwards, which the next `delete()` or prune removes.
   */
  async delete(options: Abortable = {}): Promise<void> {
    checkOptions(options, ABORTABLE);
    await (await import('./delete.js')).deleteThread(this.#session, options.signal);
  }

  /** Closes the thread once its turn and its queued prompts are done. */
  close(options: ControlInput<'close'> = {}): Promise<SentControl> {
    return this.control('close', options);
  }

  /**
   * Reopens a closed thread with the agent's current definition and a fresh budget, without repeating a call. One that
   * has nothing left to do reopens idle. Needs a worker.
   */
  async resume(options: ResumeOptions = {}): Promise<void> {
    checked('options', () => RECORD.parse(options, 'they'));
    await (await import('./reopen.js')).resume(this.#session, options);
  }

  /** Starts a new thread from one of this thread's boundaries. */
  async fork(options: ForkOptions = {}): Promise<Thread<Output>> {
    checked('options', () => RECORD.parse(options, 'they'));
    const forked = new Thread<Output>(this.#session, options.id ?? newThreadId('fork'));
    await (await import('./reopen.js')).fork(this.#session, forked.#session, options);
    return forked;
  }

  /**
   * Plays the thread's prompts, steers and recorded results to an agent, and compares. It runs no tool. Needs a worker.
   *
   * Child agents, questions, approvals and sleeps get their recorded results too. Budgets, compaction and fallbacks are
   * real, and an outage is waited out for two minutes at most. The recorded thread is only read.
   */
  async rerun(options: RerunOptions = {}): Promise<RerunReport> {
    return (await import('./rerun/rerun.js')).rerunThread(this.#session, options);
  }

  /** Waits for the thread to close. Throws a `JobFailedError` if its last turn failed. */
  async result(options: Abortable = {}): Promise<TurnResult<Output>> {
    const signal = signalIn(options);
    return warningOfNoWorker(this.#session, () => jobResult(this.#session, signal) as Promise<TurnResult<Output>>);
  }

  /** The thread's phase, open calls and usage. Needs a worker. */
  status(): Promise<ThreadStatus> {
    return queryStatus(this.#session);
  }

  /** The steers that wait for a boundary, oldest first. Needs a worker. */
  async pendingSteers(): Promise<PendingSteer[]> {
    const execution = await currentExecution(this.#session);
    if (!wasTerminated(execution)) return query(this.#session, execution, 'pendingSteers');
    return (await import('./terminated.js')).steersAtTermination(this.#session, execution);
  }

  /** The entries that the model is given now. Needs a worker. */
  async workingTranscript(): Promise<Entry[]> {
    return (await import('./history/working.js')).workingTranscript(this.#session);
  }

  async describe(): Promise<ThreadDescription> {
    const execution = await currentExecution(this.#session);
    return { ...descriptionOf(this.#session, execution), stuck: await taskFailureOf(this.#session, execution) };
  }

  /**
   * Follows the thread until it closes. A reader that joins in mid-reply gets the text so far, and then the rest. Live
   * events come only for steps whose start the reader has seen, so `from: 'now'` skips the reply under way.
   */
  events(options: EventOptions = {}): AsyncGenerator<ThreadEvent> {
    checkOptions(options, { after: TEXT, from: BEGINNING, follow: FLAG, onStart: FUNCTION, ...ABORTABLE });
    if (options.follow === false) return durableEvents(this.#session, options);
    return withLiveEvents(
      this.#session,
      (signal) => durableEvents(this.#session, { ...options, signal }),
      options.signal,
    );
  }

  /** Every steer, with its sender, times and outcome. */
  async steers(options: Extent = {}): Promise<SteerRecord[]> {
    checkOptions(options, { from: choiceField('start', 'oldest') });
    return steersOf(this.#session, options.from ?? 'start');
  }

  /** Like a sent steer's `outcome()`, for a steer or a `send` from any process. */
  steerOutcome(id: string, options: Abortable = {}): Promise<SteerOutcome> {
    return new Receipt(this.#session, 'send', id).outcome(options);
  }

  /** Like a sent control's `outcome()`, for a control from any process. */
  controlOutcome(id: string, options: Abortable = {}): Promise<ControlOutcome> {
    return controlOutcome(this.#session, id, undefined, options);
  }

  /** The turn that a message with this id starts or steers, for any process. */
  turn(id: string): Turn<Output> {
    return turnOf(this.#session, id, new Receipt(this.#session, 'send', id));
  }

  /** Everything said in the thread, whatever has been compacted since, or the `last` entries of that. */
  async transcript(options: TranscriptOptions = {}): Promise<Entry[]> {
    return (await this.transcriptPage(options)).entries;
  }

  /** Like `transcript`, with the cursor that gives the page before. A cursor stays valid as the thread grows. */
  async transcriptPage(options: TranscriptOptions = {}): Promise<EntryPage> {
    return (await import('./history/transcript.js')).transcriptPage(this.#session, options);
  }

  /** The data of a file that an entry or an event holds. A reference needs the store. */
  async file(file: string | Attachment): Promise<Image> {
    return (await import('./history/files.js')).readFile(this.#session, file);
  }

  /**
   * What the model was given at a step, before its provider put that in the API's own form. It throws if middleware
   * changed the request and the change is not on record, as for a request that got no reply.
   */
  async modelInput(position: Position): Promise<ModelInput<Attachment>> {
    // A caller may pass a whole event, so other fields are allowed.
    for (const name of ['turn', 'step'] as const) checked('position', () => AMOUNT.parse(position?.[name], name));
    return (await import('./history/past.js')).modelInputAt(this.#session, position);
  }
}

/** Refuses unknown options. The options' types are checked later, with the whole message. */
function checkMessageOptions(signal: 'prompt' | 'steer' | 'send', options: object): void {
  const { fields, startsThread } = operationOf(signal);
  const names = Object.keys(fields).filter((name) => name !== 'text');
  checked(signal, () => refuseUnknown(options, startsThread ? [...names, 'context', 'labels'] : names));
}

export function newThreadId(prefix: string): string {
  return `${prefix.replace(/[^\w-]/g, '-').slice(0, 32)}-${randomUUID().slice(-12)}`;
}
