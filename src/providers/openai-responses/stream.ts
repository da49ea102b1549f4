import type { OpenAI } from 'openai';
import type { JsonObject } from '../../protocol/json.js';
import type { ModelReply } from '../../protocol/model.js';
import { type OnDelta, type ReplyReader, ReplyText, type TextSpan } from '../wire/api.js';
import { ServerFailure } from '../wire/failures.js';
import { chargesOf, tokenCount } from '../wire/values.js';

/** A reply's items, in order. The `function_call` items correspond one for one to the message's calls. */
export type NativeItem =
  | { type: 'reasoning'; id?: string; encrypted: string; summary: TextSpan[] }
  /** From a server of open models. vLLM requires its id, to which no other item is tied. */
  | { type: 'plain_reasoning'; id?: string; span: TextSpan }
  /** The use of one of the provider's own tools. */
  | { type: 'server_call'; id?: string; fields: JsonObject }
  | { type: 'message'; id?: string; span: TextSpan; phase?: string }
  | { type: 'function_call'; id?: string };

interface Event {
  type?: string;
  output_index?: number;
  item_id?: string;
  summary_index?: number;
  delta?: string;
  arguments?: string;
  item?: WireItem;
  response?: WireResponse;
}

interface WireResponse {
  status?: string;
  error?: object | null;
  incomplete_details?: { reason?: string } | null;
  output?: WireItem[] | null;
  usage?: Partial<OpenAI.Responses.ResponseUsage> | null;
}

export class ResponsesReader implements ReplyReader {
  private readonly words: ReplyText;
  private readonly items: OutputItem[] = [];
  private response: WireResponse = {};
  complete = false;

  constructor(onDelta: OnDelta) {
    this.words = new ReplyText(onDelta);
  }

  read(event: Event): void {
    const { item = {}, delta = '' } = event;
    switch (event.type) {
      case 'response.output_item.added':
        this.open(item.type ?? '', event).describe(item);
        break;
      case 'response.output_item.done':
        this.find(item.type ?? '', event).finish(item);
        break;
      case 'response.refusal.delta':
        this.find('message', event).refused = true;
        this.find('message', event).addText(delta);
        break;
      case 'response.output_text.delta':
        this.find('message', event).addText(delta);
        break;
      case 'response.reasoning_text.delta':
      case 'response.reasoning.delta':
        this.find('reasoning', event).addText(delta);
        break;
      case 'response.reasoning_summary_text.delta':
        this.find('reasoning', event).addSummary(event.summary_index ?? 0, delta);
        break;
      case 'response.function_call_arguments.delta':
        this.find('function_call', event).addArguments(delta);
        break;
      case 'response.function_call_arguments.done':
        this.find('function_call', event).finish({ arguments: event.arguments });
        break;
      case 'response.completed':
      case 'response.incomplete':
      case 'response.failed':
        this.finish({ status: event.type.slice('response.'.length), ...event.response });
    }
  }

  /** Some gateways end with `[DONE]` in place of the final response. */
  end(marked: boolean): void {
    this.complete ||= marked && this.items.every((item) => item.isDone) && this.items.some((item) => item.isAnswer);
  }

  reply(): ModelReply {
    const { status, incomplete_details: details, usage } = this.response;
    const rawStop = details?.reason ?? status;
    const refused = rawStop === 'content_filter' || this.items.some((item) => item.refused);
    const native = this.native();
    const has = (type: NativeItem['type']): boolean => Boolean(native?.some((item) => item.type === type));
    return {
      text: this.words.text,
      reasoning: this.words.reasoning,
      calls: this.items
        .filter((item) => item.type === 'function_call')
        .map((item) => ({ name: item.wire.name ?? '', arguments: item.arguments || (item.wire.arguments ?? '') })),
      stop: refused ? 'refusal' : status === 'incomplete' ? 'length' : 'end',
      rawStop,
      usage: {
        inputTokens: tokenCount(usage?.input_tokens),
        outputTokens: tokenCount(usage?.output_tokens),
        cachedTokens: tokenCount(usage?.input_tokens_details?.cached_tokens),
        reasoningTokens: tokenCount(usage?.output_tokens_details?.reasoning_tokens),
        ...chargesOf(usage, usage?.input_tokens_details?.cache_write_tokens),
      },
      ...(this.items.some((item) => item.isServerCall) && { multiPass: true }),
      native,
      ...(has('plain_reasoning') && !has('reasoning') && !has('server_call') && { unsigned: true }),
    };
  }

  private native(): NativeItem[] | undefined {
    const reasoning = this.items.filter((item) => item.type === 'reasoning');
    // An item's id is refused without the reasoning that came before it.
    const withIds = reasoning.length > 0 && reasoning.every((item) => item.wire.encrypted_content);
    const items = this.items.flatMap((item) => item.toNative(withIds) ?? []);
    // And reasoning is refused without an item after it.
    while (items.at(-1)?.type.endsWith('reasoning')) items.pop();
    const isPlain = (item: NativeItem): boolean =>
      item.type === 'function_call' || (item.type === 'message' && !item.phase);
    return items.every(isPlain) ? undefined : items;
  }

