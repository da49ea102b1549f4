import type { Model } from '../protocol/model.js';
import { modelFromName } from './model-from-name.js';
import { readVariable } from './wire/endpoint.js';

const ANTHROPIC_MODEL = 'claude-sonnet-5-6';
const OPENAI_MODEL = 'gpt-5.4';

/** The model that the environment names or implies, if any. */
export function modelFromEnvironment(): Model | undefined {
  const named = readVariable('MIDCOURSE_MODEL');
  if (named) return modelFromName(named);
  if (readVariable('ANTHROPIC_API_KEY')) return modelFromName(`anthropic/${ANTHROPIC_MODEL}`);
  // Compatible servers all have the chat API, and few have the other.
  if (readVariable('OPENAI_BASE_URL')) return modelFromName(`openai-chat/${OPENAI_MODEL}`);
  return readVariable('OPENAI_API_KEY') ? modelFromName(`openai/${OPENAI_MODEL}`) : undefined;
}
