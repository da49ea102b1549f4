import { deflateSync, inflateSync } from 'fflate';
import type { Size, Trimmed } from '../protocol/events.js';
import { carriedBytesFor } from '../protocol/limits.js';
import { FORMAT_VERSION } from '../protocol/names.js';
import { sumOf } from '../protocol/text.js';
import type { Entry } from '../protocol/transcript.js';
import type { Continuation } from '../protocol/workflow.js';
import type { Execution, Packed } from './execution.js';
import type { Conversation, ThreadState } from './state.js';
import { lastReplyIndex, sizeOfAll } from './transcript.js';
import { leastBytesOf, trimToFit } from './trim.js';

/**
 * The arguments after a continuation: the state with its newest entries, and then the older entries in segments. Each is
 * deflated JSON, except a small state, which stays readable in the Temporal UI.
 */
export type Carried = [state: Conversation | Uint8Array, ...segments: Uint8Array[]];

const PLAIN_BYTES = 16 * 1024;
const SEGMENT_BYTES = 64 * 1024;

/**
 * Packs the state for the next execution, compressing only entries that are new. Undefined if it does not fit a
 * payload.
 */
export function pack({ state, packed }: Pick<Execution, 'state' | 'packed'>): Carried | undefined {
  const { transcript } = state;
  // With an archive the workflow drops old entries, so the segments packed earlier no longer apply.
  const isCurrent = packed?.compactions === transcript.compactions && !transcript.archive;
  let { segments, length } = isCurrent ? packed : { segments: [], length: 0 };
  // Entries before the last reply change only in a compaction.
  const settled = transcript.entries.slice(length, Math.max(length, lastReplyIndex(transcript.entries)));
  const segment = encodeJson(settled);
  if (segment.length >= SEGMENT_BYTES) [segments, length] = [[...segments, deflate(segment)], length + settled.length];

  const rest = { ...state, transcript: { ...transcript, entries: transcript.entries.slice(length) } };
  const json = encodeJson(rest);
  const head = json.length > PLAIN_BYTES ? deflate(json) : undefined;
  const bytes = sumOf([head ?? json, ...segments], (part) => part.length);
  return bytes <= carriedBytesFor(state.definition?.codecGrowth) ? [head ?? rest, ...segments] : undefined;
}

/**
 * Packs the state in one piece with its format inside, so that a client can pass it on unread. A state that is too
 * large is trimmed, and the execution that receives it records the trim. Undefined if it still does not fit.
 */
export function packWhole(conversation: Conversation, maxBytes: number): Uint8Array | undefined {
  const mayFit = leastBytesOf(conversation.transcript.entries) <= maxBytes;
  let whole = mayFit ? deflate(encodeJson({ ...conversation, format: FORMAT_VERSION })) : undefined;
  if (whole && whole.length <= maxBytes) return whole;
  const fits = trimToFit(conversation.transcript, maxBytes, (entries, trim) => {
    const transcript = { ...conversation.transcript, entries };
    // The sizes also cover entries that only the store holds, so subtract rather than recompute.
    const [before, after] = [conversation.transcript.entries, entries].map(sizeOfAll) as [Size, Size];
    transcript.bytes -= before.bytes - after.bytes;
    transcript.tokens = Math.max(0, transcript.tokens - before.tokens + after.tokens);
    whole = deflate(encodeJson({ ...conversation, transcript, format: FORMAT_VERSION, trim }));
    return whole.length;
  });
  return fits && whole;
}

/** The trim that makes the state fit, for an execution that must roll over though no summary has made room. */
export function trimForCarrying({ state }: Execution): Trimmed | undefined {
  // `pack` compresses in segments, which is a little larger.
  const maxBytes = carriedBytesFor(state.definition?.codecGrowth) - SEGMENT_BYTES;
  return trimToFit(
    state.transcript,
    maxBytes,
    (entries) => deflate(encodeJson({ ...state, transcript: { entries } })).length,
  );
}

/** Unpacks carried state for readers. It works for any release, since later formats only add to a conversation. */
export function unpackConversation([head, ...segments]: Carried): { conversation: Conversation; packed: Packed } {
  const conversation = ArrayBuffer.isView(head) ? inflate<Conversation>(head) : head;
  const { transcript } = conversation;
  const older = segments.flatMap((segment) => inflate<Entry[]>(segment));
  transcript.entries = older.concat(transcript.entries);
  return { conversation, packed: { segments, length: older.length, compactions: transcript.compactions } };
}

/**
 * Unpacks carried state for the workflow. A later format throws, which fails only the workflow task, so a newer worker
 * takes over.
 */
export function unpack(
  { version }: Continuation,
  carried: Carried,
): Pick<Execution, 'state' | 'packed'> & { trim?: Trimmed } {
  const { conversation, packed } = unpackConversation(carried);
  const { format = version, trim, ...state } = conversation as ThreadState & { format?: number; trim?: Trimmed };
  if (Math.max(format, version) > FORMAT_VERSION) {
    throw new Error(
      `This thread's state has format ${Math.max(format, version)}, which needs a later release of midcourse.`,
    );
  }
  // Format 1 kept no record of having rejected a message.
  if (format === 1) state.hasUnlistedIds = true;
  return { state, packed, trim };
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
