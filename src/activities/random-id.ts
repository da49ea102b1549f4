import { randomInt } from 'node:crypto';

const LENGTH = 9;

/** Nine letters and digits, which is what the strictest provider demands of a call id. */
export function randomId(): string {
  // It starts with a letter, so that no shell or JSON reader takes it for a number.
  return randomInt(10 * 36 ** (LENGTH - 1), 36 ** LENGTH).toString(36);
}
