import type { OpenAI } from 'openai';
import type { Model } from '../../protocol/model.js';
import type { ProviderOptions } from '../settings.js';
import type { Api, Send } from '../wire/api.js';
import { createModel } from '../wire/create-model.js';
import { type OpenaiClient, openaiClient } from '../wire/openai-client.js';
import { buildChatBody, type ChatQuirk, knownQuirks, QUIRK_SIGNS } from './request.js';
import { ChatReader } from './stream.js';

export const CHAT_API: Api<OpenaiClient, ChatQuirk> = {
  name: 'Chat Completions',
  contextWindow: 128_000,
  async connect(endpoint, ready): Promise<Send> {
    const { completions } = (await openaiClient(endpoint, ready)).chat;
    return (body, options) => completions.create(body as OpenAI.ChatCompletionCreateParams, options).asResponse();
  },
  knownQuirks,
  quirkSigns: QUIRK_SIGNS,
  // The first system message would count as the system prompt.
  operatorMayFollow: (previous, system) => previous !== undefined || system.trim() !== '',
  buildBody: buildChatBody,
  createReader: (onDelta) => new ChatReader(onDelta),
};

/**
 * A model on the Chat Completions API, of OpenAI or of any compatible server. Reasoning goes back in the form in which
 * it came, in a field or in tags such as `<think>`. A tool's files follow the batch in a labelled user message. A
 * stream that ends with `[DONE]` and no finish reason counts as whole, unless it has no answer or half a call.
 */
export function openaiChat(options: ProviderOptions<OpenaiClient>): Model {
  return createModel('openai-chat', CHAT_API, options);
}
