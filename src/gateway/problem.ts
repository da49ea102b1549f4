import { STATUS_CODES } from 'node:http';
import { type ErrorCode, isMidcourseError } from '../protocol/errors.js';

const CLIENT_STATUSES = {
  'invalid-input': 400,
  'thread-not-found': 404,
  'steer-not-found': 404,
  'control-not-found': 404,
  'step-not-found': 404,
  'file-not-found': 404,
  'thread-closed': 409,
  'thread-exists': 409,
  'thread-open': 409,
  'thread-reset': 409,
  'prompt-rejected': 409,
  'history-expired': 410,
  'thread-full': 429,
  'invalid-config': 501,
  'access-denied': 502,
  'server-untrusted': 502,
  'thread-stuck': 503,
  throttled: 503,
  'no-worker': 503,
  'server-unreachable': 503,
  'store-unavailable': 503,
} satisfies Partial<Record<ErrorCode, number>>;

export const STATUSES = {
  ...CLIENT_STATUSES,
  unauthenticated: 401,
  forbidden: 403,
  'route-not-found': 404,
  'method-not-allowed': 405,
  'body-too-large': 413,
  'unsupported-media-type': 415,
  internal: 500,
};

export type ProblemCode = keyof typeof STATUSES;

/** A refusal whose message is fit for a caller. */
export class Problem extends Error {
  readonly code: ProblemCode;
  readonly #headers: Record<string, string>;

  constructor(code: ProblemCode, detail: string, headers: Record<string, string> = {}) {
    super(detail);
    this.code = code;
    this.#headers = headers;
  }

  /** RFC 9457. */
  toJSON(): { title: string | undefined; status: number; code: ProblemCode; detail: string } {
    const status = STATUSES[this.code];
    return { title: STATUS_CODES[status], status, code: this.code, detail: this.message };
  }

  toResponse(): Response {
    const headers = { ...this.#headers, 'content-type': 'application/problem+json' };
    return new Response(JSON.stringify(this), { status: STATUSES[this.code], headers });
  }
}

/** Fixed messages for errors whose own messages can name addresses and folders. */
const PRIVATE_CAUSES: Partial<Record<ProblemCode, string>> = {
  internal: 'The request failed',
  'server-unreachable': 'The Temporal server cannot be reached',
  'server-untrusted': "The gateway does not trust the Temporal server's certificate",
  'access-denied': "The Temporal server refuses the gateway's credentials",
  throttled: 'The Temporal server is at its rate limit',
  'store-unavailable': 'This needs the store, which the gateway cannot use',
};

/** What a caller may not see goes to `onError` instead. */
export function problemOf(error: unknown, onError: (error: unknown) => void): Problem {
  if (error instanceof Problem) return error;
  const code = isMidcourseError(error) && error.code in CLIENT_STATUSES ? (error.code as ProblemCode) : 'internal';
  const what = PRIVATE_CAUSES[code];
  if (!what) return new Problem(code, (error as Error).message);
  onError(error);
  return new Problem(code, `${what}. The gateway's log has the cause.`);
}
