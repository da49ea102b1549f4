import type { Anthropic } from '@anthropic-ai/sdk';
import type { Json } from '../../protocol/json.js';
import type { ModelReply } from '../../protocol/model.js';
import { type OnDelta, type ReplyReader, ReplyText, spanOf, type TextSpan } from '../wire/api.js';
import { chargesOf, tokenCount } from '../wire/values.js';

/** A signed reply's blocks in their order. The calls among them stand for the message's calls, one for one. */
export type NativeBlock =
  | { type: 'thinking'; signature: string; span?: TextSpan }
  | { type: 'redacted_thinking'; data: string }
  | { type: 'text'; span: TextSpan }
  | { type: 'tool_use'; id: string };

/** The fields of a block's start and of its deltas. */
interface Fields {
  type?: string;
  id?: string;
  name?: string;
  input?: Json;
  data?: string;
  text?: string;
  thinking?: string;
  signature?: string;
  partial_json?: string;
}

interface Event {
  type?: string;
  index?: number;
  message?: { usage?: Usage; content?: Fields[] | null; stop_reason?: string | null };
  content_block?: Fields;
  delta?: Fields & { stop_reason?: string | null };
  usage?: Usage;
}

type Usage = Partial<Anthropic.Usage> | null;

interface Block {
  start: Fields;
  span?: TextSpan;
  signature: string;
  json: string;
}

const STOPS: Record<string, ModelReply['stop']> = {
  max_tokens: 'length',
  model_context_window_exceeded: 'length',
  pause_turn: 'length',
  schema_enforcement_failed: 'length',
  refusal: 'refusal',
};

export class AnthropicReader implements ReplyReader {
  private readonly words: ReplyText;
  private readonly blocks: Block[] = [];
  private readonly byIndex = new Map<number | undefined, Block>();
  private readonly usage: NonNullable<Usage> = {};
  private stopReason: string | undefined;
  complete = false;

  constructor(onDelta: OnDelta) {
    this.words = new ReplyText(onDelta);
  }

  read({ type, index, message, content_block: start, delta, usage }: Event): void {
    // Later figures replace earlier ones, but gateways fill those that they lack with null or 0.
    for (const [name, value] of Object.entries(usage ?? message?.usage ?? {})) {
      if (value) Object.assign(this.usage, { [name]: value });
    }
    for (const block of message?.content ?? []) this.open(block);
    if (type === 'content_block_start' && start) this.byIndex.set(index, this.open(start));
    if (type === 'content_block_delta' && delta) {
      const block = this.byIndex.get(index) ?? this.open({ type: delta.type?.replace('_delta', '') });
      this.byIndex.set(index, block);
      this.add(block, delta);
    }
    this.stopReason = delta?.stop_reason ?? message?.stop_reason ?? this.stopReason;
    this.complete ||= type === 'message_stop' && this.stopReason !== undefined;
  }

  reply(): ModelReply {
    const { usage, stopReason: rawStop } = this;
    const cachedTokens = tokenCount(usage.cache_read_input_tokens);
    const blocks = this.blocks.flatMap((block) => this.toNative(block) ?? []);
    // A message may not end in thinking.
    while (blocks.at(-1)?.type.endsWith('thinking')) blocks.pop();
    return {
      text: this.words.text,
      reasoning: this.words.reasoning,
      calls: this.blocks
        .filter(({ start }) => start.type === 'tool_use')
        .map(({ start, json }) => ({ name: start.name ?? '', arguments: json || initialArguments(start) })),
      stop: STOPS[rawStop ?? ''] ?? 'end',
      rawStop,
      usage: {
        inputTokens: tokenCount(usage.input_tokens) + tokenCount(usage.cache_creation_input_tokens) + cachedTokens,
        outputTokens: tokenCount(usage.output_tokens),
        cachedTokens,
        reasoningTokens: tokenCount(usage.output_tokens_details?.thinking_tokens),
        ...chargesOf(usage, usage.cache_creation_input_tokens, usage.cache_creation?.ephemeral_1h_input_tokens),
      },
      native: blocks.some(({ type }) => type.endsWith('thinking')) ? blocks : undefined,
    };
  }

  private open(start: Fields): Block {
    const block = { start, signature: '', json: '' };
    this.blocks.push(block);
    this.add(block, start);
    this.words.reportArguments(initialArguments(start));
    return block;
  }

  private add(block: Block, fields: Fields): void {
    block.span = this.words.extend('text', block.span, fields.text);
    block.span = this.words.extend('reasoning', block.span, fields.thinking, '\n\n');
    block.signature += fields.signature ?? '';
    block.json += fields.partial_json ?? '';
    this.words.reportArguments(fields.partial_json);
  }

  /** Nothing for what the server would refuse: blank text and unsigned thinking. */
  private toNative({ start: { type, id, data }, span, signature }: Block): NativeBlock | undefined {
    if (type === 'tool_use') return { type, id: id ?? '' };
    if (type === 'thinking' && signature) return { type, signature, ...(span && { span }) };
    if (type === 'redacted_thinking' && data) return { type, data };
    return type === 'text' && span && spanOf(this.words.text, span).trim() ? { type, span } : undefined;
  }
}

/** A block opens with `{}` whatever follows, so that says nothing of a call that was cut before its arguments. */
function initialArguments({ input }: Fields): string {
  return Object.keys(input ?? {}).length ? JSON.stringify(input) : '';
}
