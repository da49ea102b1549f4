import type { Model } from '../../protocol/model.js';
import { gptVersionOf } from '../catalogue.js';
import type { ProviderOptions } from '../settings.js';
import type { Api, Send } from '../wire/api.js';
import { createModel } from '../wire/create-model.js';
import { type OpenaiClient, openaiClient } from '../wire/openai-client.js';
import { buildResponsesBody, QUIRK_SIGNS, type ResponsesQuirk } from './request.js';
import { ResponsesReader } from './stream.js';

export const RESPONSES_API: Api<OpenaiClient, ResponsesQuirk> = {
  name: 'Responses',
  contextWindow: 128_000,
  losesReasoningAtUser,
  async connect(endpoint, ready): Promise<Send> {
    const { responses } = await openaiClient(endpoint, ready);
    return (body, options) => responses.create(body, options).asResponse();
  },
  quirkSigns: QUIRK_SIGNS,
  buildBody: buildResponsesBody,
  createReader: (onDelta) => new ResponsesReader(onDelta),
};

/**
 * A model on OpenAI's Responses API. Nothing is stored there: reasoning travels encrypted in the transcript. The
 * o-series and GPT-5 to 5.5 read only the reasoning since the last user message, so their steers go by `tool-marker`,
 * unless `body.reasoning` has `context: 'all_turns'` or `effort: 'none'`.
 */
export function openaiResponses(options: ProviderOptions<OpenaiClient>): Model {
  return createModel('openai', RESPONSES_API, options);
}

/** OpenAI's `reasoning.context` is `current_turn` by default before GPT-5.6, and a user message starts a turn. */
export function losesReasoningAtUser({ model, body }: ProviderOptions<unknown>): boolean {
  const { context = 'auto', effort } = Object(body?.reasoning);
  if (effort === 'none' || context === 'all_turns') return false;
  const version = gptVersionOf(model) ?? 0;
  return context === 'current_turn' || /^o\d/i.test(model) || (version >= 5 && version < 5.6 && !/chat/i.test(model));
}
