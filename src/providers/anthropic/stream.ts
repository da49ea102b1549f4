import type { Anthropic } from '@anthropic-ai/sdk';
import { isObject, type Json, type JsonObject } from '../../protocol/json.js';
import type { ModelReply, ReportedUsage } from '../../protocol/model.js';
import { type OnDelta, type ReplyReader, ReplyText, spanOf, type TextSpan } from '../wire/api.js';
import { chargesOf, parseJson, tokenCount } from '../wire/values.js';

/** A reply's blocks, in order. The `tool_use` blocks correspond one for one to the message's calls. */
export type NativeBlock =
  | { type: 'thinking'; signature: string; span?: TextSpan }
  | { type: 'redacted_thinking'; data: string }
  | { type: 'text'; span: TextSpan; citations?: Json[] }
  /** The use of one of the provider's own tools, or its result. */
  | { type: 'server'; block: JsonObject }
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
  citations?: Json[] | null;
  citation?: Json;
}

interface Event {
  type?: string;
  index?: number;
  message?: { model?: string; usage?: Usage; content?: Fields[] | null; stop_reason?: string | null };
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
  citations: Json[];
  isClosed?: boolean;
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
  private usage: NonNullable<Usage> = {};
  /** The usage of the requests before each `pause_turn`. */
  private readonly earlier: NonNullable<Usage>[] = [];
  private model = '';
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
    const closed = type === 'content_block_stop' ? this.byIndex.get(index) : undefined;
    if (closed) closed.isClosed = true;
    this.model = message?.model ?? this.model;
    this.stopReason = delta?.stop_reason ?? message?.stop_reason ?? this.stopReason;
    if (type === 'message_stop') this.end(true);
  }

  /**
   * Decides whether the reply is whole. Gateways leave out the stop reason or the last event, and some add that event
   * to a stream that was cut.
   */
  end(marked: boolean): void {
    const hasAnswer = this.words.text.trim() !== '' || this.blocks.some(({ start }) => start.type === 'tool_use');
    const looksWhole = hasAnswer && this.blocks.every(({ isClosed }) => isClosed);
    this.complete ||= this.stopReason !== undefined || (marked && looksWhole);
  }

  resume(): boolean {
    const isPaused = this.stopReason === 'pause_turn' && this.blocks.every(({ start }) => start.type !== 'tool_use');
    if (!isPaused || !this.blocks.some(({ start }) => isServerBlock(start))) return false;
    this.earlier.push(this.usage);
    this.usage = {};
    this.byIndex.clear();
    this.stopReason = undefined;
    this.complete = false;
    return true;
  }

  reply(): ModelReply {
    const { stopReason: rawStop } = this;
    // Open models sign nothing. If Claude's thinking has no signature, it was lost on the way, and the thinking would
    // be refused.
    const signs = /claude/i.test(this.model) || this.blocks.some(({ signature, start }) => signature || start.data);
    const usedServerTool = this.blocks.some(({ start }) => isServerBlock(start));
    const keepsIds = signs || usedServerTool;
    const blocks = this.blocks.flatMap((block) => this.toNative(block, { signs, keepsIds }) ?? []);
    // A message may not end in thinking.
    while (blocks.at(-1)?.type.endsWith('thinking')) blocks.pop();
    const hasThought = blocks.some(({ type }) => type.endsWith('thinking'));
    return {
      text: this.words.text,
      reasoning: this.words.reasoning,
      calls: this.blocks
        .filter(({ start }) => start.type === 'tool_use')
        .map(({ start, json }) => ({ name: start.name ?? '', arguments: json || initialArguments(start) })),
      stop: STOPS[rawStop ?? ''] ?? 'end',
      rawStop,
      usage: totalOf([...this.earlier, this.usage]),
      ...(usedServerTool && { multiPass: true }),
      native: usedServerTool || hasThought ? blocks : undefined,
      ...(hasThought && !keepsIds && { unsigned: true }),
    };
  }

  private open(start: Fields): Block {
    const block = { start, signature: '', json: '', citations: [...(start.citations ?? [])] };
    this.blocks.push(block);
    this.add(block, start);
    this.words.reportArguments(initialArguments(start));
    return block;
  }

  private add(block: Block, fields: Fields): void {
    // Citations divide one sentence among several blocks.
    const separator = isServerBlock(this.blocks.at(-2)?.start ?? {}) ? '\n\n' : '';
    block.span = this.words.extend('text', block.span, fields.text, separator);
    if (fields.citation) block.citations.push(fields.citation);
    block.span = this.words.extend('reasoning', block.span, fields.thinking, '\n\n');
    block.signature += fields.signature ?? '';
    block.json += fields.partial_json ?? '';
    this.words.reportArguments(fields.partial_json);
  }

  /** A block in its stored form. Undefined for what the server would refuse, such as blank text. */
  private toNative(
    { start, span, signature, json, citations }: Block,
    { signs, keepsIds }: { signs: boolean; keepsIds: boolean },
  ): NativeBlock | undefined {
    const { type, id, data } = start;
    // An open model's calls go back under our ids, since Mistral's chat templates refuse the server's.
    if (type === 'tool_use') return { type, id: (keepsIds && id) || '' };
    if (type === 'thinking' && (signs ? signature : span)) return { type, signature, ...(span && { span }) };
    if (type === 'redacted_thinking' && data) return { type, data };
    if (isServerBlock(start)) {
      const input = parseJson(json);
      return { type: 'server', block: { ...start, ...(isObject(input) && { input }) } as JsonObject };
    }
    if (type !== 'text' || !span || !spanOf(this.words.text, span).trim()) return undefined;
    return { type, span, ...(citations.length > 0 && { citations }) };
  }
}

function isServerBlock({ type = '' }: Fields): boolean {
  return /._tool_(use|result)$/.test(type);
}

function totalOf(requests: NonNullable<Usage>[]): ReportedUsage {
  const total: Record<string, number> = {};
  for (const usage of requests) {
    const cachedTokens = tokenCount(usage.cache_read_input_tokens);
    const counts = {
      inputTokens: tokenCount(usage.input_tokens) + tokenCount(usage.cache_creation_input_tokens) + cachedTokens,
      outputTokens: tokenCount(usage.output_tokens),
      cachedTokens,
      reasoningTokens: tokenCount(usage.output_tokens_details?.thinking_tokens),
      ...chargesOf(usage, usage.cache_creation_input_tokens, usage.cache_creation?.ephemeral_1h_input_tokens),
    };
    for (const [name, count] of Object.entries(counts)) total[name] = (total[name] ?? 0) + count;
  }
  return total as Record<keyof ReportedUsage, number>;
}

/**
 * The arguments in a block's start. Every block starts with `{}`, so that counts as none: the call may have been cut
 * before its arguments.
 */
function initialArguments({ input }: Fields): string {
  return Object.keys(input ?? {}).length ? JSON.stringify(input) : '';
}
