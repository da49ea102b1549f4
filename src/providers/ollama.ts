import type { ModelInput } from '../protocol/model.js';
import { ModelError } from '../protocol/model-error.js';
import { jsonBytes } from '../protocol/text.js';
import type { DefaultWindow } from './catalogue.js';
import { addressOf, type ProviderOptions, readVariable, type SdkClient, type VendorName } from './settings.js';

// Ollama drops the oldest messages of an input that is too long, and says nothing. Its chat API can neither turn that
// off, nor tell or set the window. So the guess is small, and the refusal is made here.

/** What Ollama serves by default with less than 24 GB of video memory. */
const LEAST_WINDOW = 4096;
const VARIABLE = 'OLLAMA_CONTEXT_LENGTH';
const BYTES_PER_TOKEN = 4;

/** The models of Ollama's cloud have their full window. */
export function isOwnOllama(provider: VendorName, options: ProviderOptions<SdkClient>): boolean {
  return provider === 'ollama' && !addressOf(provider, options).owner && !/[:-]cloud$/.test(options.model);
}

export function ollamaWindow(): DefaultWindow {
  const given = readVariable(VARIABLE) ?? '0';
  if (!/^\d+$/.test(given)) throw new TypeError(`${VARIABLE} must be a number of tokens, such as 64000.`);
  // To Ollama, 0 means its default.
  return Number(given) > 0
    ? { tokens: Number(given), origin: VARIABLE }
    : { tokens: LEAST_WINDOW, origin: `the least that Ollama serves: set ${VARIABLE} or contextWindow` };
}

/** By an estimate, which leaves out files. */
export function assertFitsOllama({ system, tools, messages }: ModelInput, contextWindow: number): void {
  const said = messages.map((message) => (message.role === 'assistant' ? [message.text, message.calls] : message.text));
  if (jsonBytes([system, tools, said]) / BYTES_PER_TOKEN <= contextWindow) return;
  const message = `The input does not fit Ollama's window of ${contextWindow} tokens. If that is larger, set ${VARIABLE} or contextWindow.`;
  throw new ModelError('overflow', message, { contextWindow });
}
