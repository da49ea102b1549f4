import { LIMITS } from '../protocol/limits.js';
import type { PromptInput } from '../protocol/signals.js';
import { hasSeen, remember } from './seen-ids.js';
import { newTurn, type QueuedPrompt, runningTurn, type ThreadState } from './state.js';
import { jsonBytes, kilobytes, preview } from './text.js';
import { record, type Thread } from './thread.js';

export function isKnownPrompt(state: ThreadState, id: string): boolean {
  return hasSeen(state, 'prompt', id) || state.prompts.some((prompt) => prompt.id === id);
}

export function acceptPrompt(thread: Thread, { agent, ...input }: PromptInput, place: 'first' | 'last' = 'last'): void {
  const { state } = thread;
  const { from, text } = input;
  const id = input.id ?? thread.newId();
  if (isKnownPrompt(state, id)) return record(thread, { type: 'message.repeated', id });
  state.arrivals += 1;
  const prompt = { ...input, id, arrival: place === 'first' ? -state.arrivals : state.arrivals };
  const queued = state.prompts.filter((other) => !other.wasSteer);
  if (queued.length > 0 && jsonBytes([...queued, prompt]) > LIMITS.promptBytes) {
    const reason = `the queue is full: queued prompts are limited to ${kilobytes(LIMITS.promptBytes)}`;
    return record(thread, { type: 'prompt.rejected', id, from, reason });
  }
  remember(state, 'prompt', id);
  if (!state.definition) state.agent = agent ?? state.agent;
  enqueuePrompt(state, prompt);
  if (runningTurn(state)) record(thread, { type: 'prompt.queued', id, from, preview: preview(text) });
}

export function enqueuePrompt({ prompts }: ThreadState, prompt: QueuedPrompt): void {
  prompts.splice(prompts.findLastIndex((other) => other.arrival < prompt.arrival) + 1, 0, prompt);
}

/** Runs after every signal, so that a steer which follows a prompt finds its turn running. */
export function startNextTurn(thread: Thread): void {
  const { state } = thread;
  const prompt = runningTurn(state) || thread.abandoned ? undefined : state.prompts.shift();
  if (!prompt) return;
  const { id, from, text, images } = prompt;
  state.turn = newTurn((state.turn?.number ?? 0) + 1, thread.now());
  record(thread, { type: 'turn.started', turn: state.turn.number, id, from, text, images });
}
