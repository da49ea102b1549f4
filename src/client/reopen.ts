import { randomUUID } from 'node:crypto';
import { codecGrowthOf } from '../connection/codecs.js';
import { packWhole } from '../core/carry.js';
import { follow } from '../core/execution.js';
import { endsInAnswer } from '../core/lifecycle.js';
import type { Conversation, Transcript } from '../core/state.js';
import { statusOf } from '../core/status.js';
import { filesOf, isOutput, lastReplyIndex, openCalls, releaseArchived } from '../core/transcript.js';
import { MidcourseError } from '../protocol/errors.js';
import type { DurableEvent } from '../protocol/events.js';
import { NAME, optional, parseFields, refuse, WHOLE_NUMBER } from '../protocol/fields.js';
import { isStored } from '../protocol/files.js';
import { labelledStart } from '../protocol/labels.js';
import { carriedBytesFor } from '../protocol/limits.js';
import { FORMAT_VERSION } from '../protocol/names.js';
import { OPERATIONS, type PromptInput, START_FIELDS } from '../protocol/operations.js';
import { jsonBytes, UNCERTAIN } from '../protocol/text.js';
import type { Entry, Position } from '../protocol/transcript.js';
import type { Continuation, ForkedSteer, Status } from '../protocol/workflow.js';
import { extendArchive } from '../store/archive.js';
import { partRefsOf, wholeResultsNamedIn } from '../store/results.js';
import { needStore } from '../store/store.js';
import { vouchFor } from './embedded.js';
import { Lineage } from './history/lineage.js';
import { noSuchStep, stretchBefore } from './history/past.js';
import { query } from './queries.js';
import { checked, checkedMessage, openError, startThread, takenError } from './send.js';
import { currentExecution, findExecution, isOpen, type ThreadSession } from './session.js';
import { unrecordedFacts, unstartedThread } from './terminated.js';

export interface ReopenOptions {
  /** Starts a new turn, instead of going on with the unfinished one. */
  prompt?: string | PromptInput;
  /** Without this the thread closes when its work is done, unless it has no work to begin with. */
  keepOpen?: boolean;
  /** By default, the one that the thread was on. */
  taskQueue?: string;
}

export type ResumeOptions = ReopenOptions;

const REOPEN_FIELDS = {
  keepOpen: START_FIELDS.keepOpen,
  taskQueue: optional(NAME, 'By default, the one that the thread was on.'),
};

export async function resume(session: ThreadSession, { prompt, ...options }: ResumeOptions): Promise<void> {
  const { taskQueue, keepOpen } = checked('options', () => parseFields(REOPEN_FIELDS, options));
  const withFiles = checkedPrompt(session, prompt);
  const closed = await currentExecution(session);
  if (isOpen(closed)) throw openError(session);
  const unstarted = await unstartedThread(session, closed);
  const { agent, turn, step, phase } = unstarted
    ? statusOf(unstarted, undefined)
    : await query<Status>(session, closed, 'status');
  const continuation: Continuation = {
    ...{
      version: FORMAT_VERSION,
      agent,
      turn,
      step: phase === 'model' ? step - 1 : step,
      keepOpen,
      prompt: await withFiles(),
    },
    ...{ reopened: true, resumes: closed.runId },
    unrecorded: unstarted?.journal ?? (await unrecordedFacts(session, closed)),
  };
  const room = await roomBeside(session, continuation);
  // A query replays the closed execution, which gives its exact state even if it was terminated in mid-call.
  const state = unstarted
    ? packWhole(unstarted.state, room)
    : await query<Uint8Array | undefined>(session, closed, 'carriedState', room);
  // If someone else has resumed it meanwhile, starting from this state would repeat their calls.
  if ((await currentExecution(session)).runId !== closed.runId) throw openError(session);
  await startThread(
    { ...session, taskQueue: taskQueue ?? closed.taskQueue },
    [continuation, fitting(state)],
    'closed',
    closed,
  );
}

