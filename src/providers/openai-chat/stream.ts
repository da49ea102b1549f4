import type { Json, JsonObject } from '../../protocol/json.js';
import type { ModelReply, ReportedUsage } from '../../protocol/model.js';
import { type OnDelta, type ReplyReader, ReplyText, type TextSpan } from '../wire/api.js';
import { ServerFailure } from '../wire/failures.js';
import { chargesOf, tokenCount } from '../wire/values.js';
import { CallAssembler, type CallDelta } from './call-assembler.js';
import { ThinkTags, type Wrapping } from './think-tags.js';

export type ChatNative = {
  /** The field in which the reasoning came, and goes back. */
  field?: 'reasoning_content' | 'reasoning';
  /** Set if the reasoning came within the content. */
  wrapping?: Wrapping;
  /** Gemini's `extra_content`, of the message and of each call. */
  extra?: Json;
  callExtras?: Json[];
  details?: ReasoningDetail[];
};

/** One of OpenRouter's `reasoning_details`. */
export type ReasoningDetail = {
  fields: JsonObject;
  /** Its `text` or `summary`. */
  span?: TextSpan;
  /** The position of the call whose id it bears. */
  call?: number;
};

export function detailTextField(fields: JsonObject): 'summary' | 'text' {
  return fields.type === 'reasoning.summary' ? 'summary' : 'text';
}

interface Chunk {
  choices?: (Choice | null)[] | null;
  usage?: ChatUsage | null;
  x_groq?: { usage?: ChatUsage; error?: Json };
}

interface Choice {
  index?: number;
  delta?: Delta | null;
  /** Sent in place of `delta` by a server that answers in one piece. */
  message?: Delta | null;
  finish_reason?: string | null;
  usage?: ChatUsage | null;
  error?: Json;
}

interface Delta {
  content?: Content;
  refusal?: string | null;
  reasoning_content?: string | null;
  reasoning?: string | null;
  reasoning_details?: JsonObject[] | null;
  tool_calls?: CallDelta[] | null;
  extra_content?: Json;
}

/** Mistral sends lists of parts. */
type Content = string | { type?: string; text?: string; thinking?: Content }[] | null;

const CUT = /length|max_tokens|context_window/i;
const REFUSED = /content_filter|safety|refusal|sensitive|recitation|prohibited|blocklist/i;
const FAILED = /error|abort|insufficient_system_resource/i;

export class ChatReader implements ReplyReader {
  private readonly words: ReplyText;
  private readonly content: ThinkTags;
  private readonly assembler = new CallAssembler();
  private readonly native: ChatNative = {};
  private usage: ChatUsage = {};
  private finishReason: string | undefined;
  private refused = false;
  private endsWithUsage = false;
  complete = false;

  constructor(onDelta: OnDelta) {
    this.words = new ReplyText(onDelta);
    this.content = new ThinkTags(this.words, () => Boolean(this.native.field ?? this.native.details));
  }

  read(chunk: Chunk): void {
    const choice = chunk.choices?.find((candidate) => !candidate?.index);
    const error = choice?.error ?? chunk.x_groq?.error;
    if (error) throw new ServerFailure({ error });
    const delta =
      choice?.delta ??
      (this.words.text || this.content.wrapping || this.assembler.calls.length ? undefined : choice?.message);
    if (delta) this.readDelta(delta);
    const usage = chunk.usage ?? choice?.usage ?? chunk.x_groq?.usage;
    this.endsWithUsage = Boolean(usage?.completion_tokens) && !delta?.content;
    if (usage?.prompt_tokens || usage?.completion_tokens) this.usage = usage;
    const reason = choice?.finish_reason;
    if (!reason) return;
    if (FAILED.test(reason)) throw new ServerFailure(`The reply broke off with finish_reason "${reason}".`);
    // Gateways add a plain "stop" after the real reason.
    if (reason !== 'stop' || !this.finishReason) this.finishReason = reason;
  }

  /**
   * Some gateways put a finish reason on every chunk, and some on none. Others add `[DONE]` to a stream that was cut,
   * which shows only if it holds no answer, or half a call.
   */
  end(marked: boolean): void {
    const looksWhole = this.assembler.calls.length ? this.assembler.endsWithWholeCall() : this.words.text.trim() !== '';
    this.complete ||= Boolean(this.finishReason) || (marked && (this.endsWithUsage || looksWhole));
  }

