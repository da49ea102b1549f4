import { sha256 } from '@noble/hashes/sha2';
import { bytesToHex } from '@noble/hashes/utils';
import { refuse } from './fields.js';
import { jsonBytes } from './text.js';

/** A column of a cluster on SQL. The ids that midcourse makes fit it, whatever they are made from. */
const ID_BYTES = 255;
const DIGEST_LENGTH = 16;

/** The most that any server takes unless it is told to. A stricter one refuses an id itself. */
const LENIENT_ID_BYTES = 1000;

export function parseThreadId(value: unknown): string {
  const id = Number.isSafeInteger(value) ? String(value) : value;
  if (typeof id !== 'string' || id === '' || bytesOf(id) > LENIENT_ID_BYTES)
    return refuse(`its id must be a string of 1 to ${LENIENT_ID_BYTES} bytes`);
  // Temporal cannot carry the one, and PostgreSQL cannot store the other.
  return id.isWellFormed() && !id.includes('\0') ? id : refuse('its id has half of a surrogate pair, or a NUL');
}

function bytesOf(text: string): number {
  return new TextEncoder().encode(text).length;
}

/** Begins as its parent's id does, since services tell their tenants by that. */
export function childIdOf(parentId: string, call: string): string {
  return `${shortened(parentId, (id) => bytesOf(`${id}.${call}`) <= ID_BYTES)}.${call}`;
}

/** A name as a search attribute holds it. */
export function asKeyword(name: string): string {
  return shortened(name, (keyword) => jsonBytes(keyword) <= ID_BYTES);
}

export function shortDigestOf(text: string): string {
  return bytesToHex(sha256(text)).slice(0, DIGEST_LENGTH);
}

/** The text if it fits, and else as much of its start as fits before a digest of the whole. */
export function shortened(text: string, fits: (text: string) => boolean): string {
  if (fits(text)) return text;
  const digest = `~${shortDigestOf(text)}`;
  const kept = [...text].slice(0, ID_BYTES);
  while (kept.length > 0 && !fits(kept.join('') + digest)) kept.pop();
  return kept.join('') + digest;
}
