import { MidcourseError } from '../protocol/errors.js';
import type { DurableEvent, ThreadEvent } from '../protocol/events.js';
import type { Json } from '../protocol/json.js';
import type { TurnResult } from '../protocol/result.js';
import type { SentControl } from './controls.js';
import { type Cursor, parseCursor } from './history/cursor.js';
import { eventsToCome, firstOf, withLiveEvents } from './history/events.js';
import { findEarlier, findSignal } from './history/find-id.js';
import { Lineage } from './history/lineage.js';
import { isSteerEvent, outcomeOf, type SteerOutcome } from './history/steers.js';
import { resultOfTurn } from './results.js';
import { type Abortable, closedError, signalIn, type ThreadSession } from './session.js';
import { warningOfNoWorker } from './workers.js';

export interface Turn<Output = Json> {
  /** The id of the message that starts or steers the turn. */
  id: string;
  /** Waits for the turn, if it is queued, and ends with its `turn.finished`. */
  events(options?: Abortable): AsyncGenerator<ThreadEvent>;
  /** A turn that fails resolves too, with the status `failed`. */
  result(options?: Abortable): Promise<TurnResult<Output>>;
}

export interface SentSteer {
  id: string;
  /** Waits until the steer is settled, or has missed its turn. */
  outcome(options?: Abortable): Promise<SteerOutcome>;
  /** `edit` and `withdraw` do nothing once the steer is settled: `outcome()` tells which came first. */
  edit(text: string): Promise<SentControl>;
  withdraw(): Promise<SentControl>;
}

export interface SentMessage<Output = Json> extends Turn<Output>, Pick<SentSteer, 'outcome'> {}

export function turnOf<Output>(session: ThreadSession, id: string, receipt: Receipt): Turn<Output> {
  return {
    id,
    events: (options) => withLiveEvents(session, (aborted) => receipt.turnEvents(aborted), signalIn(options)),
    result: (options) => warningOfNoWorker(session, () => receipt.turnResult(options) as Promise<TurnResult<Output>>),
  };
}

/** A marker in a stream of events, between those that had already happened and those that are waited for. */
const PRESENT = Symbol('present');

type TurnEvent = Extract<DurableEvent, { type: 'turn.started' | 'steer.delivered' }>;

/** Finds out from history what became of one message. It needs no worker, and works after the thread has closed. */
export class Receipt {
  readonly #session: ThreadSession;
  readonly #kind: 'steer' | 'prompt' | 'send';
  readonly #id: string;
  /** A point from before the message, if this process sent it. */
  readonly #sentAfter: Cursor | undefined;
  /** The turn's result, cached once `turnEvents` has seen it. */
  #result: TurnResult | undefined;

  constructor(session: ThreadSession, kind: 'steer' | 'prompt' | 'send', id: string, sentAfter?: Cursor) {
    this.#session = session;
    this.#kind = kind;
    this.#id = id;
    this.#sentAfter = sentAfter;
  }

  async outcome(options?: Abortable): Promise<SteerOutcome> {
    const signal = signalIn(options);
    let outcome: SteerOutcome | undefined;
    let isPast = true;
    // Read all past events before answering: a steer that was kept or undelivered may have been delivered since.
    for await (const event of this.#events(await this.#lineage(signal), signal)) {
      if (event === PRESENT) isPast = false;
      else if (this.#isAbout(event)) outcome = this.#outcomeOf(event, outcome);
      if (outcome && !(isPast && ['pending', 'undelivered'].includes(outcome.status))) return outcome;
    }
    return { status: 'pending', reason: 'the thread was terminated' };
  }

  /** The events of the turn that took the message, from that moment to the turn's end. */
  async *turnEvents(signal: AbortSignal): AsyncGenerator<DurableEvent> {
    let turn: number | undefined;
    for await (const event of this.#events(await this.#lineage(signal), signal)) {
      if (event === PRESENT) continue;
      turn ??= this.#turnTaking(event)?.turn;
      const isLast = event.type === 'turn.finished' && event.turn === turn;
      if (isLast) this.#result = event.result;
      if (turn !== undefined) yield event;
      if (isLast) return;
    }
    throw this.#cutShort();
  }

  async turnResult(options?: Abortable): Promise<TurnResult> {
    const signal = signalIn(options);
    if (this.#result) return this.#result;
    const lineage = await this.#lineage(signal);
    let turn: number | undefined;
    let isPast = true;
    for await (const event of this.#events(lineage, signal)) {
      if (event === PRESENT) isPast = false;
      else if (event.type === 'turn.finished' && event.turn === turn) return event.result;
      else turn ??= this.#turnTaking(event)?.turn;
      if (isPast || turn === undefined) continue;
      const { runId } = event === PRESENT ? lineage.newest : event;
      const result = await resultOfTurn(this.#session, { turn, runId }, signal);
      if (result) return result;
      break;
    }
    throw this.#cutShort();
  }

  #lineage(signal: AbortSignal | undefined): Promise<Lineage> {
    return Lineage.of(this.#session, { follow: true, signal });
  }

  /** The thread's events, starting at an event about the message. For a repeated id that may be long ago. */
  async *#events(lineage: Lineage, signal: AbortSignal | undefined): AsyncGenerator<DurableEvent | typeof PRESENT> {
    const isRepeat = (event: DurableEvent): boolean => event.type === 'message.repeated' && event.id === this.#id;
    const isAnswer = (event: DurableEvent): boolean => this.#isAbout(event) || isRepeat(event);
    const sentAfter = this.#sentAfter ?? (await findSignal(lineage, 'message', this.#id));
    const toCome = eventsToCome(lineage, signal);
    const arrived: DurableEvent[] = [];
    let answer = sentAfter && (await firstOf(lineage.eventsAfter(sentAfter), isAnswer));
    while (sentAfter && !answer) {
      const { done, value } = await toCome.next();
      if (done) return;
      arrived.push(value);
      if (isAnswer(value)) answer = value;
    }
    const first = !answer || isRepeat(answer) ? await this.#findEarlier(lineage) : answer;
    if (!arrived.includes(first)) {
      yield first;
      yield* lineage.eventsAfter(parseCursor(first.cursor));
    }
    yield PRESENT;
    yield* arrived;
    yield* toCome;
  }

  async #findEarlier(lineage: Lineage): Promise<DurableEvent> {
    const [kind, id] = [this.#kind, this.#id];
    const matches = (event: DurableEvent): boolean => this.#isAbout(event) && event.type !== 'steer.edited';
    const latest = await findEarlier(lineage, { kinds: kind === 'send' ? ['steer', 'prompt'] : [kind], id }, matches);
    if (latest) return latest;
    throw new MidcourseError(
      'steer-not-found',
      `The thread has received no message with the id ${JSON.stringify(id)}.`,
    );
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
    return closedError(this.#session, 'closed before a turn for this message had ended');
  }
}
