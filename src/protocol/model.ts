import type { Json, JsonObject } from './json.js';

/** What a provider implements. It knows its API's wire format, and nothing of Temporal, steers or fences. */
export interface Model {
  /** Names the API and the model, as in `anthropic/some-model`. It is written to history, so it holds no secret. */
  readonly id: string;
  /** In tokens. */
  readonly contextWindow: number;
  readonly price?: Price;
  /** The delivery that suits this model, used if the agent sets none. By default `user-turn`. */
  readonly delivery?: Delivery;
  /** What is assumed about the model, and from which source, in phrases that `midcourse doctor` shows. */
  readonly assumptions?: string[];
  /**
   * Identifies the account. Models with the same id and an identical (`===`) account share a rate limit. By default
   * each model object has its own.
   */
  account?(): unknown;
  /**
   * Whether the chat template renders the turn differently, or fails, once a user message follows a tool result. If
   * undefined, midcourse assumes so when replies have unsigned reasoning.
   */
  rewritesAtUserMessage?(): Promise<boolean | undefined>;
  /**
   * Makes one request, with no retry. Throws a `ModelError`, also for a stream that ends early; anything else thrown
   * counts as a transient fault. Render a message the same way in every request, so that prompt caches hit.
   */
  generate(request: ModelRequest): Promise<ModelReply>;
}

export interface Price extends Rates {
  /** A request with more than `above` tokens of input is charged at that tier's rates, all of it. */
  tiers?: (Rates & { above: number })[];
}

/** US dollars a million tokens. */
export interface Rates {
  input: number;
  output: number;
  /** By default the same as `input`. */
  cachedInput?: number;
  /** By default 1.25 times `input`. */
  cacheWrite?: number;
  /** By default twice `input`. */
  hourCacheWrite?: number;
}

export interface ModelRequest extends ModelInput {
  /** For a server that routes the requests of one conversation to one cache. */
  threadId?: string;
  /** In a rerun nothing may happen for real, so tools that run at the provider must be left out. */
  isRerun?: boolean;
  signal: AbortSignal;
  /**
   * Reports streamed output. `arguments` is the text of tool calls' arguments: readers never see it, and it only serves
   * to estimate the usage of an unfinished reply.
   */
  onDelta(delta: { type: 'text' | 'reasoning' | 'arguments'; text: string }): void;
}

/** Everything that the model is given. Within one prefix, each request's input extends the one before. */
export interface ModelInput<File = Image> {
  /** Empty when the agent has no instructions. */
  system: string;
  tools: ToolSchema[];
  messages: Message<File>[];
  /** With `tool-marker`, no user message follows a tool message here, and a provider must not add one. */
  delivery: Delivery;
}

export type Delivery = 'user-turn' | 'tool-marker';

export interface ToolSchema {
  name: string;
  description: string;
  /** JSON Schema of an object. */
  inputSchema: JsonObject;
}

/** A PNG, JPEG, GIF or WebP image, or a PDF. */
export interface Image {
  mediaType: string;
  /** Base64. */
  data: string;
}

export type Message<File = Image> = UserMessage<File> | AssistantMessage | ToolMessage<File>;

export interface UserMessage<File = Image> {
  role: 'user';
  /** Never blank. */
  text: string;
  images?: File[];
  /**
   * The message is from whoever runs the service. Its text says so too, so a provider may send it as a plain user
   * message.
   */
  operator?: boolean;
}

export interface AssistantMessage {
  role: 'assistant';
  /** May be blank, but only if there are calls. */
  text: string;
  calls: ToolCall[];
  reasoning?: string;
  /** The reply's own `native`, present only while the same model sees the same prefix. */
  native?: Json;
}

/** Each call is followed by exactly one of these, in the order of the calls. */
export interface ToolMessage<File = Image> {
  role: 'tool';
  call: string;
  tool: string;
  /** Never blank. */
  text: string;
  images?: File[];
  /** With `tool-marker`: how many of `images`, at their end, came with steers. */
  filesFromUser?: number;
  isError: boolean;
}

export interface ToolCall {
  /** Ours, not the provider's: nine letters and digits, unique in the thread, and so valid on every API. */
  id: string;
  /** Letters, digits, `_` and `-`, at most 64. */
  name: string;
  input: JsonObject;
}

export interface ModelReply {
  text: string;
  reasoning?: string;
  /** `arguments` is the JSON text as the model wrote it, whole or not. */
  calls: { name: string; arguments: string }[];
  /** `end` whenever the model finished by itself, with calls or without. */
  stop: 'end' | 'length' | 'refusal';
  /** The provider's own word for why it stopped. */
  rawStop?: string;
  usage: ReportedUsage;
  /** The server read the input several times, as for its own tools, so `usage` overstates the conversation's size. */
  multiPass?: boolean;
  /**
   * What the provider needs to send this reply back faithfully, such as signed reasoning. It is stored in history. A
   * request must be valid without it too.
   */
  native?: Json;
  /** `native` holds no signature, and only serves to send `reasoning` back as text. */
  unsigned?: boolean;
}

export interface TokenUsage {
  /** All input, cached or not. */
  inputTokens: number;
  /** All output, reasoning included. */
  outputTokens: number;
  cachedTokens: number;
  reasoningTokens: number;
}

/** One reply's usage, with what else decides its cost. */
export interface ReportedUsage extends TokenUsage {
  /** The part of the input that was written to a cache at a charge. */
  cacheWriteTokens?: number;
  /** The part of `cacheWriteTokens` that went to the one-hour cache. */
  hourCacheWriteTokens?: number;
  /** The server's own figure, which wins over any price. */
  costUsd?: number;
}
