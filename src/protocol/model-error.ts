export type ModelErrorKind =
  /** Rate limits, overload, 5xx, resets, and streams that stall or are cut: retried for hours. */
  | 'transient'
  /** Nothing listens at the address, or its name is unknown: retried only if this model has answered before. */
  | 'unreachable'
  | 'auth'
  | 'quota'
  /** An unknown model, or an address that does not serve this API. */
  | 'not-found'
  /** The input does not fit the model's window: the transcript is compacted. With the status 413, it has too many bytes or files. */
  | 'overflow'
  /** The server refuses a user message after a tool message: the thread changes to `tool-marker`. */
  | 'message-order'
  /** The server refuses an operator's message in a role of its own: those go as user messages from then on. */
  | 'operator-role'
  /** The server refuses `native` data that was sent back: it is left out from then on. */
  | 'stale-reasoning'
  /** The server refuses an image: those in the transcript are left out from then on. */
  | 'bad-image'
  /** The agent's middleware threw, or gave no reply. */
  | 'middleware'
  | 'invalid-request';

/** The message says what to change, and holds no credential. */
export class ModelError extends Error {
  override readonly name = 'ModelError';
  readonly kind: ModelErrorKind;
  readonly status: number | undefined;
  readonly retryAfterMs: number | undefined;
  /** For an overflow: the model's window in tokens, if the provider has stated it. */
  readonly contextWindow: number | undefined;
  /** For a transient fault: the server is up, but its reply is unreadable or ended too soon. */
  readonly spoilt: 'malformed' | 'cut' | undefined;

  constructor(
    kind: ModelErrorKind,
    message: string,
    details: { status?: number; retryAfterMs?: number; contextWindow?: number; spoilt?: ModelError['spoilt'] } = {},
  ) {
    super(message);
    this.kind = kind;
    this.status = details.status;
    this.retryAfterMs = details.retryAfterMs;
    this.contextWindow = details.contextWindow;
    this.spoilt = details.spoilt;
  }
}

/** Goes by shape, since a config file may load its own copy of the class. */
export function modelErrorKindOf(error: unknown): ModelErrorKind | undefined {
  return (error as Error | undefined)?.name === 'ModelError' ? (error as ModelError).kind : undefined;
}
