import { MidcourseError, messageOf } from '../protocol/errors.js';

export const GRPC = {
  invalidArgument: 3,
  notFound: 5,
  permissionDenied: 7,
  resourceExhausted: 8,
  failedPrecondition: 9,
  unimplemented: 12,
  internal: 13,
  unavailable: 14,
  unauthenticated: 16,
} as const;

// A failed handshake has no code of its own. These are the words of OpenSSL, in a client, and of rustls, in a worker.
const CERTIFICATE_REFUSED =
  /alert (certificate|bad certificate|unknown ca|handshake failure|access denied|unsupported certificate)|Alert(Received\(|: )(\w*Certificate|UnknownCA|HandshakeFailure|AccessDenied)/i;
const SERVER_UNTRUSTED =
  /unable to (verify|get)[\w ]* certificate|self.signed certificate|certificate (has expired|is not yet valid)|does not match certificate|Invalid(Peer)? ?Certificate/i;

/** A worker's connection gives the status as text. */
const STATUS_IN_TEXT =
  /code: '?(Unauthenticated|PermissionDenied|The request does not have valid auth|The caller does not have permission)/;

/** The SDK wraps some gRPC errors and not others. */
function statusOf(error: unknown): { code?: number; details?: string } {
  const { code, details, cause } = (error ?? {}) as { code?: unknown; details?: string; cause?: unknown };
  if (typeof code === 'number') return { code, details };
  return cause ? statusOf(cause) : {};
}

export function grpcCodeOf(error: unknown): number | undefined {
  return statusOf(error).code;
}

/** The server's own words, or else the error's. */
export function reasonOf(error: unknown): string {
  return (statusOf(error).details || messageOf(error))
    .replace(/\s+/g, ' ')
    .replace(/ Resolution note: ?$/, '')
    .trim();
}

/** Whether a message was too large for the client's own gRPC, which reports that with the same code as throttling. */
export function isOversized(error: unknown): boolean {
  return grpcCodeOf(error) === GRPC.resourceExhausted && /larger than max|that decompresses to/.test(reasonOf(error));
}

/** Whether the server refused a request for now. It did nothing, and the same request can succeed later. */
export function isThrottled(error: unknown): boolean {
  return grpcCodeOf(error) === GRPC.resourceExhausted && !isOversized(error);
}

export function lacksNamespace(error: unknown): boolean {
  if ((error as Error | undefined)?.name === 'NamespaceNotFoundError') return true;
  return grpcCodeOf(error) === GRPC.notFound && /^Namespace .* is not found/.test(reasonOf(error));
}

/**
 * The error for a namespace that is not found. A server reports the same when it cannot read its database, as while
 * starting, so a namespace that has answered before counts as down. No `cause` is set, since callers would mistake its
 * code for a missing thread or history.
 */
export function missingNamespace(namespace: string, hasAnswered: boolean): MidcourseError {
  if (!hasAnswered) return new MidcourseError('invalid-config', `The server has no namespace "${namespace}".`);
  const message = `The Temporal server no longer finds the namespace "${namespace}". It is starting or cannot read its database, or the namespace was deleted.`;
  return new MidcourseError('server-unreachable', message);
}

/**
 * The error for credentials or a certificate that one side does not accept, which no retry cures. Otherwise undefined.
 */
export function refusal(address: string | undefined, cause: unknown): MidcourseError | undefined {
  const [code, reason] = [grpcCodeOf(cause), reasonOf(cause)];
  const server = `Temporal server${at(address)}`;
  const denied = (message: string): MidcourseError => new MidcourseError('access-denied', message, { cause });
  if (code === GRPC.unauthenticated || code === GRPC.permissionDenied || (!code && STATUS_IN_TEXT.test(reason))) {
    return denied(
      `The ${server} refuses these credentials (${reason}). Check that TEMPORAL_API_KEY or the client certificate has not expired, and that it allows this in TEMPORAL_NAMESPACE.`,
    );
  }
  // Do not match the text of other codes: a user may have written it.
  if (code !== undefined && code !== GRPC.unavailable && code !== GRPC.internal) return undefined;
  if (CERTIFICATE_REFUSED.test(reason)) {
    return denied(
      `The ${server} refuses the client certificate, or wants one (${reason}). Check TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH.`,
    );
  }
  if (!SERVER_UNTRUSTED.test(reason)) return undefined;
  const message = `The certificate of the ${server} is not trusted (${reason}). Name its authority in TEMPORAL_TLS_SERVER_CA_CERT_PATH, and check TEMPORAL_TLS_SERVER_NAME.`;
  return new MidcourseError('server-untrusted', message, { cause });
}

/** The error for a connection that failed, or for the `refusal` behind it. */
export function unreachable(address: string | undefined, cause: unknown): MidcourseError {
  const message = `Cannot reach the Temporal server${at(address)} (${reasonOf(cause)}). Check that it is running, and TEMPORAL_ADDRESS.`;
  return refusal(address, cause) ?? new MidcourseError('server-unreachable', message, { cause });
}

export function throttled(namespace: string, cause: unknown): MidcourseError {
  const reason = reasonOf(cause);
  // The server gives the same code while one workflow is busy, as when it rolls over under a flood.
  const what = /workflow/i.test(reason) ? 'calls to a busy thread' : `the namespace "${namespace}"`;
  return new MidcourseError('throttled', `Temporal is throttling ${what} (${reason}).`, { cause });
}

function at(address: string | undefined): string {
  return address ? ` at ${address}` : '';
}
