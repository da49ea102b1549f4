import { deflateSync, inflateSync } from 'fflate';
import { LIMITS } from '../protocol/limits.js';
import { FORMAT_VERSION } from '../protocol/names.js';
import type { Continuation } from '../protocol/workflow.js';
import type { ThreadState } from './state.js';

/** Small state stays readable in the Temporal UI; large state is deflated JSON. */
export type Carried = ThreadState | Uint8Array;

const PLAIN_BYTES = 16 * 1024;

/** Undefined if the state does not fit a payload. */
export function pack(state: ThreadState, maxBytes: number = LIMITS.carriedBytes): Carried | undefined {
  const json = new TextEncoder().encode(JSON.stringify(state));
  if (json.length <= PLAIN_BYTES) return state;
  const packed = deflateSync(json, { level: 1 });
  return packed.length <= maxBytes ? packed : undefined;
}

export function unpack({ version }: Continuation, carried: Carried): ThreadState {
  if (version !== FORMAT_VERSION) {
    throw new Error(`This thread's state has format ${version}, which needs a later release of midcourse.`);
  }
  return ArrayBuffer.isView(carried) ? JSON.parse(new TextDecoder().decode(inflateSync(carried))) : carried;
}

export function continuationOf({ agent, keepOpen, turn }: ThreadState): Continuation {
  return { version: FORMAT_VERSION, agent, keepOpen, turn: turn?.number ?? 0, step: turn?.steps ?? 0 };
}
