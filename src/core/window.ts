import type { Learned, ModelWindow } from '../protocol/activities.js';
import type { Definition } from '../protocol/definition.js';
import type { Size } from '../protocol/events.js';
import { LIMITS } from '../protocol/limits.js';
import { runningTurn, type ThreadState } from './state.js';
import { BYTES_PER_TOKEN } from './transcript.js';

// How much input a model accepts: the window that the agent declares, reduced by what the provider's refusals have
// shown.

/** Fractions of the room that the model's window leaves for the transcript. */
const TRIGGER = 0.8;
const LEAST_ROOM = 0.1;

const LEAST_SAMPLE_TOKENS = 500;
const FEW_FILES = 8;
const SMALLEST_GUESS = { tokens: 4000, bytes: 256 * 1024 };

/** What one model's requests may hold. `room` is the tokens that instructions and tools leave for the transcript. */
export interface Capacity extends Size {
  room: number;
}

/** The key for a model's learned limits. It includes the declared window, so a change of that window discards them. */
export function keyOf({ id, contextWindow }: ModelWindow): string {
  return `${id} ${contextWindow}`;
}

export function capacityOf(definition: Definition, learned: Learned | undefined, model: ModelWindow): Capacity {
  const known = learned?.[keyOf(model)];
  const tokens = Math.min(model.contextWindow, known?.tokens ?? Infinity);
  const bytes = Math.min(
    definition.store ? LIMITS.storedTranscriptBytes : LIMITS.transcriptBytes,
    known?.bytes ?? Infinity,
  );
  return { tokens, bytes, room: Math.max(tokens - (definition.tokens ?? 0), tokens * LEAST_ROOM) };
}

/**
 * The model that gets the next request. A turn begins with the agent's first model, and then stays with the one that
 * answered.
 */
export function nextModelOf(state: ThreadState): ModelWindow {
  const { models = [], contextWindow } = state.definition as Definition;
  const id = runningTurn(state)?.steps ? state.route?.model : undefined;
  return models.find((model) => model.id === id) ?? models[0] ?? { id: '', contextWindow };
}

export function nextCapacityOf(state: ThreadState): Capacity {
  return capacityOf(state.definition as Definition, state.learned, nextModelOf(state));
}

/** The provider's token count over the estimate of four bytes a token. Some scripts take a token for each byte. */
export function densityOf({ tokens: fixed = 0 }: Definition, { bytes, tokens }: Size): number {
  const estimate = fixed + bytes / BYTES_PER_TOKEN;
  return estimate < LEAST_SAMPLE_TOKENS ? 1 : Math.min(BYTES_PER_TOKEN, Math.max(1, tokens / estimate));
}

export function needsCompaction(state: ThreadState): boolean {
  const { tokens, bytes } = state.transcript;
  const capacity = nextCapacityOf(state);
  // Require growth since the last compaction, or what it could not remove would trigger another at every step.
  const left = state.compactedTo ?? { tokens: 0, bytes: 0 };
  const worthwhile = (size: number, limit: number): number => size + Math.max((limit - size) / 2, limit / 20);
  const trigger = Math.max(capacity.tokens - capacity.room * (1 - TRIGGER), worthwhile(left.tokens, capacity.tokens));
  return tokens > trigger || bytes > Math.max(capacity.bytes, worthwhile(left.bytes, capacity.bytes));
}

/**
 * The limits to learn from a refused input. Providers often state their window. Otherwise the guess is at least the
 * size of the last accepted input.
 */
export function lessonOf(
  refused: Size & { files: number },
  { stated, isBytes, acceptedTokens }: { stated?: number; isBytes: boolean; acceptedTokens: number },
): Partial<Size> {
  // The provider may have refused the number of files, which says nothing about its limit in bytes.
  if (isBytes && refused.files > FEW_FILES) return {};
  if (isBytes) return { bytes: Math.max(SMALLEST_GUESS.bytes, Math.floor(refused.bytes * TRIGGER)) };
  return { tokens: stated ?? Math.max(SMALLEST_GUESS.tokens, acceptedTokens, Math.floor(refused.tokens * TRIGGER)) };
}
