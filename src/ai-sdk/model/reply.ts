import type { Json } from '../../protocol/json.js';
import type { ModelReply } from '../../protocol/model.js';
import { ModelError } from '../../protocol/model-error.js';
import { type OnDelta, ReplyText, type TextSpan } from '../../providers/wire/api.js';
import { chargesOf, tokenCount } from '../../providers/wire/values.js';
import type { ProviderData, StreamPart } from './spec.js';

/** A reply's `native` lists these in the model's order. `data` is what the provider wants back, such as a signature. */
export type NativePart = (Words | { type: 'call'; id: string } | { type: 'custom'; kind: `${string}.${string}` }) & {
  data?: ProviderData;
};

interface Words {
  type: 'text' | 'reasoning';
  span?: TextSpan;
}

/** Gathers one reply from a provider's stream. */
export class ReplyReader {
  readonly #words: ReplyText;
  readonly #parts: NativePart[] = [];
  readonly #open = new Map<string, Words & NativePart>();
  readonly #calls: ModelReply['calls'] = [];
  #finish: Extract<StreamPart, { type: 'finish' }> | undefined;

  constructor(onDelta: OnDelta) {
    this.#words = new ReplyText(onDelta);
  }

  read(part: StreamPart): void {
    switch (part.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        return this.#addWords('text', part);
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        return this.#addWords('reasoning', part);
      case 'tool-input-delta':
        return this.#words.reportArguments(part.delta);
      case 'tool-call':
        if (part.providerExecuted) return;
        this.#calls.push({ name: part.toolName, arguments: part.input });
        this.#parts.push({ type: 'call', id: part.toolCallId, data: part.providerMetadata });
        return;
      case 'custom':
        this.#parts.push({ type: 'custom', kind: part.kind, data: part.providerMetadata });
        return;
      case 'finish':
        this.#finish = part;
        return;
      case 'error':
        throw part.error;
    }
  }

  #addWords(
    type: Words['type'],
    piece: { type: string; id: string; delta?: string; providerMetadata?: ProviderData },
  ): void {
    const key = `${type} ${piece.id}`;
    const known = this.#open.get(key);
    const part = known ?? { type };
    if (!known) this.#parts.push(part);
    this.#open.set(key, part);
    part.span = this.#words.extend(type, part.span, piece.delta, type === 'reasoning' ? '\n\n' : '');
    part.data = piece.providerMetadata ?? part.data;
    // Some providers use an id again.
    if (piece.type.endsWith('-end')) this.#open.delete(key);
  }

  reply(): ModelReply {
    const { finishReason, usage } = this.#finish ?? {};
    // Providers also send a finish for a stream that was cut, but without a reason from the server.
    const isCut = finishReason?.unified === 'other' && !finishReason.raw;
    if (!finishReason || isCut) throw new ModelError('transient', 'ended its stream before the reply was whole.');
    const { unified, raw } = finishReason;
    if (unified === 'error' || unified === 'interrupted') {
      throw new ModelError('transient', `ended its reply with the reason ${raw ?? unified}.`);
    }
    const { text, reasoning } = this.#words;
    return {
      text,
      ...(reasoning && { reasoning }),
      calls: this.#calls,
      stop: unified === 'length' ? 'length' : unified === 'content-filter' ? 'refusal' : 'end',
      rawStop: raw,
      usage: {
        inputTokens: tokenCount(usage?.inputTokens.total),
        outputTokens: tokenCount(usage?.outputTokens.total),
        cachedTokens: tokenCount(usage?.inputTokens.cacheRead),
        reasoningTokens: tokenCount(usage?.outputTokens.reasoning),
        ...chargesOf(
          usage?.raw,
          usage?.inputTokens.cacheWrite,
          Object(usage?.raw?.cache_creation).ephemeral_1h_input_tokens,
        ),
      },
      ...(this.#parts.some(({ type, data }) => data || type === 'reasoning') && { native: this.#parts as Json }),
    };
  }
}
