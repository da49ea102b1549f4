import { messageOf } from '../../protocol/errors.js';
import type { ModelInput } from '../../protocol/model.js';
import { ModelError, type ModelErrorKind } from '../../protocol/model-error.js';
import type { Endpoint } from '../../providers/settings.js';
import { ServerFailure, toModelError } from '../../providers/wire/failures.js';
import { filesIn } from '../../providers/wire/files.js';

interface Context {
  id: string;
  model: object;
  headers: Record<string, string | undefined> | undefined;
  request: ModelInput;
}

/** What a provider refuses by itself, by the error's name. */
const KINDS: Record<string, ModelErrorKind> = {
  AI_LoadAPIKeyError: 'auth',
  AI_LoadSettingError: 'auth',
  AI_NoSuchModelError: 'not-found',
  AI_InvalidArgumentError: 'invalid-request',
  AI_InvalidPromptError: 'invalid-request',
  AI_UnsupportedFunctionalityError: 'invalid-request',
};

/** A stand-in for an unknown address, since only an HTTP error has one. Its origin reads as `null`. */
const NO_ADDRESS = 'about:';

/** A long word of letters and digits that is not the model's name. */
const KEY_SHAPE = /(?=[\w+/-]*\d)(?=[\w+/-]*[a-z])[\w+/-]{20,}/gi;

/** Gives a provider's error its kind, and a message that holds no credential. */
export async function classified(error: unknown, { id, model, headers, request }: Context): Promise<ModelError> {
  const failure = failureOf(error, request);
  const { url } = Object(error);
  const baseURL = URL.canParse(url) ? url : NO_ADDRESS;
  const endpoint = { baseURL, keySource: "the AI SDK provider's credentials" } as Endpoint;
  const keyLike = wordsOf(failure).match(KEY_SHAPE) ?? [];
  const secrets = [
    ...keyLike.filter((word) => !id.includes(word)),
    ...(await headersOf(model)),
    ...Object.values(headers ?? {}),
  ];
  const options = { model: id, headers: Object.fromEntries(secrets.map((secret = '', index) => [index, secret])) };
  const found = toModelError(failure, { id, endpoint, options, request });
  const message = found.message.replace(`${id} at null`, id).replace("the model's body option", "the model's settings");
  return new ModelError(found.kind, message, found);
}

function failureOf(error: unknown, request: ModelInput): unknown {
  const { name, statusCode, responseBody, responseHeaders, data, stack } = Object(error);
  if (name === 'ModelError') return error;
  if (statusCode >= 400) {
    return new ServerFailure(
      [responseBody || data || error, !responseBody && messageOf(error)],
      statusCode,
      new Headers(responseHeaders),
    );
  }
  // What a server reports inside a stream is passed on as a plain value.
  if (!stack) return new ServerFailure(error);
  const message = messageOf(error);
  // The libraries of AWS and Google throw errors of their own.
  const kind = KINDS[name] ?? (!statusCode && /\bcredentials?\b/i.test(message) ? 'auth' : undefined);
  const isAboutFile =
    kind === 'invalid-request' && filesIn(request).length > 0 && /file|image|media type/i.test(message);
  return kind ? new ModelError(isAboutFile ? 'bad-image' : kind, `failed: ${message}`) : error;
}

function wordsOf(error: unknown): string {
  return error ? `${messageOf(error)} ${wordsOf(Object(error).cause)}` : '';
}

/**
 * A model's request headers, for redaction. The interface does not expose a model's key, but the AI SDK's own providers
 * all keep their headers here.
 */
async function headersOf(model: object): Promise<(string | undefined)[]> {
  try {
    const { headers } = Object(model).config;
    return Object.values<string | undefined>(await (typeof headers === 'function' ? headers() : headers));
  } catch {
    return [];
  }
}
