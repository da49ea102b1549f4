import { randomUUID } from 'node:crypto';
import { name } from '../core/parse-input.js';
import type { ThreadEvent } from '../protocol/events.js';
import type { Json, JsonObject } from '../protocol/json.js';
import type { ModelInput } from '../protocol/model.js';
import type { TurnResult } from '../protocol/result.js';
import type {
  InterruptInput,
  MessageInput,
  PromptInput,
  Sender,
  SignalName,
  Signals,
  SteerInput,
} from '../protocol/signals.js';
import type { Entry, Position } from '../protocol/transcript.js';
import type { PendingSteer } from '../protocol/workflow.js';
import { currentExecution, descriptionOf, type ThreadDescription, wasTerminated } from './describe.js';
import { durableEvents, type EventOptions, withLiveEvents } from './events.js';
import type { ForkOptions } from './fork.js';
import { jobResult } from './job-result.js';
import { query, queryTranscript } from './query.js';
import { Receipt } from './receipt.js';
import type { ResumeOptions } from './resume.js';
import { type SentMessage, type SentSteer, type Turn, turnOf } from './sent.js';
import type { Abortable, Address, Session } from './session.js';
import { checked, sendSignal } from './signal.js';
import { statusOf, type ThreadStatus } from './status.js';
import { type SteerOutcome, type SteerRecord, steersOf } from './steers.js';
import { warningOfNoWorker } from './workers.js';

/** These apply only if the message starts the thread, or no agent has yet been found for it. */
export interface OpenOptions {
  /** May be left out where the workers have a single agent. */
  agent?: string;
  context?: JsonObject;
}

type Options<Input> = Omit<Input, 'text'>;

/** `oldest` reads what retention has left, where `start` would fail. */
interface Extent {
  from?: 'start' | 'oldest';
}

/** A handle that holds no state. Methods that send resolve once the signal is durable, even with no worker up. */
export class Thread<Output = Json> {
  readonly id: string;
  readonly #address: Address;

  constructor(session: Session, id: string) {
    this.id = checked('thread', () => name(id, 'its id'));
    this.#address = { ...session, threadId: this.id };
  }