function checkedPrompt(
  session: ThreadSession,
  prompt: ReopenOptions['prompt'],
): () => Promise<PromptInput | undefined> {
  return (prompt ?? null) === null ? async () => undefined : checkedMessage(session, 'prompt', prompt);
}

async function roomBeside({ client, threadId }: ThreadSession, continuation: Continuation): Promise<number> {
  return carriedBytesFor(await codecGrowthOf(client, threadId)) - jsonBytes(continuation);
}

function fitting(state: Uint8Array | undefined): Uint8Array {
  return state ?? refuse("The thread's state is too large to carry over. Fork it from an earlier step.");
}

export interface ForkOptions extends ReopenOptions {
  /** The new thread's id. */
  id?: string;
  /** The fork begins after this step's results. Both default to the latest. */
  turn?: number;
  step?: number;
  /** Is delivered in place of the steers that the original got at that boundary. */
  steer?: string;
  agent?: string;
}

const FORK_FIELDS = {
  ...REOPEN_FIELDS,
  id: optional(NAME, "The new thread's id."),
  turn: optional(WHOLE_NUMBER, 'The turn to branch from.'),
  step: optional(WHOLE_NUMBER, 'The step to branch after.'),
  steer: optional(OPERATIONS.steer.fields.text, 'Replaces the steers at that boundary.'),
  agent: START_FIELDS.agent,
};

export async function fork(
  source: ThreadSession,
  target: ThreadSession,
  { prompt, ...given }: ForkOptions,
): Promise<void> {
  const options = checked('options', () => parseFields(FORK_FIELDS, given));
  const { keepOpen, steer } = options;
  const withFiles = checkedPrompt(target, prompt);
  const lineage = await Lineage.of(source);
  const taskQueue = options.taskQueue ?? lineage.current.taskQueue;
  const position = await positionOf(lineage, { ...options, prompt });
  const { past, steers } = await boundaryAfter(lineage, position);
  if (steer && !prompt && endsInAnswer(past)) {
    refuse(
      `Step ${position.step} is a final answer, so no steer can follow it. Fork an earlier step, or give a prompt.`,
    );
  }
  // Check the id before writing content, which would otherwise land in another thread's folder.
  if (await findExecution(target).catch(() => undefined)) throw takenError(target);
  const { definition, context, labels, notes } = past;
  const agent = options.agent ?? past.agent;
  const waiting = steer ? [{ id: randomUUID(), text: steer }] : steers;
  if (steer) await vouchFor({ ...target, taskQueue }, { text: steer });
  const { entries } = past.transcript;
  await copyContent(
    source,
    target,
    [
      ...entries,
      ...waiting.map((each): Entry => ({ type: 'steer', id: each.id, text: each.text, images: each.images })),
    ],
    past,
  );
  const continuation: Continuation = {
    ...{ version: FORMAT_VERSION, agent, ...position, prompt: await withFiles(), keepOpen, reopened: true },
    fork: { steers: waiting },
  };
  const conversation = { agent, context, labels, definition, transcript: past.transcript, notes };
  const packed = await packedFor(target, continuation, conversation, Boolean(definition?.store));
  const inherited = { ...labelledStart(labels), priority: lineage.current.priority };
  await startThread({ ...target, taskQueue }, [continuation, packed], 'new', inherited);
}

/** Packs a whole conversation as the carried state of a new thread. */
export async function packedFor(
  target: ThreadSession,
  continuation: Continuation,
  conversation: Conversation,
  mayStore: boolean,
): Promise<Uint8Array> {
  const { entries } = conversation.transcript;
  const room = await roomBeside(target, continuation);
  // Text stays in history where it fits, so that reading the fork needs no store.
  let transcript: Transcript = { ...conversation.transcript, archive: undefined };
  if (mayStore && jsonBytes(entries) > room) {
    const { archive } = await extendArchive(
      needStore(target.store, 'This client').of(target.threadId),
      [],
      entries.slice(0, lastReplyIndex(entries)),
    );
    transcript = { ...transcript, entries: [...entries], archive };
    releaseArchived(transcript);
  }
  return fitting(packWhole({ ...conversation, transcript }, room));
}

