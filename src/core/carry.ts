import { deflateSync, inflateSync } from 'fflate';
import { LIMITS } from '../protocol/limits.js';
import { FORMAT_VERSION } from '../protocol/names.js';
import type { Entry } from '../protocol/transcript.js';
import type { Continuation } from '../protocol/workflow.js';
import type { ThreadState, Transcript } from './state.js';
import { sumOf } from './text.js';
import { lastReplyIndex } from './transcript.js';

/**
 * The arguments after a continuation: the state with its newest entries, and then the older entries in segments. Each is
 * deflated JSON, except a small state, which stays readable in the Temporal UI.
 */
export type Carried = [state: ThreadState | Uint8Array, ...segments: Uint8Array[]];

const PLAIN_BYTES = 16 * 1024;
const SEGMENT_BYTES = 64 * 1024;

/** Segments are handed on as they came, so that a turn compresses only what it added. */
const unpacked = new WeakMap<Transcript, { segments: Uint8Array[]; length: number; compactions: number }>();

/** Undefined if the state does not fit a payload. */
export function pack(state: ThreadState, maxBytes: number = LIMITS.carriedBytes): Carried | undefined {
  const { transcript } = state;
  const known = unpacked.get(transcript);
  let { segments, length } = known?.compactions === transcript.compactions ? known : { segments: [], length: 0 };
  // What stands before the last reply changes only in a compaction.
  const settled = transcript.entries.slice(length, Math.max(length, lastReplyIndex(transcript.entries)));
  const segment = encodeJson(settled);
  if (segment.length >= SEGMENT_BYTES) [segments, length] = [[...segments, deflate(segment)], length + settled.length];

  const rest = { ...state, transcript: { ...transcript, entries: transcript.entries.slice(length) } };
  const json = encodeJson(rest);
  const head = json.length > PLAIN_BYTES ? deflate(json) : undefined;
  const bytes = sumOf([head ?? json, ...segments], (part) => part.length);
  return bytes <= maxBytes ? [head ?? rest, ...segments] : undefined;
}

export function unpack({ version }: Continuation, [head, ...segments]: Carried): ThreadState {
  if (version !== FORMAT_VERSION) {
    throw new Error(`This thread's state has format ${version}, which needs a later release of midcourse.`);
  }
  const state = ArrayBuffer.isView(head) ? inflate<ThreadState>(head) : head;
  const { transcript } = state;
  const older = segments.flatMap((segment) => inflate<Entry[]>(segment));
  transcript.entries = older.concat(transcript.entries);
  unpacked.set(transcript, { segments, length: older.length, compactions: transcript.compactions });
  return state;
}

export function continuationOf({ agent, keepOpen, turn }: ThreadState): Continuation {
  return { version: FORMAT_VERSION, agent, keepOpen, turn: turn?.number ?? 0, step: turn?.steps ?? 0 };
}

function encodeJson(value: unknown): Uint8Array {
  return new TextEncoder().encode(JSON.stringify(value));
}

function deflate(json: Uint8Array): Uint8Array {
  return deflateSync(json, { level: 1 });
}

function inflate<T>(bytes: Uint8Array): T {
  return JSON.parse(new TextDecoder().decode(inflateSync(bytes)));
}
