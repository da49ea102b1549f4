import { sha256 } from '@noble/hashes/sha2';
import type { SteerEnd } from '../protocol/events.js';
import { LIMITS } from '../protocol/limits.js';
import type { IfMissed, PromptInput, Role, Signals, SteerInput } from '../protocol/operations.js';
import { jsonBytes, kilobytes, preview, sumOf } from '../protocol/text.js';
import type { PromptEntry } from '../protocol/transcript.js';
import type { IdKind, IdQuery, Sighting } from '../protocol/workflow.js';
import { type Execution, record } from './execution.js';
import { type InboxLoad, loadOf, promptBytesOf, Queues } from './queues.js';
import { newTurn, type QueuedSteer, runningTurn, type ThreadState, type TurnState } from './state.js';

const INBOX_FULL = `the inbox is full: pending steers are limited to ${kilobytes(LIMITS.inboxBytes)}`;
const FILES_FULL = `the inbox is full: the files of pending steers are limited to ${kilobytes(LIMITS.fileBytes)}, or without a store to ${kilobytes(LIMITS.promptBytes)}`;

export function isKnownSteer(execution: Execution, id: string): boolean {
  return hasSeen(execution.state, 'steer', id) || Boolean(queuesOf(execution).steer(id));
}

export function acceptSteer(execution: Execution, input: SteerInput): void {
  const { state } = execution;
  const id = input.id ?? execution.newId();
  if (isKnownSteer(execution, id)) return record(execution, { type: 'message.repeated', id });
  const steer = { ...input, id, receivedAt: new Date(execution.now()).toISOString(), arrival: ++state.arrivals };
  const load = loadOf(steer);
  const replaced = queuesOf(execution).withKeyOf(steer);
  if (!hasRoom(execution, load.bytes - (replaced ? loadOf(replaced).bytes : 0)))
    return settle(execution, steer, 'rejected', INBOX_FULL);
  if (steer.images && !hasRoomForFiles(execution, load)) return settle(execution, steer, 'rejected', FILES_FULL);
  remember(state, 'steer', id);
  if (isInReach(state, steer)) withdrawReplaced(execution, steer);
  queueSteer(execution, steer);
  const turn = runningTurn(state);
  if (steer.children && turn && isFor(turn, steer)) execution.forChildren?.push(steer);
}

export function withdrawReplaced(execution: Execution, newer: SteerInput): void {
  const replaced = queuesOf(execution).withKeyOf(newer);
  if (replaced) settle(execution, replaced, 'withdrawn', 'a newer message with its key has replaced it');
}

/** A role as entries hold it: undefined for the user. */
function roleOf({ role }: Pick<SteerInput, 'role'>): PromptEntry['role'] {
  return role === 'user' ? undefined : role;
}

export function queueSteer(execution: Execution, steer: QueuedSteer): void {
  const { state } = execution;
  const running = runningTurn(state);
  const idle = !running;
  if (steer.urgent && !(running && isFor(running, steer))) steer.urgent = undefined;
  const { id, from, ifMissed, turn, urgent, role, key, children } = steer;
  // A steer that expires at once is not queued, so it cannot take over the key of a pending steer.
  const isWanted = isInReach(state, steer);
  if (isWanted) queuesOf(execution).addSteer(steer);
  record(execution, {
    type: 'steer.queued',
    id,
    from,
    text: textForEvent(execution, steer.text),
    ifMissed,
    turn,
    idle,
    ...{ urgent, role, key, children },
  });
  if (!isWanted) settle(execution, steer, 'expired', `turn ${turn} is not running`);
  // Until the agent is loaded, its own `ifMissed` is not known.
  else if (idle && (ifMissed || state.definition || execution.lacksAgent)) miss(execution, steer, 'no turn is running');
}

export function editSteer(execution: Execution, { id, text, from, role }: Signals['editSteer']): string | undefined {
  const steer = findPending(execution, id, role);
  if (typeof steer === 'string') return steer;
  if (!hasRoom(execution, jsonBytes(text) - jsonBytes(steer.text))) return `steer ${id} is unchanged: ${INBOX_FULL}`;
  queuesOf(execution).editSteer(steer, text);
  record(execution, { type: 'steer.edited', id, from, text: textForEvent(execution, text) });
  return undefined;
}

export function withdrawSteer(execution: Execution, { id, from, role }: Signals['withdrawSteer']): string | undefined {
  const steer = findPending(execution, id, role);
  if (typeof steer === 'string') return steer;
  settle(execution, steer, 'withdrawn', from ? `withdrawn by ${from}` : 'withdrawn');
  return undefined;
}

