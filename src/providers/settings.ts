import { FLAG, isRecord } from '../protocol/fields.js';
import type { Price } from '../protocol/model.js';
import { ModelError } from '../protocol/model-error.js';
import { BOUND, LIST, PRICE, RECORD, type Rules, rule, TEXT } from '../protocol/options.js';

export interface ProviderOptions<Client = never> {
  /** The server's name for the model. */
  model: string;
  /** Defaults to `OPENAI_BASE_URL` or `ANTHROPIC_BASE_URL`, and then to the vendor's. Redirects are not followed. */
  baseURL?: string;
  /**
   * Defaults to `OPENAI_API_KEY` or `ANTHROPIC_API_KEY`, read at the first request. A `baseURL` on another hosted
   * vendor's domain reads that vendor's variable instead.
   */
  apiKey?: string;
  /** In tokens. By default from the catalogue, as is the price. */
  contextWindow?: number;
  price?: Price;
  /**
   * Added to every request's body, such as `temperature`. A field set to `undefined` is left out, which removes a
   * default. For Claude, `cache_control` shapes the cache breakpoints: `{ type: 'ephemeral', ttl: '1h' }` lengthens
   * them, and `null` removes them.
   *
   * `tools` are the provider's own, and join the agent's. Their results are not fenced, and their citations are not
   * part of the answer's text. A tool that needs the client to act, such as computer use, does not work this way.
   */
  body?: Record<string, unknown>;
  headers?: Record<string, string>;
  /**
   * A ready SDK client, which then decides the address and the credentials. Its retries are turned off. It keeps its
   * own `fetch`: Node's reads no proxy variable, and gives up after five silent minutes.
   */
  client?: Client;
  /** How long the server may send nothing at all before the request counts as stalled: 10 minutes by default. */
  stallTimeoutMs?: number;
  /**
   * Whether an operator's words go as a system or developer message. By default, only where that is known to be safe. A
   * message with files, or in a place where the API allows no such role, goes as a labelled user message.
   */
  operatorRole?: boolean;
}

export const MODEL_RULES: Rules<Omit<ProviderOptions, 'model' | 'client'>> = {
  baseURL: TEXT,
  apiKey: TEXT,
  contextWindow: BOUND,
  price: PRICE,
  body: {
    parse(value, name) {
      RECORD.parse(value, name);
      LIST.parse(Object(value).tools ?? [], `${name}.tools`);
    },
  },
  headers: rule(
    'an object of strings',
    (value) => isRecord(value) && Object.values(value as object).every((each) => typeof (each ?? '') === 'string'),
  ),
  stallTimeoutMs: BOUND,
  operatorRole: FLAG,
};

export interface Vendor {
  /** Names the variables `<prefix>_API_KEY` and `<prefix>_BASE_URL`. */
  prefix: string;
  baseURL?: string;
  otherKeyVariable?: string;
  /** Recognises the vendor's own addresses. Those need a key; any other may do without. */
  host?: RegExp;
}

const OPENAI: Vendor = { prefix: 'OPENAI', baseURL: 'https://api.openai.com/v1', host: /(^|\.)api\.openai\.com$/ };

const TABLE = {
  openai: OPENAI,
  'openai-chat': OPENAI,
  anthropic: {
    prefix: 'ANTHROPIC',
    baseURL: 'https://api.anthropic.com',
    otherKeyVariable: 'ANTHROPIC_AUTH_TOKEN',
    host: /^api\.anthropic\.com$/,
  },
  azure: { prefix: 'AZURE_OPENAI', host: /\.(openai|cognitiveservices|services\.ai)\.azure\.com$/ },
  gemini: {
    prefix: 'GEMINI',
    baseURL: 'https://generativelanguage.googleapis.com/v1beta/openai',
    otherKeyVariable: 'GOOGLE_API_KEY',
    host: /^generativelanguage\.googleapis\.com$/,
  },
  mistral: { prefix: 'MISTRAL', baseURL: 'https://api.mistral.ai/v1', host: /\.mistral\.ai$/ },
  deepseek: { prefix: 'DEEPSEEK', baseURL: 'https://api.deepseek.com', host: /^api\.deepseek\.com$/ },
  kimi: { prefix: 'MOONSHOT', baseURL: 'https://api.moonshot.ai/v1', host: /^api\.(moonshot\.(ai|cn)|kimi\.com)$/ },
  groq: { prefix: 'GROQ', baseURL: 'https://api.groq.com/openai/v1', host: /^api\.groq\.com$/ },
  xai: { prefix: 'XAI', baseURL: 'https://api.x.ai/v1', host: /(^|\.)api\.x\.ai$/ },
  openrouter: { prefix: 'OPENROUTER', baseURL: 'https://openrouter.ai/api/v1', host: /(^|\.)openrouter\.ai$/ },
  ollama: { prefix: 'OLLAMA', baseURL: 'http://127.0.0.1:11434/v1', host: /^ollama\.com$/ },
  vllm: { prefix: 'VLLM', baseURL: 'http://127.0.0.1:8000/v1' },
  llamacpp: { prefix: 'LLAMACPP', baseURL: 'http://127.0.0.1:8080/v1' },
} satisfies Record<string, Vendor>;

export type VendorName = keyof typeof TABLE;

export const VENDORS: Record<VendorName, Vendor> = TABLE;

export const LOCAL_SERVERS: VendorName[] = ['ollama', 'vllm', 'llamacpp'];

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

/** Where requests would go as things stand. Unlike `resolveEndpoint`, it never throws. */
export function addressOf(
  provider: VendorName,
  options: ProviderOptions<SdkClient>,
): { baseURL: string; url: URL | undefined; owner: VendorName | undefined } {
  const baseURL = options.client?.baseURL ?? (options.baseURL?.trim() || defaultBaseURL(provider));
  const url = URL.canParse(baseURL) ? new URL(baseURL) : undefined;
  const owner = (Object.keys(VENDORS) as VendorName[]).find((name) => VENDORS[name].host?.test(url?.hostname ?? ''));
  return { baseURL, url, owner };
}

export function resolveEndpoint(provider: VendorName, options: ProviderOptions<SdkClient>): Endpoint {
  const { baseURL, url, owner } = addressOf(provider, options);
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    const variable = provider === 'azure' ? 'AZURE_OPENAI_ENDPOINT' : `${VENDORS[provider].prefix}_BASE_URL`;
    throw new ModelError('not-found', `Set baseURL or ${variable} to an address that starts with http:// or https://.`);
  }
  const vendor = owner ?? provider;
  if (options.client) return { vendor, baseURL, apiKey: undefined, keySource: "the client's credentials" };

  // An address from the environment uses the provider's key. An address given in code never gets another vendor's key.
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
