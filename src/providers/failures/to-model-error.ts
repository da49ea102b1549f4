import type { ModelInput } from '../../protocol/model.js';
import { ModelError, type ModelErrorKind } from '../../protocol/model-error.js';
import type { ProviderOptions } from '../provider-options.js';
import type { Endpoint, SdkClient } from '../wire/endpoint.js';
import { classify } from './classify.js';
import { redact } from './redact.js';
import { ServerFailure } from './server-failure.js';

const LONGEST_QUOTE = 800;
const UNREACHABLE =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT|EPROTO|HPE_INVALID_CONSTANT)$|_CERT|CERT_|^ERR_(SSL_WRONG|TLS)|^UNABLE_TO_/;

interface Context {
  id: string;
  endpoint: Endpoint;
  options: ProviderOptions<SdkClient>;
  request: ModelInput;
}

/** The result has no `cause`: an SDK's error can hold headers, and so the key. */
export function toModelError(error: unknown, { id, endpoint, options, request }: Context): ModelError {
  const { origin, pathname } = new URL(endpoint.baseURL);
  const subject = `${id} at ${origin}${pathname.replace(/\/$/, '')}`;
  const quote = (text: string): string =>
    redact(text, endpoint, options)
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .slice(0, LONGEST_QUOTE)
      .toWellFormed();

  if (error instanceof ModelError) return new ModelError(error.kind, `${subject} ${quote(error.message)}`);
  if (error instanceof ServerFailure) {
    const kind = classify(error, request);
    const said = `${subject} answered ${error.status ?? 'with an error'}: ${quote(error.message) || 'no reason given'}`;
    const remedy = advice(kind, endpoint);
    return new ModelError(kind, remedy ? `${said.replace(/\.?$/, '.')} ${remedy}` : said, error);
  }
  const causes = causesOf(error);
  // An SDK's copy of an error from another realm, as under jest, has its code only in its message.
  const code = causes
    .flatMap((cause) => `${cause.code} ${cause.message}`.split(/\W+/))
    .find((word) => UNREACHABLE.test(word));
  if (!code) return new ModelError('transient', `${subject} failed: ${quote(String(causes.at(-1)?.message ?? error))}`);
  const remedy = /CERT|TLS|UNABLE/.test(code)
    ? 'Check the base URL, or trust its certificate with NODE_EXTRA_CA_CERTS.'
    : 'Check the base URL, and that the server is running.';
  return new ModelError('unreachable', `${subject} cannot be reached (${code}). ${remedy}`);
}

function advice(kind: ModelErrorKind, { keySource }: Endpoint): string | undefined {
  const remedies: Partial<Record<ModelErrorKind, string>> = {
    auth: `Check ${keySource}, and its access to this model.`,
    quota: "Add credit or raise the account's limit, or use another key or model.",
    'not-found': 'Check the model name and the base URL.',
    overflow: "Set contextWindow to the model's real window.",
    'message-order': "Set steering.delivery to 'tool-marker'.",
    'bad-image': 'Use a model that reads images, and images in a format and size that it accepts.',
    'invalid-request': "Check the model's body option and the tools' schemas against what this server accepts.",
  };
  return remedies[kind];
}

function causesOf(error: unknown): NodeJS.ErrnoException[] {
  return error && typeof error === 'object' ? [error as Error, ...causesOf((error as Error).cause)] : [];
}
