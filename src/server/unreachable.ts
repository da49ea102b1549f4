import { MidcourseError, messageOf } from '../protocol/errors.js';

export function unreachable(address: string | undefined, cause: unknown): MidcourseError {
  const where = address ? ` at ${address}` : '';
  const message = `Cannot reach the Temporal server${where} (${messageOf(cause)}). Check that it is running, and TEMPORAL_ADDRESS.`;
  return new MidcourseError('server-unreachable', message, { cause });
}