/** Copies stored content to the fork, so that the fork can outlive its origin. */
async function copyContent(
  source: ThreadSession,
  target: ThreadSession,
  entries: Entry[],
  { definition, notes }: Conversation,
): Promise<void> {
  const remembered = JSON.stringify([entries[0]?.type === 'summary' && entries[0].text, notes]).replaceAll('\\n', ' ');
  const named =
    definition?.store && source.store ? await wholeResultsNamedIn(source.store.of(source.threadId), remembered) : [];
  const refs = entries.flatMap((entry) => [
    ...filesOf(entry)
      .filter(isStored)
      .map(({ ref }) => ref),
    ...(isOutput(entry) && entry.whole ? partRefsOf(entry.whole) : []),
  ]);
  for (const ref of new Set([...refs, ...named.flatMap(partRefsOf)])) {
    const store = needStore(source.store, 'This client');
    await store.of(target.threadId).put(await store.of(source.threadId).get(ref), ref);
  }
}

async function positionOf(lineage: Lineage, { turn, step, steer, prompt }: ForkOptions): Promise<Position> {
  if (turn !== undefined && step !== undefined) return { turn, step };
  const latest = await lineage.findLast((event) => {
    // A steer needs a boundary, and there is none after a final answer.
    if (steer && !prompt && event.type === 'turn.finished' && event.result.status !== 'limit') return false;
    const finished = finishedStepOf(event);
    return finished !== undefined && finished.step > 0 && finished.turn === (turn ?? finished.turn);
  });
  const found = latest && finishedStepOf(latest);
  if (!found && steer && !prompt) {
    const message = `The thread ${JSON.stringify(lineage.session.threadId)} has no finished step with tool calls, which a steer could follow. Give a prompt instead.`;
    throw new MidcourseError('step-not-found', message);
  }
  if (!found) throw noSuchStep(lineage.session, { turn, step });
  return { turn: found.turn, step: step ?? found.step };
}

/** The step that this event shows to be over. */
function finishedStepOf(event: DurableEvent): Position | undefined {
  if (event.type === 'model.started') return { turn: event.turn, step: event.step - 1 };
  return event.type === 'turn.finished' ? { turn: event.turn, step: event.result.steps } : undefined;
}

async function boundaryAfter(
  lineage: Lineage,
  position: Position,
): Promise<{ past: Conversation; steers: ForkedSteer[] }> {
  const stretch = await stretchBefore(lineage, position);
  if (!stretch) throw noSuchStep(lineage.session, position);
  const { conversation: past, events, fill } = stretch;
  const steers: ForkedSteer[] = [];
  let isReached = false;
  for await (const event of events) {
    if (isReached && finishedStepOf(event)) break;
    isReached ||= event.type === 'model.finished' && event.turn === position.turn && event.step === position.step;
    if (isReached && event.type === 'steer.delivered')
      steers.push({ id: event.id, text: event.text, from: event.from, images: event.images, role: event.role });
    follow(past, event);
  }
  const { entries } = past.transcript;
  if (!isReached || openCalls(entries).length > 0) throw noSuchStep(lineage.session, position);
  // Remove the steers from the transcript: they go through the fork's own inbox instead.
  past.transcript.entries = await fill(entries.slice(0, entries.length - steers.length));
  past.transcript.entries.push(...leftBehind(past.transcript.entries));
  return { past, steers };
}

/** Reports that end the background calls. Those calls go on in the original, so the fork must not wait for them. */
function leftBehind(entries: Entry[]): Entry[] {
  const reported = new Set(entries.map((entry) => entry.type === 'report' && entry.call));
  const text = `This conversation was branched off while the call was running, so its result will not come. ${UNCERTAIN}`;
  return entries.flatMap((entry) =>
    entry.type === 'result' && entry.status === 'running' && !reported.has(entry.call)
      ? { type: 'report', call: entry.call, tool: entry.tool, status: 'unknown', text, turn: entry.turn }
      : [],
  );
}