  /** Starts a turn, or queues one. An unknown thread is started, and stays open. */
  async prompt(
    text: string,
    { agent, context, id = randomUUID(), ...rest }: Options<PromptInput> & OpenOptions = {},
  ): Promise<Turn<Output>> {
    const sentAfter = await sendSignal(
      this.#address,
      'prompt',
      { ...rest, text, id, agent },
      { agent, context, keepOpen: true },
    );
    return turnOf(this.#address, id, new Receipt(this.#address, 'prompt', id, sentAfter));
  }

  /** Gives the running turn a message at its next boundary. */
  async steer(text: string, { id = randomUUID(), ...rest }: Options<SteerInput> = {}): Promise<SentSteer> {
    const receipt = new Receipt(
      this.#address,
      'steer',
      id,
      await sendSignal(this.#address, 'steer', { ...rest, text, id }),
    );
    return {
      id,
      outcome: (options) => receipt.outcome(options),
      edit: (edited) => this.editSteer(id, edited, { from: rest.from }),
      withdraw: () => this.withdrawSteer(id, { from: rest.from }),
    };
  }

  /** Steers a running turn, and otherwise starts one. With an `id` it is safe to retry. */
  async send(
    text: string,
    { agent, context, id = randomUUID(), from }: Options<MessageInput> & OpenOptions = {},
  ): Promise<SentMessage<Output>> {
    const sentAfter = await sendSignal(
      this.#address,
      'send',
      { text, id, from, agent },
      { agent, context, keepOpen: true },
    );
    const receipt = new Receipt(this.#address, 'send', id, sentAfter);
    return { ...turnOf<Output>(this.#address, id, receipt), outcome: (options) => receipt.outcome(options) };
  }

  editSteer(id: string, text: string, options: Sender = {}): Promise<void> {
    return this.#signal('editSteer', { ...options, id, text });
  }

  withdrawSteer(id: string, options: Sender = {}): Promise<void> {
    return this.#signal('withdrawSteer', { ...options, id });
  }

  /** Ends the turn now, and keeps its work. With `text`, the next turn starts from that. */
  interrupt(options: InterruptInput = {}): Promise<void> {
    return this.#signal('interrupt', options);
  }

  /** Holds the thread before its next model request. */
  pause(options: Signals['pause'] = {}): Promise<void> {
    return this.#signal('pause', options);
  }

  unpause(options: Signals['unpause'] = {}): Promise<void> {
    return this.#signal('unpause', options);
  }

  approve(call: string, options: Omit<Signals['approve'], 'call' | 'sentAt'> = {}): Promise<void> {
    return this.#signal('approve', { ...options, call, sentAt: Date.now() });
  }

  deny(call: string, options: Omit<Signals['deny'], 'call'> = {}): Promise<void> {
    return this.#signal('deny', { ...options, call });
  }

  answer(call: string, text: string, options: Sender = {}): Promise<void> {
    return this.#signal('answer', { ...options, call, text });
  }

  /** Makes the thread a job, so prompts that are already queued still run. */
  close(options: Sender = {}): Promise<void> {
    return this.#signal('close', options);
  }

  /** Reopens a closed thread, without repeating a call. Needs a worker. */
  async resume(options: ResumeOptions = {}): Promise<void> {
    await (await import('./resume.js')).resume(this.#address, options);
  }

  /** Starts a new thread from one of this thread's boundaries. */
  async fork(options: ForkOptions = {}): Promise<Thread<Output>> {
    const forked = new Thread<Output>(this.#address, options.id ?? newThreadId('fork'));
    await (await import('./fork.js')).fork(this.#address, forked.#address, options);
    return forked;
  }

  /** Waits for the thread to close. Throws a `JobFailedError` if its last turn failed. */
  result({ signal }: Abortable = {}): Promise<TurnResult<Output>> {
    return warningOfNoWorker(this.#address, () => jobResult(this.#address, signal) as Promise<TurnResult<Output>>);
  }

  /** Needs a worker. */
  status(): Promise<ThreadStatus> {
    return statusOf(this.#address);
  }

  /** Oldest first. Needs a worker. */
  async pendingSteers(): Promise<PendingSteer[]> {
    const execution = await currentExecution(this.#address);
    if (!wasTerminated(execution)) return query(this.#address, execution, 'pendingSteers');
    return (await import('./closed-state.js')).steersAtTermination(this.#address, execution);
  }

  /** The entries that the model is given now. Needs a worker. */
  async workingTranscript(): Promise<Entry[]> {
    return queryTranscript(this.#address, await currentExecution(this.#address));
  }

  async describe(): Promise<ThreadDescription> {
    return descriptionOf(this.#address, await currentExecution(this.#address));
  }

  events(options: EventOptions = {}): AsyncGenerator<ThreadEvent> {
    if (options.follow === false) return durableEvents(this.#address, options);
    return withLiveEvents(
      this.#address,
      (signal) => durableEvents(this.#address, { ...options, signal }),
      options.signal,
    );
  }

  /** Every steer, with its sender, times and outcome. */
  steers({ from = 'start' }: Extent = {}): Promise<SteerRecord[]> {
    return steersOf(this.#address, from);
  }

  /** Like a sent steer's `outcome()`, for a steer or a `send` from any process. */
  steerOutcome(id: string, options: Abortable = {}): Promise<SteerOutcome> {
    return new Receipt(this.#address, 'send', id).outcome(options);
  }

  /** The turn that a message with this id starts or steers, for any process. */
  turn(id: string): Turn<Output> {
    return turnOf(this.#address, id, new Receipt(this.#address, 'send', id));
  }

  /** Everything said in the thread, whatever has been compacted since. */
  async transcript({ from = 'start' }: Extent = {}): Promise<Entry[]> {
    return (await import('./past.js')).wholeTranscript(this.#address, from);
  }

  /** What the model was given at a step, before its provider put that in the API's own form. */
  async modelInput(position: Position): Promise<ModelInput> {
    return (await import('./past.js')).modelInputAt(this.#address, position);
  }

  async #signal<Name extends SignalName>(signal: Name, argument: Signals[Name]): Promise<void> {
    await sendSignal(this.#address, signal, argument);
  }
}

export function newThreadId(prefix: string): string {
  return `${prefix.replace(/[^\w-]/g, '-').slice(0, 32)}-${randomUUID().slice(-12)}`;
}
