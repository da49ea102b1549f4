import { messageOf } from '../protocol/errors.js';
import type { Model, ModelReply } from '../protocol/model.js';
import { gptVersionOf } from './catalogue.js';
import { CHAT_API } from './openai-chat/openai-chat.js';
import { RESPONSES_API } from './openai-responses/openai-responses.js';
import type { ProviderOptions } from './settings.js';
import { createModel } from './wire/create-model.js';

const NEEDS_RESPONSES = /(use|only supported in) \/?v1\/responses|chatCompletion operation does not work/i;

/**
 * An Azure model. It uses the chat API, unless the model refuses tools there. A deployment's name need not reveal the
 * model, so a refusal also switches to Responses.
 */
export function azure(options: ProviderOptions): Model {
  const { model: name, body } = options;
  const responses = createModel('azure', RESPONSES_API, options);
  const reasonsOnlyThere = (gptVersionOf(name) ?? 0) >= 5.6 && body?.reasoning_effort !== 'none';
  if (reasonsOnlyThere || /^(gpt-|o\d).*-(pro|codex)\b/i.test(name)) return responses;

  const chat = createModel('azure', CHAT_API, options);
  let current = chat;
  return {
    ...chat,
    async generate(request): Promise<ModelReply> {
      const asked = current;
      try {
        return await asked.generate(request);
      } catch (error) {
        if (asked === responses || !NEEDS_RESPONSES.test(messageOf(error))) throw error;
        current = responses;
        return responses.generate(request);
      }
    },
  };
}
