import { sha256 } from '@noble/hashes/sha2';
import { LIMITS } from '../protocol/limits.js';
import type { ThreadState } from './state.js';

/** Each kind has ids of its own, so that a prompt "1" does not swallow a steer "1". */
export type IdKind = 'steer' | 'prompt' | 'control';

const HASH_LENGTH = 10;

// Ids travel as one string of 51-bit hashes, each after a space: small to carry, and nothing to parse.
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
