import { createHash, timingSafeEqual } from 'node:crypto';
import { MidcourseError } from '../protocol/errors.js';
import { Problem } from './problem.js';
import type { Operation } from './route.js';

export interface Access {
  /** For its headers. The body has been read. */
  request: Request;
  /** `createThread` follows `startJob` and `fork`, with the new thread's id. */
  operation: Operation | 'createThread';
  /** Undefined for `startJob`, `listThreads` and `openapi`. */
  threadId: string | undefined;
  /** The validated fields, such as `agent` and `context`. Empty if there are none, or if they will be refused. */
  body: Record<string, unknown>;
}

/** `true` and `{ from }` allow. That `from` is recorded in place of the body's. Anything else refuses. */
export type Grant = boolean | { from: string } | 'unauthenticated';

export type Authorize = (access: Access) => Grant | Promise<Grant>;

/** Resolves to the sender, if the hook names one. */
export async function checkAccess(authorize: Authorize, access: Access): Promise<string | undefined> {
  const grant = await authorize(access);
  if (grant === true) return undefined;
  if (grant === 'unauthenticated') throw unauthenticated('The request has no valid credentials.');
  if (grant && typeof grant.from === 'string' && grant.from) return grant.from;
  const where = access.threadId === undefined ? '' : ` on the thread ${JSON.stringify(access.threadId)}`;
  throw new Problem('forbidden', `The operation ${access.operation} is not allowed${where}.`);
}

export function tokenCheck(token: string): (request: Request) => void {
  if (!/^[!-~]{16,}$/.test(token)) {
    throw new MidcourseError('invalid-config', "The gateway's token needs 16 or more ASCII characters, and no space.");
  }
  // Digests have one length, so the comparison tells nothing of the token's.
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  const expected = digest(token);
  return ({ headers }) => {
    const [, given = ''] = /^Bearer +(\S+)$/i.exec(headers.get('authorization') ?? '') ?? [];
    if (!timingSafeEqual(digest(given), expected)) throw unauthenticated('Send "Authorization: Bearer <token>".');
  };
}

function unauthenticated(detail: string): Problem {
  return new Problem('unauthenticated', detail, { 'www-authenticate': 'Bearer' });
}