  private finish(response: WireResponse): void {
    if (response.error || response.status === 'failed' || response.status === 'cancelled') {
      throw new ServerFailure(response.error ?? `The response ended as ${response.status}.`);
    }
    const unmatched = [...this.items];
    for (const item of response.output ?? []) {
      // Gateways change ids between events, so the fallback is the order within a type.
      const byId = unmatched.findIndex(({ type, wire }) => type === item.type && wire.id === item.id);
      const position = byId >= 0 ? byId : unmatched.findIndex(({ type }) => type === item.type);
      const streamed = position >= 0 ? unmatched.splice(position, 1)[0] : undefined;
      (streamed ?? this.open(item.type ?? '', {})).finish(item);
    }
    this.response = response;
    this.complete = true;
  }

  private open(type: string, event: Event): OutputItem {
    const item = new OutputItem(type, event.output_index, this.words);
    item.describe({ id: event.item_id ?? event.item?.id });
    this.items.push(item);
    return item;
  }

  /** Finds an event's item: by index where both have one, else by id, else the latest of its type. */
  private find(type: string, event: Event): OutputItem {
    const { output_index: index, item_id: id = event.item?.id } = event;
    const isMeant = ({ index: its, wire }: OutputItem): boolean =>
      index !== undefined && its !== undefined ? index === its : !id || !wire.id || id === wire.id;
    return this.items.findLast((item) => item.type === type && isMeant(item)) ?? this.open(type, event);
  }
}

interface WireItem {
  type?: string;
  id?: string;
  name?: string;
  arguments?: string;
  phase?: string | null;
  encrypted_content?: string | null;
  summary?: { text?: string }[] | null;
  content?: { text?: string; refusal?: string }[] | null;
}

/** One item of a reply. A server may send only its deltas, only its closing event, or only the final response. */
class OutputItem {
  readonly wire: WireItem = {};
  arguments = '';
  refused = false;
  isDone = false;
  private closed: JsonObject = {};
  private span: TextSpan | undefined;
  private readonly summary: TextSpan[] = [];

  constructor(
    readonly type: string,
    readonly index: number | undefined,
    private readonly words: ReplyText,
  ) {}

  get isAnswer(): boolean {
    return this.type === 'message' || this.type === 'function_call';
  }

  /** An item that waits for the client's answer has a `call_id`. */
  get isServerCall(): boolean {
    return /_call$|^mcp_list_tools$/.test(this.type) && !this.isAnswer && !this.closed.call_id;
  }

  addText(piece: unknown): void {
    this.span = this.words.extend(this.type === 'message' ? 'text' : 'reasoning', this.span, piece, '\n\n');
  }

  addArguments(piece: string): void {
    this.arguments += piece;
    this.words.reportArguments(piece);
  }

  addSummary(index: number, piece: unknown): void {
    const span = this.words.extend('reasoning', this.summary[index], piece, '\n\n');
    if (span) this.summary[index] = span;
  }

  describe(item: WireItem): void {
    Object.assign(this.wire, Object.fromEntries(Object.entries(item).filter(([, value]) => value)));
  }

  finish(item: WireItem): void {
    this.describe(item);
    this.isDone = true;
    this.closed = item as JsonObject;
    if (typeof item.arguments === 'string') this.words.reportArguments(item.arguments.slice(this.arguments.length));
    this.arguments = item.arguments || this.arguments;
    this.refused ||= Boolean(item.content?.some((part) => part.refusal));
    for (const [index, part] of (item.summary ?? []).entries()) {
      if (!this.summary[index]) this.addSummary(index, part.text);
    }
    const whole = item.content?.map((part) => part.text ?? part.refusal ?? '').join('');
    this.addText(whole?.slice(this.span ? this.span[1] - this.span[0] : 0));
  }

  /**
   * The item in its stored form. Undefined for what a server would refuse: blank text, and reasoning of which it gave
   * only a summary.
   */
  toNative(withId: boolean): NativeItem | undefined {
    const { id, phase, encrypted_content: encrypted } = this.wire;
    const named = withId && id ? { id } : {};
    if (this.type === 'function_call') return { type: 'function_call', ...named };
    if (this.type === 'reasoning' && encrypted) {
      return { type: 'reasoning', ...named, encrypted, summary: this.summary.filter(Boolean) };
    }
    if (this.type === 'reasoning' && this.span) return { type: 'plain_reasoning', ...(id && { id }), span: this.span };
    if (this.isServerCall) {
      const { id: _, ...fields } = this.closed;
      return { type: 'server_call', ...named, fields };
    }
    if (this.type !== 'message' || !this.span || !this.words.text.slice(...this.span).trim()) return undefined;
    return { type: 'message', ...named, span: this.span, ...(phase && { phase }) };
  }
}
