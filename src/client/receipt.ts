import { MidcourseError } from '../protocol/errors.js';
import type { DurableEvent, Fact } from '../protocol/events.js';
import type { TurnResult } from '../protocol/result.js';
import { type Cursor, parseCursor, startOf } from './cursor.js';
import { closedError } from './describe.js';
import { eventsAfter, executionEvents, findLastEvent, type ReadOptions } from './events.js';
import { factsOf } from './facts.js';
import { findSignal } from './find-signal.js';
import { oneEventOf } from './history.js';
import type { Abortable, Address } from './session.js';
import { isSteerEvent, outcomeOf, type SteerOutcome } from './steers.js';

type TurnEvent = Extract<DurableEvent, { type: 'turn.started' | 'steer.delivered' }>;

/** Finds out from history what became of one message. It needs no worker, and works after the thread has closed. */
export class Receipt {
  readonly #address: Address;
  readonly #kind: 'steer' | 'prompt' | 'send';
  readonly #id: string;
  /** A point from before the message, if this process sent it. */
  readonly #sentAfter: Cursor | undefined;

  constructor(address: Address, kind: 'steer' | 'prompt' | 'send', id: string, sentAfter?: Cursor) {
    this.#address = address;
    this.#kind = kind;
    this.#id = id;
    this.#sentAfter = sentAfter;
  }

  async outcome({ signal }: Abortable = {}): Promise<SteerOutcome> {
    let outcome: SteerOutcome | undefined;
    // What has happened already comes first: a steer that was kept, or returned, may have been delivered since.
    for (const follow of [false, true]) {
      for await (const event of this.#events({ follow, signal })) {
        if (this.#isAbout(event)) outcome = this.#outcomeOf(event, outcome);
        if (outcome && (follow || !['pending', 'undelivered'].includes(outcome.status))) return outcome;
      }
      if (outcome) return outcome;
    }
    return { status: 'pending', reason: 'the thread was terminated' };
  }

  /** The events of the turn that took the message, from that moment to the turn's end. */
  async *turnEvents(signal: AbortSignal): AsyncGenerator<DurableEvent> {
    let turn: number | undefined;
    for await (const event of this.#events({ signal })) {
      turn ??= this.#turnTaking(event)?.turn;
      if (turn !== undefined) yield event;
      if (event.type === 'turn.finished' && event.turn === turn) return;
    }
    throw this.#cutShort();
  }

  async turnResult({ signal }: Abortable = {}): Promise<TurnResult> {
    for await (const event of this.#events({ signal })) {
      const taken = this.#turnTaking(event);
      if (taken) return this.#resultOf(taken, signal);
    }
    throw this.#cutShort();
  }

  /** A turn ends with an execution, so waiting for those to close spares the server a poll at every step. */
  async #resultOf({ turn, runId: firstRunId }: TurnEvent, signal: AbortSignal | undefined): Promise<TurnResult> {
    const resultIn = (fact: Fact): TurnResult | undefined =>
      fact.type === 'turn.finished' && fact.turn === turn ? fact.result : undefined;
    for (let runId: string | null | undefined = firstRunId; runId; ) {
      const close = await oneEventOf(this.#address, runId, 'close', signal);
      let result = (await factsOf(this.#address, close)).map(resultIn).find(Boolean);
      if (result) return result;
      for await (const event of executionEvents(this.#address, startOf(runId), { signal })) result ??= resultIn(event);
      if (result) return result;
      runId = close.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
    }
    throw this.#cutShort();
  }

  /** The thread's events from before the message was first accepted, which for a repeated id may be long ago. */
  async *#events(options: ReadOptions): AsyncGenerator<DurableEvent> {
    const sentAfter = this.#sentAfter ?? (await findSignal(this.#address, this.#id, options.signal));
    if (sentAfter) {
      let isSeen = false;
      let isRepeat = false;
      for await (const event of eventsAfter(this.#address, sentAfter, options)) {
        isSeen ||= this.#isAbout(event);
        isRepeat = !isSeen && event.type === 'message.repeated' && event.id === this.#id;
        if (isRepeat) break;
        yield event;
      }
      if (!isRepeat) return;
    }
    const latest = await findLastEvent(this.#address, (event) => this.#isAbout(event) && event.type !== 'steer.edited');
    if (!latest)
      throw new MidcourseError(
        'steer-not-found',
        `The thread has received no message with the id ${JSON.stringify(this.#id)}.`,
      );
    yield latest;
    yield* eventsAfter(this.#address, parseCursor(latest.cursor), options);
  }

  #isAbout(event: DurableEvent): boolean {
    if (isSteerEvent(event)) return this.#kind !== 'prompt' && event.id === this.#id;
    const isPromptEvent = event.type === 'turn.started' || event.type.startsWith('prompt.');
    return this.#kind !== 'steer' && isPromptEvent && 'id' in event && event.id === this.#id;
  }

  #outcomeOf(event: DurableEvent, previous: SteerOutcome | undefined): SteerOutcome | undefined {
    if (event.type === 'turn.started') return { status: 'prompted', reason: `it started turn ${event.turn}` };
    if (event.type === 'prompt.rejected') return { status: 'rejected', reason: event.reason };
    if (event.type === 'prompt.undelivered') return { status: 'undelivered', reason: event.reason };
    return event.type === 'steer.edited' ? previous : outcomeOf(event);
  }

  #turnTaking(event: DurableEvent): TurnEvent | undefined {
    if (!this.#isAbout(event)) return undefined;
    if (event.type === 'turn.started' || event.type === 'steer.delivered') return event;
    if (event.type !== 'prompt.rejected' && event.type !== 'steer.rejected' && event.type !== 'steer.withdrawn')
      return undefined;
    throw new MidcourseError('prompt-rejected', `No turn will take this message: ${event.reason}.`);
  }

  #cutShort(): MidcourseError {
    return closedError(this.#address, 'closed before a turn for this message had ended');
  }
}