/** The pending steer, or else the reason why there is none. */
function findPending(execution: Execution, id: string, role: Role | undefined): QueuedSteer | string {
  const steer = queuesOf(execution).steer(id);
  if (!steer) return `steer ${id} is not pending`;
  return role && roleOf(steer) !== roleOf({ role }) ? `steer ${id} does not have the role ${role}` : steer;
}

function isFor(turn: TurnState, steer: QueuedSteer): boolean {
  return (steer.turn ?? turn.number) === turn.number;
}

export function deliverable(state: ThreadState, turn: TurnState): QueuedSteer[] {
  return state.steers.filter((steer) => isFor(turn, steer));
}

/** Moves pending steers into the transcript. At a boundary, the request must be scheduled before the next `await`. */
export function drainInbox(
  execution: Execution,
  turn: TurnState,
  due = deliverable(execution.state, turn),
): QueuedSteer[] {
  for (const steer of due) queuesOf(execution).removeSteer(steer);
  const position = { turn: turn.number, step: turn.steps + 1 };
  const apart = turn.isAsked || turn.steps === 0 || undefined;
  for (const { id, from, text, images, role, kept, turn: named } of due) {
    const marks = { role: roleOf({ role }), earlier: (kept && !named) || undefined, apart };
    record(execution, { type: 'steer.delivered', id, from, text, images, ...position, ...marks });
  }
  return due;
}

/** The steers that an interrupt's message takes along, if that message is the next prompt. */
export function takenAlong({ state, rules, abandoned }: Execution): QueuedSteer[] {
  // Only an interrupt's message has a negative `arrival`.
  const before = -(state.prompts[0]?.arrival ?? 0);
  if (before <= 0 || abandoned || !rules().steersOutliveTurns) return [];
  return state.steers.filter((steer) => steer.arrival < before && !steer.turn && policyOf(state, steer) === 'keep');
}

/** Applies `ifMissed` to every pending steer. Call it only while no turn is running. */
export function settleMissed(execution: Execution, reason: string): void {
  const taken = new Set(takenAlong(execution));
  for (const steer of execution.state.steers.filter((each) => !taken.has(each))) miss(execution, steer, reason);
}

function miss(execution: Execution, steer: QueuedSteer, reason: string): void {
  const { state } = execution;
  const { id, from, text, images, arrival, role } = steer;
  const policy = policyOf(state, steer);
  steer.urgent &&= undefined;
  if (policy === 'expire') return settle(execution, steer, 'expired', reason);
  if (policy === 'prompt' && !execution.abandoned) {
    settle(execution, steer, 'prompted', reason);
    return queuesOf(execution).addPrompt({ id, from, text, images, arrival, wasSteer: true, role });
  }
  const closing = execution.abandoned || (!state.keepOpen && state.prompts.length === 0);
  if (steer.kept || closing) return;
  steer.kept = true;
  record(execution, { type: 'steer.kept', id, from, reason });
}

function policyOf(state: ThreadState, steer: QueuedSteer): IfMissed {
  if (steer.turn) return isInReach(state, steer) ? 'keep' : 'expire';
  return steer.ifMissed ?? state.definition?.ifMissed ?? 'keep';
}

/** Whether the turn that a steer names is running, or is about to. */
function isInReach(state: ThreadState, { turn }: QueuedSteer): boolean {
  if (turn === undefined) return true;
  const ahead = turn - (state.turn?.number ?? 0);
  return ahead === 0 ? Boolean(runningTurn(state)) : ahead > 0 && ahead <= Math.max(1, state.prompts.length);
}

function settle(execution: Execution, steer: QueuedSteer, end: SteerEnd, reason: string): void {
  queuesOf(execution).removeSteer(steer);
  record(execution, { type: `steer.${end}`, id: steer.id, from: steer.from, reason });
}

function queuesOf(execution: Execution): Queues {
  if (execution.queues?.state !== execution.state) execution.queues = new Queues(execution.state);
  return execution.queues;
}

function hasRoom(execution: Execution, bytes: number): boolean {
  return queuesOf(execution).inbox.bytes + bytes <= LIMITS.inboxBytes;
}

function hasRoomForFiles(execution: Execution, added: InboxLoad): boolean {
  const { files, fileBytes, inlineBytes } = queuesOf(execution).inbox;
  return (
    files + added.files <= LIMITS.filesPerMessage &&
    fileBytes + added.fileBytes <= LIMITS.fileBytes &&
    inlineBytes + added.inlineBytes <= LIMITS.promptBytes
  );
}

/**
 * The text for an event, cut to a preview once the journal is large. A backlog of edits can hold far more text than the
 * inbox, and more than one workflow task may record.
 */
