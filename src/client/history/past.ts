import { follow } from '../../core/execution.js';
import { render, withFiles } from '../../core/render.js';
import { asSent } from '../../core/sent.js';
import type { Conversation } from '../../core/state.js';
import { isMidcourseError, MidcourseError } from '../../protocol/errors.js';
import type { DurableEvent, ModelFinished } from '../../protocol/events.js';
import type { Attachment } from '../../protocol/files.js';
import type { Json } from '../../protocol/json.js';
import type { ModelInput } from '../../protocol/model.js';
import type { Position } from '../../protocol/transcript.js';
import type { ThreadSession } from '../session.js';
import type { ExecutionReader } from './execution-reader.js';
import { Lineage } from './lineage.js';
import { type Beginning, beginningOf, newIn } from './working.js';

// A thread as it stood at one of its steps. This is rebuilt from history, so it needs no worker.

/** A conversation at some point, and the events that follow. The reader folds them into it. */
export interface Stretch extends Beginning {
  events: Iterable<DurableEvent> | AsyncIterable<DurableEvent>;
}

/** The stretch that starts at some point before a step. Undefined if the thread began after that step. */
export async function stretchBefore(lineage: Lineage, { turn, step }: Position): Promise<Stretch | undefined> {
  const later: ExecutionReader[] = [];
  for await (const execution of lineage.back('start')) {
    const origin = await execution.origin();
    const began = { turn: origin.input.turn ?? 0, step: origin.input.step ?? 0 };
    if (began.turn > turn || (began.turn === turn && began.step >= step)) {
      later.push(execution);
      continue;
    }
    async function* events(): AsyncGenerator<DurableEvent> {
      yield* newIn(origin, await execution.events());
      for (const next of later.toReversed()) yield* await next.events();
    }
    return { ...(await beginningOf(lineage, execution)), events: events() };
  }
  return undefined;
}

/** Files stay references if there is no store, or it cannot give them. */
export async function modelInputAt(session: ThreadSession, position: Position): Promise<ModelInput<Attachment>> {
  const input = await modelInputAlong(session, await stretchBefore(await Lineage.of(session), position), position);
  const store = session.store?.of(session.threadId);
  if (!store) return input;
  return withFiles(input, (file) => store.getFile(file)).catch((error: unknown) => {
    if (!isMidcourseError(error, 'store-unavailable')) throw error;
    return input;
  });
}

export async function modelInputAlong(
  session: Pick<ThreadSession, 'threadId'>,
  stretch: Stretch | undefined,
  position: Position,
): Promise<ModelInput<Attachment>> {
  if (!stretch) throw noSuchStep(session, position);
  const { conversation, events, fill } = stretch;
  let asked: Conversation | undefined;
  let reply: ModelFinished | undefined;
  const parts = new Map<string, Json>();
  for await (const event of events) {
    if (event.type === 'turn.started' && event.turn > position.turn) break;
    if (event.type === 'model.finished') for (const part of Object.entries(event.sent?.parts ?? {})) parts.set(...part);
    const isRequest = event.type === 'model.started' || event.type === 'model.finished';
    if (isRequest && event.turn === position.turn && event.step === position.step) {
      const transcript = { ...conversation.transcript, entries: [...conversation.transcript.entries] };
      asked = { ...conversation, transcript, route: 'route' in event ? event.route : conversation.route };
      reply = event.type === 'model.finished' ? event : undefined;
      if (reply) break;
    }
    follow(conversation, event);
  }
  if (!asked?.definition) throw noSuchStep(session, position);
  const { definition, transcript } = asked;
  // A request that got no reply has no route of its own on record.
  const route = asked.route ?? { model: '', delivery: definition.delivery, generation: 0 };
  const rendered = render(definition, route, await fill(transcript.entries), transcript.compactions);
  const sent = reply?.sent ? asSent(rendered, reply.sent, parts) : (reply || !definition.wrapsRequests) && rendered;
  if (sent) return sent;
  const why = reply ? 'its changes were too large to record' : 'it has no reply, with which its changes are recorded';
  throw new MidcourseError(
    'step-not-found',
    `The request of step ${position.step} went through middleware, and ${why}.`,
  );
}

export function noSuchStep(
  { threadId }: Pick<ThreadSession, 'threadId'>,
  { turn, step }: Partial<Position>,
): MidcourseError {
  const which = [step === undefined ? 'finished step' : `step ${step}`, turn !== undefined && `in turn ${turn}`];
  return new MidcourseError(
    'step-not-found',
    `The thread ${JSON.stringify(threadId)} has no ${which.filter(Boolean).join(' ')}.`,
  );
}
