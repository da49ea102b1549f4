import type { CallRef } from '../protocol/events.js';
import type { InterruptInput, Sender, Signals } from '../protocol/signals.js';
import { acceptPrompt, isKnownPrompt } from './prompts.js';
import { hasSeen, remember } from './seen-ids.js';
import { type Decision, runningTurn, type ThreadState, type Turn } from './state.js';
import { record, type Thread } from './thread.js';
import { openCalls } from './transcript.js';

// Each control returns why it was ignored, or nothing if it took effect.

export function interrupt(thread: Thread, input: InterruptInput): string | undefined {
  const { state } = thread;
  const { id, from, text } = input;
  if (isRepeat(state, id) || (text && id && isKnownPrompt(state, id))) return `${id} was received before`;
  const turn = runningTurn(state);
  const isTarget = turn && (input.turn ?? turn.number) === turn.number;
  const isStale = turn && !isTarget;
  if (input.close && !isStale) thread.abandoned = true;
  // A message is never dropped: with a stale interrupt it waits its turn.
  if (text) acceptPrompt(thread, { id, from, text }, isStale ? 'last' : 'first');
  if (text && !isStale && state.paused) setPaused(thread, false, { from });
  if (!turn && (text || input.close)) return undefined;
  if (!isTarget) return input.turn ? `turn ${input.turn} is not running` : 'no turn is running';
  if (turn.ending) return `turn ${turn.number} is already ending`;
  turn.ending = { status: 'interrupted', reason: from ? `Interrupted by ${from}.` : 'Interrupted.' };
  record(thread, { type: 'turn.interrupted', turn: turn.number, from });
  return undefined;
}

export function setPaused(thread: Thread, paused: boolean, { id, from }: Signals['pause']): string | undefined {
  if (isRepeat(thread.state, id)) return `${id} was received before`;
  if (thread.state.paused === paused) return paused ? 'the thread is already paused' : 'the thread is not paused';
  thread.state.paused = paused;
  record(thread, { type: paused ? 'thread.paused' : 'thread.unpaused', from });
  return undefined;
}

export function approve(thread: Thread, { call, sentAt, ...rest }: Signals['approve']): string | undefined {
  const { state } = thread;
  const turn = runningTurn(state);
  const wait = turn?.calls[call];
  // A worker that was down gets signals before timers, whichever came first.
  const isLate = wait?.state === 'approval' && wait.until && (sentAt ?? thread.now()) >= wait.until;
  if (isLate) return `the time to approve call ${call} has run out`;
  // The workflow has no schema to check such input with.
  const tool = turn && state.definition?.tools.find(({ name }) => name === refTo(state, turn, call).tool);
  if (rest.input && tool?.builtin) return `the input of ${tool.name} cannot be edited: deny the call with a reason`;
  return decide(thread, call, { approved: true, ...rest });
}

export function decide(thread: Thread, call: string, { from, ...decision }: Decision & Sender): string | undefined {
  const turn = runningTurn(thread.state);
  const wait = turn?.calls[call];
  if (!turn || wait?.state !== 'approval' || wait.decision) return `call ${call} is not awaiting approval`;
  wait.decision = decision;
  record(thread, { type: 'approval.decided', ...refTo(thread.state, turn, call), from, ...decision });
  return undefined;
}

export function answer(thread: Thread, { call, text, from }: Signals['answer']): string | undefined {
  const turn = runningTurn(thread.state);
  const wait = turn?.calls[call];
  if (!turn || wait?.state !== 'question' || wait.answer) return `call ${call} is not awaiting an answer`;
  wait.answer = text;
  record(thread, { type: 'question.answered', ...refTo(thread.state, turn, call), from, text });
  return undefined;
}

export function becomeJob(thread: Thread, { from }: Sender): string | undefined {
  if (!thread.state.keepOpen) return 'the thread already closes after its last turn';
  thread.state.keepOpen = false;
  record(thread, { type: 'thread.closing', from });
  return undefined;
}

function refTo({ transcript }: ThreadState, turn: Turn, call: string): CallRef {
  const tool = openCalls(transcript.entries).find((open) => open.id === call)?.name ?? '';
  return { turn: turn.number, step: turn.steps, call, tool };
}

function isRepeat(state: ThreadState, id: string | undefined): boolean {
  if (id === undefined) return false;
  const seen = hasSeen(state, 'control', id);
  if (!seen) remember(state, 'control', id);
  return seen;
}
