import { createHash } from 'node:crypto';

/** A short hash that is safe in paths and keys. Stored names are made with it, so it must never change. */
export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 32);
}
