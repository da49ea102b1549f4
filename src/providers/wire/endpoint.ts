import { ModelError } from '../../protocol/model-error.js';
import type { ProviderOptions } from '../provider-options.js';
import { VENDORS, type VendorName } from '../vendors.js';

/** What is read from a ready SDK client. */
export interface SdkClient {
  baseURL: string;
  apiKey?: unknown;
}

export interface Endpoint {
  /** Whose address this is, if that is known; else the provider that was asked for. */
  vendor: VendorName;
  baseURL: string;
  apiKey: string | undefined;
  /** Where the key is set, for messages. */
  keySource: string;
}

export function resolveEndpoint(provider: VendorName, options: ProviderOptions<SdkClient>): Endpoint {
  const baseURL = options.client?.baseURL ?? (options.baseURL?.trim() || defaultBaseURL(provider));
  const url = URL.canParse(baseURL) ? new URL(baseURL) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    const variable = provider === 'azure' ? 'AZURE_OPENAI_ENDPOINT' : `${VENDORS[provider].prefix}_BASE_URL`;
    throw new ModelError('not-found', `Set baseURL or ${variable} to an address that starts with http:// or https://.`);
  }
  const owner = (Object.keys(VENDORS) as VendorName[]).find((name) => VENDORS[name].host?.test(url.hostname));
  const vendor = owner ?? provider;
  if (options.client) return { vendor, baseURL, apiKey: undefined, keySource: "the client's credentials" };

  // An address from the environment goes with the key beside it. One in code gets no other vendor's key.
  const { prefix, otherKeyVariable } = VENDORS[options.baseURL ? vendor : provider];
  const keyVariable = `${prefix}_API_KEY`;
  const apiKey = options.apiKey?.trim() || readVariable(keyVariable) || readVariable(otherKeyVariable);
  const keySource = options.apiKey ? 'the apiKey option' : keyVariable;
  if (!apiKey && owner && !options.headers) {
    throw new ModelError('auth', `No API key for ${url.host}. Set ${keyVariable}, or pass apiKey.`);
  }
  if (apiKey && /[^ -~]/.test(apiKey)) {
    throw new ModelError(
      'auth',
      `The API key holds a line break or a character that is not ASCII. Check ${keySource}.`,
    );
  }
  return { vendor, baseURL, apiKey, keySource };
}

export function readVariable(name: string | undefined): string | undefined {
  return (name && process.env[name]?.trim()) || undefined;
}

function defaultBaseURL(provider: VendorName): string {
  const { prefix, baseURL } = VENDORS[provider];
  const resource = provider === 'azure' ? readVariable('AZURE_OPENAI_ENDPOINT') : undefined;
  return (
    readVariable(`${prefix}_BASE_URL`) ?? resource?.replace(/(\/openai(\/v1)?)?\/?$/, '/openai/v1') ?? baseURL ?? ''
  );
}
