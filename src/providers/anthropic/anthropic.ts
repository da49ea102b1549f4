import type { Anthropic } from '@anthropic-ai/sdk';
import type { Model } from '../../protocol/model.js';
import type { Endpoint, ProviderOptions, SdkClient } from '../settings.js';
import type { Api, Send } from '../wire/api.js';
import { createModel } from '../wire/create-model.js';
import { ServerFailure } from '../wire/failures.js';
import { httpFetch } from '../wire/http-fetch.js';
import {
  type AnthropicQuirk,
  buildAnthropicBody,
  DROPS_FILES,
  hasFileToDrop,
  outputLimit,
  QUIRK_SIGNS,
} from './request.js';
import { AnthropicReader } from './stream.js';

/** Typed by shape, so that the clients for Bedrock and Vertex fit, and so does the SDK's ESM build. */
export interface AnthropicClient extends SdkClient {
  messages: { create(body: never, options: never): { asResponse(): Promise<Response> } };
}

const ANTHROPIC_API: Api<AnthropicClient, AnthropicQuirk> = {
  name: 'Messages',
  contextWindow: 200_000,
  outputLimit,
  async connect(endpoint, ready): Promise<Send> {
    const { messages } = (ready ?? (await createClient(endpoint))) as Anthropic;
    return async (body, options) => {
      const response = await messages.create(body as Anthropic.MessageCreateParams, options).asResponse();
      // llama.cpp drops files without an error, so its `server` header is the only sign.
      if (response.headers.get('server') === 'llama.cpp' && hasFileToDrop(body)) throw new ServerFailure(DROPS_FILES);
      return response;
    };
  },
  quirkSigns: QUIRK_SIGNS,
  operatorMayFollow: (previous) => previous !== undefined && previous.role !== 'assistant',
  buildBody: buildAnthropicBody,
  createReader: (onDelta) => new AnthropicReader(onDelta),
};

/**
 * A model on Anthropic's Messages API, with prompt caching. `max_tokens` defaults to a known model's output limit, up
 * to a fifth of its window, and otherwise to 32,000. With a thinking budget, a run of tool calls whose signed thinking
 * was removed, as by a compaction, finishes without thinking.
 */
export function anthropic(options: ProviderOptions<AnthropicClient>): Model {
  return createModel('anthropic', ANTHROPIC_API, options);
}

async function createClient({ baseURL, apiKey }: Endpoint): Promise<AnthropicClient> {
  const { Anthropic } = await import('@anthropic-ai/sdk');
  return new Anthropic({
    // The SDK adds `/v1` itself.
    baseURL: baseURL.replace(/\/v1\/?$/, ''),
    // Without a key the SDK would look for credentials on disk, and send them to this address.
    apiKey: apiKey ?? 'none',
    defaultHeaders: apiKey ? undefined : { authorization: null, 'x-api-key': null },
    fetch: httpFetch,
  });
}
