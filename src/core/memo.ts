import type { Fact } from '../protocol/events.js';
import { jsonBytes } from '../protocol/text.js';

// Events that no other command carries are recorded as upserts of the memo, which history keeps.

/**
 * Temporal Cloud terminates a workflow whose memo passes 40 KB. This leaves room for a codec, and for the user's own
 * fields.
 */
const MEMO_ROOM = 24 * 1024;

/** A piece of the JSON of an event that is too large for one memo. Its pieces follow each other in history. */
export interface MemoPiece {
  text: string;
  /** On the last piece: how many there are. */
  of?: number;
}

export function memosOf(facts: Fact[]): (Fact[] | MemoPiece)[] {
  return inGroups(facts, MEMO_ROOM).flatMap<Fact[] | MemoPiece>((group) =>
    group.length === 1 && jsonBytes(group) > MEMO_ROOM ? inPieces(JSON.stringify(group)) : [group],
  );
}

/** Splits events into groups of at most `maxBytes`, in order. A larger event gets a group of its own. */
export function inGroups(facts: Fact[], maxBytes: number): Fact[][] {
  const groups: Fact[][] = [];
  let room = 0;
  for (const fact of facts) {
    const size = jsonBytes(fact);
    if (size > room) {
      groups.push([]);
      room = maxBytes;
    }
    groups.at(-1)?.push(fact);
    room -= size;
  }
  return groups;
}

function inPieces(json: string): MemoPiece[] {
  const texts: string[] = [];
  for (let start = 0; start < json.length; ) {
    let text = json.slice(start, start + MEMO_ROOM);
    for (let bytes = jsonBytes(text); bytes > MEMO_ROOM; bytes = jsonBytes(text)) {
      text = text.slice(0, Math.floor((text.length * MEMO_ROOM) / bytes) - 1);
    }
    texts.push(text);
    start += text.length;
  }
  return texts.map((text, index) => (index === texts.length - 1 ? { text, of: texts.length } : { text }));
}
