import { createHash, timingSafeEqual } from 'node:crypto';
import { MidcourseError } from '../protocol/errors.js';
import { Problem } from './problem.js';
import type { Operation } from './route.js';
import type { Tenancy } from './tenancy.js';

export interface Access {
  /** The request, for its headers. Its body has already been read. */
  request: Request;
  /** `createThread` follows `startJob` and `fork`, with the new thread's id. */
  operation: Operation | 'createThread';
  /** Undefined for `startJob`, `listThreads` and `openapi`. */
  threadId: string | undefined;
  /** The validated fields, such as `agent` and `context`. Empty if there are none, or if they will be refused. */
  body: Record<string, unknown>;
}

/** What a caller can do only if the `authorize` hook grants it by name. */
export interface Privileges {
  /** Speak as the operator or as a system, and edit or withdraw a steer of any role. */
  operator?: boolean;
  /** Speak as a system, and edit or withdraw such a steer. */
  event?: boolean;
  /** Send urgent steers. */
  urgent?: boolean;
  /** Let a waiting call run, also with another input. Denying one needs no grant. */
  approve?: boolean;
  /** Give a deferred call its result, which the model takes for the tool's own. */
  complete?: boolean;
  /** Give the thread to another agent, or name the agent of a fork. */
  handOver?: boolean;
  /** Erase the thread. */
  delete?: boolean;
}

export interface Caller extends Privileges, Tenancy {
  /** The sender to record, in place of the body's `from`. */
  from?: string;
}

/** `true` allows, and so does an object that names a sender, grants a privilege, or fixes labels or a context. Anything else refuses. */
export type Grant = boolean | Caller | 'unauthenticated';

export type Authorize = (access: Access) => Grant | Promise<Grant>;

export const ALL_PRIVILEGES: Required<Privileges> = {
  operator: true,
  event: true,
  urgent: true,
  approve: true,
  complete: true,
  handOver: true,
  delete: true,
};

export async function checkAccess(authorize: Authorize, access: Access): Promise<Caller> {
  const grant = await authorize(access);
  if (grant === true) return {};
  if (grant === 'unauthenticated') throw unauthenticated('The request has no valid credentials.');
  if (grant && typeof grant === 'object' && allows(grant)) return grant;
  const where = access.threadId === undefined ? '' : ` on the thread ${JSON.stringify(access.threadId)}`;
  throw new Problem('forbidden', `The operation ${access.operation} is not allowed${where}.`);
}

/** Whether a grant allows the request. An empty `from` or context means that the hook found no user, so it refuses. */
function allows(caller: Caller): boolean {
  if ('from' in caller) return typeof caller.from === 'string' && caller.from !== '';
  if (Object.keys({ ...caller.labels }).length > 0) return true;
  if (Object.values({ ...caller.context }).some((value) => value !== undefined)) return true;
  return Object.keys(ALL_PRIVILEGES).some((name) => caller[name as keyof Privileges] === true);
}

/**
 * Refuses a request that needs a privilege which the caller lacks. Returns fields that confine the request to what the
 * caller may do.
 */
export function checkPrivileges(
  caller: Caller,
  operation: Operation,
  { role, urgent, agent }: Record<string, unknown>,
): { role?: 'user' } {
  const need = (privilege: keyof Privileges, what: string): void => {
    if (caller[privilege] === true) return;
    throw new Problem('forbidden', `${what} needs the grant "${privilege}", which this caller does not have.`);
  };
  if (operation === 'approve') need('approve', 'Approving a call');
  if (operation === 'fork' && agent !== undefined) need('handOver', "Naming a fork's agent");
  if (operation === 'complete') need('complete', 'Completing a call');
  if (operation === 'handOver' || operation === 'delete') need(operation, 'This operation');
  if (urgent) need('urgent', 'An urgent message');
  if (caller.operator === true) return {};
  if (role === 'operator' || role === 'event') need(role, `The role ${role}`);
  // Only the thread knows a steer's role, so have it check that the steer is a user's.
  return role === undefined && (operation === 'editSteer' || operation === 'withdrawSteer') ? { role: 'user' } : {};
}

export function tokenCheck(token: string): (request: Request) => void {
  if (!/^[!-~]{16,}$/.test(token)) {
    throw new MidcourseError('invalid-config', "The gateway's token needs 16 or more ASCII characters, and no space.");
  }
  // Compare digests, which all have one length, so that the comparison does not reveal the token's length.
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
