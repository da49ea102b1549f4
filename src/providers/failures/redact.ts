import { unescape as decode } from 'node:querystring';
import type { ProviderOptions } from '../provider-options.js';
import type { Endpoint, SdkClient } from '../wire/endpoint.js';

/** Anything shorter is a placeholder, and would match ordinary words. */
const SHORTEST_SECRET = 6;
/** Credentials that only a ready client knows, and the half-masked keys that servers quote. */
const SECRET_SHAPES = /(?<=:\/\/)[^\s/@]+(?=@)|(?<=\b(Bearer|Basic) )[\w.~+/=-]{12,}|\bsk-[\w*.-]{8,}/g;

/** Servers and proxies echo keys, headers and addresses in their errors. */
export function redact(text: string, endpoint: Endpoint, options: ProviderOptions<SdkClient>): string {
  const { username, password, searchParams } = new URL(endpoint.baseURL);
  const headers = Object.values(options.headers ?? {}).map((value) => String(value).trim().replace(/^\w+ /, ''));
  const inAddress = [username, password, decode(password), ...searchParams.values()];
  return [endpoint.apiKey, options.client?.apiKey, ...headers, ...inAddress]
    .filter((secret): secret is string => typeof secret === 'string' && secret.length >= SHORTEST_SECRET)
    .sort((one, other) => other.length - one.length)
    .reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text)
    .replace(SECRET_SHAPES, '[redacted]');
}
