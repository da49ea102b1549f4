import type { AzureOpenAI, ClientOptions, OpenAI } from 'openai';
import { type Endpoint, readVariable, type SdkClient, VENDORS } from '../settings.js';
import { httpFetch } from './http-fetch.js';

type Fetch = NonNullable<ClientOptions['fetch']>;

/** Typed by shape, since the types of the SDK's ESM and CommonJS builds do not accept each other. */
export interface OpenaiClient extends SdkClient {
  chat: object;
  responses: object;
}

export async function openaiClient(endpoint: Endpoint, ready: OpenaiClient | undefined): Promise<OpenAI> {
  return ready ? copyClient(ready as AzureOpenAI) : ((await createClient(endpoint)) as OpenAI);
}

function copyClient(ready: AzureOpenAI): OpenAI {
  // A copy of an Azure client forgets these two unless told.
  const { apiVersion, deploymentName: deployment } = ready;
  return ready.withOptions({ fetch: keepErrorBody(Reflect.get(ready, 'fetch')), ...{ apiVersion, deployment } });
}

async function createClient({ vendor, baseURL, apiKey }: Endpoint): Promise<OpenaiClient> {
  const { OpenAI } = await import('openai');
  const isOpenai = VENDORS[vendor] === VENDORS.openai;
  // The SDK adds these from OpenAI's variables, whatever the address.
  const withheld = isOpenai ? [] : ['OpenAI-Organization', 'OpenAI-Project', ...customHeaderNames()];
  return new OpenAI({
    baseURL,
    apiKey: apiKey ?? 'none',
    fetch: keepErrorBody(httpFetch),
    defaultHeaders: {
      ...Object.fromEntries(withheld.map((name) => [name, null])),
      authorization: apiKey ? `Bearer ${apiKey}` : null,
    },
  });
}

function customHeaderNames(): string[] {
  return readVariable('OPENAI_CUSTOM_HEADERS')?.match(/(?<=^ *)[\w-]+(?= *:)/gm) ?? [];
}

/** The SDK keeps only the `error` field of a refusal, which Mistral's and Gemini's lack. */
function keepErrorBody(fetch: Fetch): Fetch {
  return async (url, init) => {
    const response = await fetch(url, init);
    if (response.ok) return response;
    const error = await response.text().catch(() => '');
    return Response.json({ error }, { status: response.status, headers: response.headers });
  };
}