function textForEvent(execution: Execution, text: string): string {
  if (text.length <= 200) return text;
  const { journal, journalText } = execution;
  const known = journalText && journalText.first === journal[0] ? journalText : { facts: 0, length: 0 };
  const length = known.length + sumOf(journal.slice(known.facts), (fact) => ('text' in fact ? fact.text.length : 0));
  execution.journalText = { first: journal[0], facts: journal.length, length };
  return length > LIMITS.inboxBytes ? preview(text) : text;
}

export function isKnownPrompt(execution: Execution, id: string): boolean {
  return hasSeen(execution.state, 'prompt', id) || queuesOf(execution).hasPrompt(id);
}

export function acceptPrompt(
  execution: Execution,
  { agent, ...input }: PromptInput,
  place: 'first' | 'last' = 'last',
): void {
  const { state } = execution;
  const { from, text } = input;
  const id = input.id ?? execution.newId();
  if (isKnownPrompt(execution, id)) return record(execution, { type: 'message.repeated', id });
  state.arrivals += 1;
  const prompt = { ...input, id, arrival: place === 'first' ? -state.arrivals : state.arrivals };
  const queues = queuesOf(execution);
  if (queues.promptBytes > 0 && queues.promptBytes + promptBytesOf(prompt) >= LIMITS.promptBytes) {
    const reason = `the queue is full: queued prompts are limited to ${kilobytes(LIMITS.promptBytes)}`;
    return record(execution, { type: 'prompt.rejected', id, from, reason });
  }
  remember(state, 'prompt', id);
  if (!state.definition) state.agent = agent ?? state.agent;
  queues.addPrompt(prompt);
  if (runningTurn(state)) record(execution, { type: 'prompt.queued', id, from, preview: preview(text) });
}

/** Runs after every signal, so that a steer which follows a prompt finds its turn running. */
export function startNextTurn(execution: Execution): void {
  const { state } = execution;
  if (runningTurn(state) || execution.abandoned) return;
  const along = takenAlong(execution);
  const prompt = queuesOf(execution).takePrompt();
  if (!prompt) return;
  const { id, from, text, images } = prompt;
  if (state.nextAgent) [state.agent, state.nextAgent] = [state.nextAgent, undefined];
  state.turn = newTurn((state.turn?.number ?? 0) + 1, execution.now());
  // An interrupt's id belongs on `turn.started`, so keep it off the steers that are delivered first.
  const { echo } = execution;
  execution.echo = undefined;
  drainInbox(execution, state.turn, along);
  execution.echo = echo;
  record(execution, { type: 'turn.started', turn: state.turn.number, id, from, text, images, role: roleOf(prompt) });
}

const HASH_LENGTH = 10;

// Seen ids are carried as one string of 51-bit hashes, each after a space: small, and with nothing to parse.
function tokenOf(kind: IdKind, id: string): string {
  const digest = new DataView(sha256(`${kind}:${id}`).buffer);
  const hash = (digest.getUint32(0) >>> 13) * 2 ** 32 + digest.getUint32(4);
  return ` ${hash.toString(36).padStart(HASH_LENGTH, '0')}`;
}

export function hasSeen(state: ThreadState, kind: IdKind, id: string): boolean {
  return state.seenIds.includes(tokenOf(kind, id));
}

export function remember(state: ThreadState, kind: IdKind, id: string): void {
  state.seenIds = (state.seenIds + tokenOf(kind, id)).slice(-LIMITS.rememberedIds * (HASH_LENGTH + 1));
}

/** A search for an old id reads about this many turns. */
const TURNS_BETWEEN_LANDMARKS = 16;

/** Notes where `seenIds` ends as an execution starts, so that readers can tell which executions to search for an id. */
export function leaveLandmark(state: ThreadState, runId: string): void {
  const { seenIds, landmarks = [] } = state;
  const turn = state.turn?.number ?? 0;
  if (turn < (landmarks.at(-1)?.turn ?? 0) + TURNS_BETWEEN_LANDMARKS) return;
  const inWindow = landmarks.filter(({ lastId }) => seenIds.includes(lastId));
  state.landmarks = [...inWindow, { runId, turn, lastId: seenIds.slice(-HASH_LENGTH - 1) }];
}

export function sightingOf({ seenIds, landmarks, hasUnlistedIds }: ThreadState, { kinds, id }: IdQuery): Sighting {
  const place = Math.max(...kinds.map((kind) => seenIds.lastIndexOf(tokenOf(kind, id))));
  if (place !== -1) return { by: landmarks?.find(({ lastId }) => seenIds.indexOf(lastId) >= place)?.runId };
  return { isUnknown: !hasUnlistedIds && seenIds.length < LIMITS.rememberedIds * (HASH_LENGTH + 1) };
}
