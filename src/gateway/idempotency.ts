import { createHash, randomUUID } from 'node:crypto';
import type { Thread } from '../client/index.js';
import { isMidcourseError } from '../protocol/errors.js';
import { Problem } from './problem.js';
import type { RouteRequest } from './route.js';
import type { Tenancy } from './tenancy.js';

// An Idempotency-Key is never stored. It maps to the id of a message, a control or a thread, by which a repeat is
// recognised.

/** `scope` keeps one caller's or one operation's keys from colliding with another's. */
export function keyIdOf({ headers }: Request, ...scope: (string | undefined)[]): string | undefined {
  const key = headers.get('idempotency-key');
  if (key === null) return undefined;
  if (key === '') throw new Problem('invalid-input', 'Idempotency-Key is empty.');
  return createHash('sha256')
    .update(JSON.stringify([...scope, key]))
    .digest('hex')
    .slice(0, 32);
}

/** A retry succeeds even if the thread has closed since it took the message. The client does the same for a control. */
export async function sendOnce(
  incoming: RouteRequest<unknown, unknown>,
  ownId: string | undefined,
  send: (id: string) => Promise<unknown>,
): Promise<string> {
  const repeatable = ownId ?? incoming.keyId;
  const id = repeatable ?? randomUUID();
  try {
    await send(id);
  } catch (error) {
    const mayBeRetry = repeatable && isMidcourseError(error, 'thread-closed');
    if (!mayBeRetry || !(await hasReceived(incoming.thread(), id, incoming.request))) throw error;
  }
  return id;
}

export async function hasReceived(thread: Thread, id: string, { signal }: Request): Promise<boolean> {
  try {
    await thread.steerOutcome(id, { signal });
    return true;
  } catch (error) {
    if (isMidcourseError(error, 'steer-not-found') || isMidcourseError(error, 'history-expired')) return false;
    throw error;
  }
}

export async function createOnce(
  { body, keyId, mayCreate }: RouteRequest<{ id?: string }, unknown>,
  prefix: string,
  create: (threadId: string, tenancy: Tenancy) => Promise<unknown>,
): Promise<{ threadId: string }> {
  // With both an id and a key, a retry could not be told from a clash with someone else's thread.
  if (body.id && keyId) throw new Problem('invalid-input', 'Give a new thread either an id or an Idempotency-Key.');
  const threadId = body.id ?? `${prefix}-${keyId ?? randomUUID()}`;
  const tenancy = await mayCreate(threadId);
  try {
    await create(threadId, tenancy);
  } catch (error) {
    if (!keyId || !isMidcourseError(error, 'thread-exists')) throw error;
  }
  return { threadId };
}
