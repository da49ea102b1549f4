import type { Model } from '../protocol/model.js';
import { anthropic } from './anthropic/anthropic.js';
import { CHAT_API } from './openai-chat/openai-chat.js';
import { openaiResponses } from './openai-responses/openai-responses.js';
import type { ProviderOptions } from './provider-options.js';
import { VENDORS, type VendorName } from './vendors.js';
import { createModel } from './wire/create-model.js';

/** Takes `provider/name`, as in `openrouter/some-lab/some-model`. */
export function modelFromName(name: string, options: Omit<ProviderOptions, 'model' | 'client'> = {}): Model {
  const [prefix = '', ...rest] = name.trim().split('/');
  const provider = prefix.toLowerCase();
  const settings = { ...options, model: rest.join('/') };
  if (!settings.model || !Object.hasOwn(VENDORS, provider)) {
    const providers = Object.keys(VENDORS).join(', ');
    throw new TypeError(
      `${JSON.stringify(name)} does not name a model. Write provider/name, with one of: ${providers}.`,
    );
  }
  if (provider === 'anthropic') return anthropic(settings);
  if (provider === 'openai') return openaiResponses(settings);
  return createModel(provider as VendorName, CHAT_API, settings);
}
