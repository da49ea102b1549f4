import { sha256 } from '@noble/hashes/sha2';
import { bytesToHex } from '@noble/hashes/utils';
import { refuse } from './fields.js';
import { jsonBytes } from './text.js';

/** The width of an id column in a SQL cluster. Every id that midcourse makes fits it. */
const ID_BYTES = 255;
const DIGEST_LENGTH = 16;

/** The longest id that a server accepts by default. A stricter server refuses long ids itself. */
const LENIENT_ID_BYTES = 1000;

export function parseThreadId(value: unknown): string {
  const id = Number.isSafeInteger(value) ? String(value) : value;
  if (typeof id !== 'string' || id === '' || bytesOf(id) > LENIENT_ID_BYTES)
    return refuse(`its id must be a string of 1 to ${LENIENT_ID_BYTES} bytes`);
  // Temporal cannot carry a lone surrogate, and PostgreSQL cannot store a NUL.
  return id.isWellFormed() && !id.includes('\0') ? id : refuse('its id has half of a surrogate pair, or a NUL');
}

function bytesOf(text: string): number {
  return new TextEncoder().encode(text).length;
}

/** A child's thread id. It starts with the parent's id, because services tell tenants apart by id prefix. */
export function childIdOf(parentId: string, call: string): string {
  return `${shortened(parentId, (id) => bytesOf(`${id}.${call}`) <= ID_BYTES)}.${call}`;
}

/** Shortens a name to fit a keyword search attribute. */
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
