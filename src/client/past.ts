import { render } from '../core/render.js';
import type { ThreadState } from '../core/state.js';
import { absorb } from '../core/thread.js';
import { applyFact } from '../core/transcript.js';
import { MidcourseError } from '../protocol/errors.js';
import type { DurableEvent } from '../protocol/events.js';
import type { ModelInput } from '../protocol/model.js';
import type { Entry, Position } from '../protocol/transcript.js';
import { startOf } from './cursor.js';
import { eventsAfter } from './events.js';
import { originsOf, wholeLineage } from './lineage.js';
import type { Address } from './session.js';

// All of this is rebuilt from history, so it needs no worker.

/** Everything said in the thread, whatever has been compacted since. */
export async function wholeTranscript(address: Address, from: 'start' | 'oldest'): Promise<Entry[]> {
  const { first, runIds } = await wholeLineage(address, from);
  const { transcript } = await first.state();
  for await (const event of eventsAfter(address, startOf(first.runId), { follow: false }, runIds)) {
    if (event.type !== 'transcript.compacted') applyFact(transcript, event);
  }
  return transcript.entries;
}

/** An event, with the transcript, definition and route as they stood before it. */
type Moment = { event: DurableEvent; state: ThreadState };

export async function* withStates(state: ThreadState, events: AsyncIterable<DurableEvent>): AsyncGenerator<Moment> {
  for await (const event of events) {
    yield { event, state };
    absorb({ state }, event);
  }
}

/** Yields each event from some point before a step. */
export async function* replayFrom(address: Address, { turn, step }: Position): AsyncGenerator<Moment> {
  const runIds: string[] = [];
  for await (const origin of originsOf(address)) {
    runIds.unshift(origin.runId);
    const began = { turn: origin.input.turn ?? 0, step: origin.input.step ?? 0 };
    if (began.turn > turn || (began.turn === turn && began.step >= step)) continue;
    return yield* withStates(
      await origin.state(),
      eventsAfter(address, startOf(origin.runId), { follow: false }, runIds),
    );
  }
}

export function modelInputAt(address: Address, position: Position): Promise<ModelInput> {
  return modelInputAmong(address, replayFrom(address, position), position);
}

export async function modelInputAmong(
  address: Pick<Address, 'threadId'>,
  moments: AsyncIterable<Moment>,
  position: Position,
): Promise<ModelInput> {
  let input: ModelInput | undefined;
  for await (const { event, state } of moments) {
    const { definition, transcript } = state;
    if (event.type === 'turn.started' && event.turn > position.turn) break;
    if (event.type !== 'model.started' && event.type !== 'model.finished') continue;
    if (event.turn !== position.turn || event.step !== position.step || !definition) continue;
    // A request that got no reply has no route of its own on record.
    const assumed = state.route ?? { model: '', delivery: definition.delivery, generation: 0 };
    input = render(definition, 'route' in event ? event.route : assumed, transcript.entries, transcript.compactions);
    if (event.type === 'model.finished') break;
  }
  if (!input) throw noSuchStep(address, position);
  return input;
}

export function noSuchStep({ threadId }: Pick<Address, 'threadId'>, { turn, step }: Partial<Position>): MidcourseError {
  const which = [step === undefined ? 'finished step' : `step ${step}`, turn !== undefined && `in turn ${turn}`];
  return new MidcourseError(
    'step-not-found',
    `The thread ${JSON.stringify(threadId)} has no ${which.filter(Boolean).join(' ')}.`,
  );
}
