import type { Model } from '../protocol/model.js';
import { checkSettings } from '../protocol/options.js';
import { anthropic } from './anthropic/anthropic.js';
import { azure } from './azure.js';
import { CHAT_API } from './openai-chat/openai-chat.js';
import { openaiResponses } from './openai-responses/openai-responses.js';
import { MODEL_RULES, type ProviderOptions, readVariable, VENDORS, type VendorName } from './settings.js';
import { createModel } from './wire/create-model.js';

/**
 * Takes `provider/name`, as in `openrouter/some-lab/some-model`. `anthropic` uses the Messages API, `openai` the
 * Responses API, and the others the chat API. For `azure`, the name is the deployment's, and GPT-5.6 and later, `pro`
 * and `codex` use Responses.
 */
export function modelFromName(name: string, options: Omit<ProviderOptions, 'model' | 'client'> = {}): Model {
  checkSettings(name, options, MODEL_RULES);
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
  if (provider === 'azure') return azure(settings);
  return createModel(provider as VendorName, CHAT_API, settings);
}

const ANTHROPIC_MODEL = 'claude-sonnet-5-6';
const OPENAI_MODEL = 'gpt-6.2-sol';
/** Later models refuse tools on the chat API while they reason. */
const CHAT_MODEL = 'gpt-5.4';

/** The model that the environment names or implies, if any. */
export function modelFromEnvironment(): Model | undefined {
  const named = readVariable('MIDCOURSE_MODEL');
  if (named) return modelFromName(named);
  if (readVariable('ANTHROPIC_API_KEY')) return modelFromName(`anthropic/${ANTHROPIC_MODEL}`);
  // Compatible servers all have the chat API, and few have the Responses API.
  if (readVariable('OPENAI_BASE_URL')) return modelFromName(`openai-chat/${CHAT_MODEL}`);
  return readVariable('OPENAI_API_KEY') ? modelFromName(`openai/${OPENAI_MODEL}`) : undefined;
}
