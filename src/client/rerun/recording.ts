import type { Conversation } from '../../core/state.js';
import { MidcourseError } from '../../protocol/errors.js';
import type { DurableEvent } from '../../protocol/events.js';
import { refuse } from '../../protocol/fields.js';
import type { Entry } from '../../protocol/transcript.js';
import { startOf } from '../history/cursor.js';
import { eventsThrough } from '../history/events.js';
import { carriedInto, type ExecutionReader, type Origin, originOf } from '../history/execution-reader.js';
import { eventsOfHistory } from '../history/facts.js';
import type { History, Lineage } from '../history/lineage.js';
import type { Decoding, HistoryEvent } from '../history/pages.js';
import { beginningOf, fill, withGaps } from '../history/working.js';
import type { Session } from '../session.js';
import { Run } from './run.js';

/** All that a rerun needs of a thread. */
export interface Recording {
  threadId: string;
  /** The conversation before the first recorded event, as in a fork or when earlier executions are unavailable. */
  opening: Conversation;
  /** How many steps of its first turn lie in the opening. */
  stepsBefore: number;
  run: Run;
}

/** Reads a thread's recording, as far back as retention allows. */
export async function recordingOfThread(lineage: Lineage): Promise<Recording> {
  const { session } = lineage;
  const executions = await lineage.from('oldest');
  const first = executions[0] as ExecutionReader;
  const { conversation: opening, fill } = await beginningOf(lineage, first);
  opening.transcript.entries = await fill(opening.transcript.entries);
  const events = eventsThrough(session, executions, undefined, { follow: false });
  return recordingOf(session.threadId, opening, await first.origin(), events);
}

/** Reads a recording from saved histories. Archived entries come from the session's store. */
export async function recordingOfHistories(session: Session, histories: History[]): Promise<Recording> {
  const recording = await readHistories(session.client, histories);
  const { threadId, opening } = recording;
  const { archive = [], entries } = opening.transcript;
  const noEarlierOnes = async (): Promise<Entry[]> => {
    const message = `The history of ${JSON.stringify(threadId)} begins with entries that only the thread's store has. Name that store, or give the histories of the earlier executions too.`;
    throw new MidcourseError('store-unavailable', message);
  };
  opening.transcript.entries = await fill({ ...session, threadId }, archive, entries, noEarlierOnes);
  return recording;
}

/** Takes one thread's executions in any order. It needs no server, and leaves gaps in the opening for stored entries. */
export async function readHistories(client: Decoding['client'], histories: History[]): Promise<Recording> {
  const { threadId } = histories[0] ?? refuse('Give at least one history.');
  if (histories.some((history) => history.threadId !== threadId)) refuse('Those histories are of several threads.');
  const decoding = { threadId, client };
  const executions = await Promise.all(
    histories.map(async (history) => ({ ...history, origin: await originOf(decoding, firstOf(history)) })),
  );
  const chain = executions.filter(({ origin }) => !histories.some(({ runId }) => runId === origin.previousRunId));
  const [first, second] = chain;
  for (const { runId } of chain) chain.push(...executions.filter(({ origin }) => origin.previousRunId === runId));
  if (!first || second || chain.some(({ origin }, index) => index && origin.previousRunId !== chain[index - 1]?.runId))
    refuse('Those histories do not follow one another: one is missing, or given twice.');
  async function* events(): AsyncGenerator<DurableEvent> {
    for (const { events, runId } of chain) yield* eventsOfHistory(decoding, events, startOf(runId));
  }
  return recordingOf(threadId, withGaps(await carriedInto(decoding, firstOf(first))), first.origin, events());
}

function firstOf({ events }: History): HistoryEvent {
  return events[0] as HistoryEvent;
}

async function recordingOf(
  threadId: string,
  opening: Conversation,
  { input }: Origin,
  events: AsyncIterable<DurableEvent>,
): Promise<Recording> {
  const run = new Run(opening.agent);
  // After a termination, the opening reflects these already.
  let reflected = input.unrecorded?.length ?? 0;
  for await (const event of events) if (reflected-- <= 0) run.add(event);
  const last = run.turns.at(-1);
  if (last && !last.result && last.stretches.length === 1) run.turns.pop();
  return { threadId, opening, stepsBefore: run.turns[0]?.prompt ? 0 : (input.step ?? 0), run };
}

/** Leaves out the steers whose new text is null, and rewords the others. */
export function changeSteers({ threadId, run }: Recording, changes: Record<string, string | null>): void {
  const unused = new Set(Object.keys(changes));
  const known: string[] = [];
  const changed = <Item extends object>(items: Item[]): Item[] =>
    items.flatMap((item) => {
      if (!('id' in item)) return item;
      const id = item.id as string;
      known.push(id);
      if (!Object.hasOwn(changes, id)) return item;
      unused.delete(id);
      return changes[id] === null ? [] : { ...item, text: changes[id] };
    });
  for (const turn of run.turns) {
    turn.along = changed(turn.along);
    for (const stretch of turn.stretches) {
      const isHurried = (): boolean => stretch.arrivals.some((arrival) => 'urgent' in arrival && arrival.urgent);
      const wasHurried = isHurried();
      stretch.arrivals = changed(stretch.arrivals);
      if (!wasHurried || isHurried()) continue;
      // Without its urgent steer no request was given up, and the batch ran to its end.
      for (const arrival of stretch.arrivals) arrival.apart = undefined;
      for (const { id, background } of stretch.reply?.calls ?? []) {
        const fate = run.fates.get(id) ?? {};
        if (!background) fate.provisional = undefined;
        fate.isVoid = fate.outcome?.status === 'skipped';
      }
    }
  }
  for (const id of unused) {
    const others = known.length > 0 ? `Its steers are ${known.slice(0, 20).join(', ')}.` : 'It has none.';
    const message = `The thread ${JSON.stringify(threadId)} delivered no steer ${JSON.stringify(id)}. ${others}`;
    throw new MidcourseError('steer-not-found', message);
  }
}
