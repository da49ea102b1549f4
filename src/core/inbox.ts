import type { SteerEnd } from '../protocol/events.js';
import { LIMITS } from '../protocol/limits.js';
import type { Signals, SteerInput } from '../protocol/signals.js';
import { enqueuePrompt } from './prompts.js';
import { hasSeen, remember } from './seen-ids.js';
import { type QueuedSteer, runningTurn, type ThreadState, type Turn } from './state.js';
import { jsonBytes, kilobytes, preview, sumOf } from './text.js';
import { record, type Thread } from './thread.js';

const INBOX_FULL = `the inbox is full: pending steers are limited to ${kilobytes(LIMITS.inboxBytes)}`;

export function isKnownSteer(state: ThreadState, id: string): boolean {
  return hasSeen(state, 'steer', id) || state.steers.some((steer) => steer.id === id);
}

export function acceptSteer(thread: Thread, input: SteerInput): void {
  const { state } = thread;
  const id = input.id ?? thread.newId();
  if (isKnownSteer(state, id)) return record(thread, { type: 'message.repeated', id });
  const steer = { ...input, id, receivedAt: new Date(thread.now()).toISOString(), arrival: ++state.arrivals };
  if (!hasRoom(state, weightOf(steer))) return settle(thread, steer, 'rejected', INBOX_FULL);
  remember(state, 'steer', id);
  queueSteer(thread, steer);
}

export function queueSteer(thread: Thread, steer: QueuedSteer): void {
  const { state } = thread;
  const { id, from, ifMissed, turn } = steer;
  const idle = !runningTurn(state);
  state.steers.push(steer);
  record(thread, { type: 'steer.queued', id, from, text: textForEvent(thread, steer.text), ifMissed, turn, idle });
  if (!isInReach(state, steer)) settle(thread, steer, 'expired', `turn ${turn} is not running`);
  // Until the agent is loaded, its own `ifMissed` is not known.
  else if (idle && (ifMissed || state.definition)) miss(thread, steer, 'no turn is running');
}

export function editSteer(thread: Thread, { id, text, from }: Signals['editSteer']): string | undefined {
  const steer = thread.state.steers.find((pending) => pending.id === id);
  if (!steer) return `steer ${id} is not pending`;
  if (!hasRoom(thread.state, jsonBytes(text) - jsonBytes(steer.text))) return `steer ${id} is unchanged: ${INBOX_FULL}`;
  steer.text = text;
  weights.delete(steer);
  record(thread, { type: 'steer.edited', id, from, text: textForEvent(thread, text) });
  return undefined;
}

export function withdrawSteer(thread: Thread, { id, from }: Signals['withdrawSteer']): string | undefined {
  const steer = thread.state.steers.find((pending) => pending.id === id);
  if (!steer) return `steer ${id} is not pending`;
  settle(thread, steer, 'withdrawn', from ? `withdrawn by ${from}` : 'withdrawn');
  return undefined;
}

export function deliverable(state: ThreadState, turn: Turn): QueuedSteer[] {
  return state.steers.filter((steer) => (steer.turn ?? turn.number) === turn.number);
}

/** Moves the pending steers into the transcript. The model request must be scheduled before the next `await`. */
export function drainInbox(thread: Thread, turn: Turn): QueuedSteer[] {
  const { state } = thread;
  const steers = new Set(deliverable(state, turn));
  state.steers = state.steers.filter((steer) => !steers.has(steer));
  for (const { id, from, text } of steers) {
    record(thread, { type: 'steer.delivered', id, from, text, turn: turn.number, step: turn.steps + 1 });
  }
  return [...steers];
}

/** Applies `ifMissed` to every pending steer. Call it only while no turn is running. */
export function settleMissed(thread: Thread, reason: string): void {
  for (const steer of [...thread.state.steers]) miss(thread, steer, reason);
}

function miss(thread: Thread, steer: QueuedSteer, reason: string): void {
  const { state } = thread;
  const { id, from, text, arrival } = steer;
  const policyOfNamedTurn = isInReach(state, steer) ? 'keep' : 'expire';
  const policy = steer.turn ? policyOfNamedTurn : (steer.ifMissed ?? state.definition?.ifMissed ?? 'keep');
  if (policy === 'expire') return settle(thread, steer, 'expired', reason);
  if (policy === 'prompt' && !thread.abandoned) {
    settle(thread, steer, 'prompted', reason);
    return enqueuePrompt(state, { id, from, text, arrival, wasSteer: true });
  }
  const closing = thread.abandoned || (!state.keepOpen && state.prompts.length === 0);
  if (steer.kept || closing) return;
  steer.kept = true;
  record(thread, { type: 'steer.kept', id, from, reason });
}

/** Whether the turn that a steer names is running, or is about to. */
function isInReach(state: ThreadState, { turn }: QueuedSteer): boolean {
  if (turn === undefined) return true;
  const ahead = turn - (state.turn?.number ?? 0);
  return ahead === 0 ? Boolean(runningTurn(state)) : ahead > 0 && ahead <= Math.max(1, state.prompts.length);
}

function settle(thread: Thread, steer: QueuedSteer, end: SteerEnd, reason: string): void {
  thread.state.steers = thread.state.steers.filter((other) => other !== steer);
  record(thread, { type: `steer.${end}`, id: steer.id, from: steer.from, reason });
}

// Measured once each, or filling the inbox would take quadratic time.
const weights = new WeakMap<object, number>();

function weightOf(message: { id: string; text: string; from?: string }): number {
  const weight = weights.get(message) ?? jsonBytes([message.id, message.text, message.from]) + 64;
  weights.set(message, weight);
  return weight;
}

function hasRoom({ steers, prompts }: ThreadState, bytes: number): boolean {
  const held = sumOf(steers, weightOf) + sumOf(prompts, (prompt) => (prompt.wasSteer ? weightOf(prompt) : 0));
  return held + bytes <= LIMITS.inboxBytes;
}

/** A backlog of edits can hold far more text than the inbox, and more than one workflow task may record. */
function textForEvent({ journal }: Thread, text: string): string {
  const recorded = text.length > 200 ? sumOf(journal, (fact) => ('text' in fact ? fact.text.length : 0)) : 0;
  return recorded > LIMITS.inboxBytes ? preview(text) : text;
}
