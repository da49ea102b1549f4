import { type LanguageModel, wrapLanguageModel } from 'ai';
import { MidcourseError } from '../../protocol/errors.js';
import { LONGEST_TIMER_MS } from '../../protocol/limits.js';
import type { Model, ModelReply, ModelRequest, Price } from '../../protocol/model.js';
import { ModelError } from '../../protocol/model-error.js';
import { BOUND, checkSettings, LIST, POSITIVE, PRICE, RECORD, rule, TEXT } from '../../protocol/options.js';
import { lookUp, sizeAndPrice } from '../../providers/catalogue.js';
import { losesReasoningAtUser } from '../../providers/openai-responses/openai-responses.js';
import { placeOperatorRole } from '../../providers/wire/operator-role.js';
import { classified } from './errors.js';
import { promptOf, toolsOf } from './prompt.js';
import { ReplyReader } from './reply.js';
import type { CallOptions } from './spec.js';

const NUMBER = rule('a number', Number.isFinite);

/** These are passed on with each request. */
const SETTINGS = {
  maxOutputTokens: POSITIVE,
  temperature: NUMBER,
  topP: NUMBER,
  topK: NUMBER,
  presencePenalty: NUMBER,
  frequencyPenalty: NUMBER,
  stopSequences: LIST,
  seed: NUMBER,
  reasoning: TEXT,
  headers: RECORD,
  providerOptions: RECORD,
};

export interface AiSdkModelOptions extends Pick<CallOptions, keyof typeof SETTINGS> {
  /** In tokens. By default from the catalogue, as is the price. */
  contextWindow?: number;
  price?: Price;
  /** How long the model may send nothing before the request counts as stalled. */
  stallTimeoutMs?: number;
}

/** Makes a model of any AI SDK provider one of ours. */
export function fromAiSdkModel(given: Exclude<LanguageModel, string>, options: AiSdkModelOptions = {}): Model {
  if (typeof given?.doStream !== 'function') {
    throw new MidcourseError(
      'invalid-config',
      "fromAiSdkModel needs a provider's language model, as in gateway('vendor/model').",
    );
  }
  checkSettings(given.modelId, options, { ...SETTINGS, contextWindow: POSITIVE, price: PRICE, stallTimeoutMs: BOUND });
  const { contextWindow, price, stallTimeoutMs = 10 * 60_000, ...settings } = options;
  // This brings a model of an earlier version of the interface up to date.
  const model = wrapLanguageModel({ model: given, middleware: [] });
  const id = `${model.provider}/${model.modelId}`;

  async function generate(request: ModelRequest): Promise<ModelReply> {
    request.signal.throwIfAborted();
    // Providers refuse a later system message or move it to the top, so an operator's message is marked only by its
    // label.
    const input = placeOperatorRole(request, () => false);
    const reader = new ReplyReader(request.onDelta);
    const connection = new AbortController();
    const abortSignal = AbortSignal.any([request.signal, connection.signal]);
    const stall = setTimeout(() => connection.abort(), Math.min(stallTimeoutMs, LONGEST_TIMER_MS));
    try {
      const allowed = request.isRerun ? withoutServerTools(settings) : settings;
      const { stream } = await model.doStream({ ...allowed, ...toolsOf(input), prompt: promptOf(input), abortSignal });
      const write = (part: Parameters<ReplyReader['read']>[0]): void => {
        stall.refresh();
        reader.read(part);
      };
      await stream.pipeTo(new WritableStream({ write }), { signal: abortSignal });
      return reader.reply();
    } catch (error) {
      request.signal.throwIfAborted();
      const stalled = `sent nothing for ${stallTimeoutMs / 1000} s. If the model needs longer, raise stallTimeoutMs.`;
      const failure = connection.signal.aborted ? new ModelError('transient', stalled) : error;
      throw await classified(failure, { id, model: given, headers: settings.headers, request: input });
    } finally {
      clearTimeout(stall);
      connection.abort();
    }
  }

  // A provider's name does not say whose server it calls.
  const known = sizeAndPrice({ contextWindow, price }, lookUp(undefined, model.modelId), { tokens: 128_000 });
  const reasoning = Object(settings.providerOptions?.openai);
  const body = { reasoning: { effort: reasoning.reasoningEffort, context: reasoning.reasoningContext } };
  const losesReasoning = model.provider.endsWith('.responses') && losesReasoningAtUser({ model: model.modelId, body });
  return { id, ...known, delivery: losesReasoning ? 'tool-marker' : undefined, account: () => given, generate };
}

/** Anthropic calls the MCP servers that a request names. */
function withoutServerTools<Settings extends Pick<CallOptions, 'providerOptions'>>(settings: Settings): Settings {
  const entries = Object.entries(settings.providerOptions ?? {});
  const providerOptions = Object.fromEntries(entries.map(([name, { mcpServers: _, ...rest }]) => [name, rest]));
  return { ...settings, providerOptions };
}
