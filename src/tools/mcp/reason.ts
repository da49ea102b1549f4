import { messageOf } from '../../protocol/errors.js';

/** Fetch says only "fetch failed", and keeps the reason in its causes. */
export function rootCause(error: unknown, depth = 5): Partial<NodeJS.ErrnoException> | undefined {
  const cause = (error as Error | undefined)?.cause;
  return cause && depth > 0 ? rootCause(cause, depth - 1) : (error as Error | undefined);
}

export function reasonOf(error: unknown): string {
  const root = rootCause(error);
  return root?.message || root?.code || messageOf(error);
}