  reply(): ModelReply {
    const { native, finishReason: rawStop = '' } = this;
    const calls = this.assembler.calls.filter((call) => call.name || call.arguments);
    if (calls.some((call) => call.extra)) native.callExtras = calls.map((call) => call.extra ?? null);
    for (const detail of native.details ?? []) {
      const position = calls.findIndex(({ id }) => id && id === detail.fields.id);
      if (position >= 0) detail.call = position;
    }
    this.content.finish();
    if (this.content.wrapping) native.wrapping = this.content.wrapping;
    if (native.details) delete native.field;
    return {
      text: this.words.text,
      reasoning: this.words.reasoning,
      calls: calls.map((call) => ({ name: call.name, arguments: call.arguments })),
      stop: this.refused || REFUSED.test(rawStop) ? 'refusal' : CUT.test(rawStop) ? 'length' : 'end',
      rawStop,
      usage: toTokenUsage(this.usage),
      ...(this.usage.server_tool_use && { multiPass: true }),
      native: Object.keys(native).length ? native : undefined,
      ...(isUnsigned(native) && { unsigned: true }),
    };
  }

  private readDelta(delta: Delta): void {
    const before = this.words.reasoning.length;
    for (const detail of delta.reasoning_details ?? []) this.readDetail(detail);
    // One piece of reasoning may come in all three fields at once.
    const field = delta.reasoning_content ? 'reasoning_content' : 'reasoning';
    if (delta[field] && this.words.reasoning.length === before) {
      this.words.add('reasoning', delta[field]);
      this.native.field = field;
    }
    this.readContent('text', delta.content);
    this.words.add('text', delta.refusal);
    this.refused ||= Boolean(delta.refusal);
    for (const call of delta.tool_calls ?? []) if (call) this.words.reportArguments(this.assembler.add(call));
    if (delta.extra_content) this.native.extra = delta.extra_content;
  }

  private readContent(type: 'text' | 'reasoning', content: Content | undefined): void {
    if (!Array.isArray(content)) {
      if (type === 'text') this.content.add(content);
      else this.words.add(type, content);
      return;
    }
    for (const part of content) {
      if (part.type === 'thinking') this.readContent('reasoning', part.thinking);
      else this.readContent(type, part.text);
    }
  }

  private readDetail(fragment: JsonObject): void {
    const { [detailTextField(fragment)]: piece, ...fields } = fragment;
    this.native.details ??= [];
    const last = this.native.details.at(-1);
    const isOpen = last && !last.fields.data && !(last.fields.signature && piece);
    const continues = isOpen && last.fields.type === fields.type && last.fields.index === fields.index;
    const detail: ReasoningDetail = continues ? last : { fields: {} };
    if (!continues) this.native.details.push(detail);
    for (const [name, value] of Object.entries(fields)) if (value !== null && value !== '') detail.fields[name] = value;
    const span = this.words.extend('reasoning', detail.span, piece);
    if (span) detail.span = span;
  }
}

/** Whether there is reasoning to send back, and all of it is plain text. */
function isUnsigned({ field, wrapping, details, extra, callExtras }: ChatNative): boolean {
  if (extra || callExtras) return false;
  if (details) return details.every(({ fields }) => fields.type === 'reasoning.text' && !fields.signature);
  return Boolean(field ?? wrapping);
}

interface ChatUsage {
  prompt_tokens?: number;
  completion_tokens?: number;
  total_tokens?: number;
  prompt_tokens_details?: {
    cached_tokens?: number;
    cache_write_tokens?: number;
    /** LiteLLM, as is `cache_creation_input_tokens`. */
    cache_creation_token_details?: { ephemeral_1h_input_tokens?: number } | null;
  } | null;
  cache_creation_input_tokens?: number;
  completion_tokens_details?: { reasoning_tokens?: number } | null;
  /** OpenRouter. */
  server_tool_use?: Json;
  /** DeepSeek, Kimi and Mistral. */
  prompt_cache_hit_tokens?: number;
  cached_tokens?: number;
  num_cached_tokens?: number;
}

function toTokenUsage(usage: ChatUsage): ReportedUsage {
  const inputTokens = tokenCount(usage.prompt_tokens);
  const completion = tokenCount(usage.completion_tokens);
  // Gemini and xAI count reasoning in the total, but not in the completion.
  const uncounted = inputTokens && tokenCount(tokenCount(usage.total_tokens) - inputTokens - completion);
  return {
    inputTokens,
    outputTokens: completion + uncounted,
    cachedTokens: tokenCount(
      usage.prompt_tokens_details?.cached_tokens,
      usage.prompt_cache_hit_tokens,
      usage.cached_tokens,
      usage.num_cached_tokens,
    ),
    reasoningTokens: tokenCount(usage.completion_tokens_details?.reasoning_tokens, uncounted),
    ...chargesOf(
      usage,
      tokenCount(usage.prompt_tokens_details?.cache_write_tokens, usage.cache_creation_input_tokens),
      usage.prompt_tokens_details?.cache_creation_token_details?.ephemeral_1h_input_tokens,
    ),
  };
}
