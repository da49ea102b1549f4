export type ErrorCode =
  | 'invalid-input'
  | 'invalid-config'
  | 'thread-not-found'
  | 'thread-closed'
  /** `start` or `fork` was given an id that is taken. */
  | 'thread-exists'
  /** `resume` was called on a thread that is open. */
  | 'thread-open'
  /** An operator reset the thread, so the events read so far are no longer its past. */
  | 'thread-reset'
  /** One more signal would bring the thread too near Temporal's limits. There is room again once it makes progress. */
  | 'thread-full'
  /** The thread's workflow task keeps failing. */
  | 'thread-stuck'
  | 'steer-not-found'
  | 'control-not-found'
  | 'step-not-found'
  | 'file-not-found'
  | 'prompt-rejected'
  | 'job-failed'
  | 'schedule-not-found'
  | 'schedule-exists'
  | 'history-expired'
  /** There is no store, it is down, or it lacks the content. */
  | 'store-unavailable'
  | 'no-worker'
  | 'server-unreachable'
  /** The server's certificate failed verification. */
  | 'server-untrusted'
  /** The server refuses the key or the client's certificate, for everything or for this call. */
  | 'access-denied'
  /** The namespace has stayed at its rate limit. */
  | 'throttled';

/** The error for a refused operation. Branch on `code`; the message is for people. */
export class MidcourseError extends Error {
  override readonly name: string = 'MidcourseError';
  readonly code: ErrorCode;

  /** Matches by shape, because a service may load this class from both `midcourse` and `midcourse-client`. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: a subclass must not match every refusal
    const { prototype } = this;
    return prototype === MidcourseError.prototype
      ? isMidcourseError(value)
      : Object.prototype.isPrototypeOf.call(prototype, value as object);
  }

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Goes by shape, since `instanceof` fails across jest's sandbox and between two copies of the package. */
export function isMidcourseError(error: unknown, code?: ErrorCode): error is MidcourseError {
  const found = error as Partial<MidcourseError> | null | undefined;
  return found?.name === 'MidcourseError' && (code === undefined || found.code === code);
}

export function messageOf(error: unknown): string {
  const message = (error as Partial<Error> | null | undefined)?.message;
  return typeof message === 'string' ? message : String(error);
}
