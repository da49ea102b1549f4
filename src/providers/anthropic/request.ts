import type {
  AssistantMessage,
  Image,
  Message,
  ModelInput,
  ToolCall,
  ToolMessage,
  UserMessage,
} from '../../protocol/model.js';
import type { Listing } from '../catalogue.js';
import type { ProviderOptions } from '../settings.js';
import { BRIDGE, spanOf } from '../wire/api.js';
import { isPdf, labelledFiles, leftOutNote, longestSide } from '../wire/files.js';
import { isFromOperator } from '../wire/operator-role.js';
import { cacheMarkOf, describeTool, wellFormed, withServerTools } from '../wire/values.js';
import type { NativeBlock } from './stream.js';

/** The API requires a limit. Every current model allows this one. */
const MAX_TOKENS = 32_000;
/** The share of the window that is still free when a transcript is compacted. */
const OUTPUT_SHARE = 0.2;

export function outputLimit(
  { body = {} }: ProviderOptions<unknown>,
  listing: Listing | undefined,
): { tokens: number; origin: string } {
  if (typeof body.max_tokens === 'number') return { tokens: body.max_tokens, origin: 'your setting' };
  const usual = listing?.output
    ? { tokens: Math.min(listing.output, Math.floor(listing.window * OUTPUT_SHARE)), origin: listing.source }
    : { tokens: MAX_TOKENS, origin: 'the default' };
  const beyondThinking = (Object(body.thinking).budget_tokens ?? 0) + 4096;
  return beyondThinking > usual.tokens ? { tokens: beyondThinking, origin: 'your thinking budget' } : usual;
}

const MB = 1024 * 1024;

/** Limits on one image. They differ between the hosts of this API, so each is learned from a refusal. */
const IMAGE_LIMITS = {
  '5-mb': { sign: /image exceeds 5 MB/i, isOver: ({ data }: Image) => data.length > 5 * MB },
  '10-mb': { sign: /image exceeds 10 MB/i, isOver: ({ data }: Image) => data.length > 10 * MB },
  '8000-pixels': {
    sign: /dimensions exceed max allowed size: 8000/i,
    isOver: (image: Image) => longestSide(image) > 8000,
  },
};

export type AnthropicQuirk =
  | keyof typeof IMAGE_LIMITS
  /** The server silently drops every PDF, and any image within a tool's result. */
  | 'drops-files';

export const DROPS_FILES = 'The server would leave out a file.';

export const QUIRK_SIGNS: [AnthropicQuirk, RegExp][] = [
  ...Object.entries(IMAGE_LIMITS).map(([quirk, { sign }]): [AnthropicQuirk, RegExp] => [quirk as AnthropicQuirk, sign]),
  ['drops-files', new RegExp(DROPS_FILES)],
];

/** Whether a server that drops files would find one to drop. */
export function hasFileToDrop(body: object): boolean {
  const blocks = (body as { messages: WireMessage[] }).messages.flatMap(({ content }) => content);
  const inResults = blocks.flatMap(({ type, content }) => (type === 'tool_result' ? (content as Block[]) : []));
  return blocks.some(({ type }) => type === 'document') || inResults.some(({ type }) => type !== 'text');
}

type Quirks = ReadonlySet<AnthropicQuirk>;
type Block = Record<string, unknown>;

interface WireMessage {
  role: 'user' | 'assistant' | 'system';
  content: Block[];
}

export function buildAnthropicBody(
  input: ModelInput,
  options: ProviderOptions<unknown>,
  quirks: Quirks,
  listing?: Listing,
): object {
  const { model, body = {} } = options;
  const cacheControl = cacheMarkOf(body);
  const thinking = body.thinking as { type?: string } | undefined;
  const system: Block[] = input.system.trim() ? [renderText(input.system)] : [];
  const tools: Block[] = withServerTools(
    input.tools.map((tool) => describeTool(tool, 'input_schema')),
    body,
  );
  const shown = quirks.has('drops-files') ? withFilesAfterResults(input.messages) : input.messages;
  const { messages, answeredEnd } = renderMessages(shown, quirks);

  // The previous request's end is marked too: the server looks only 20 blocks back, and a batch can be longer.
  const cached = [system.length ? system : tools, answeredEnd?.content, messages.at(-1)?.content];
  for (const block of cached.map((blocks) => blocks?.at(-1)))
    if (block && cacheControl) block.cache_control = cacheControl;

  return {
    max_tokens: outputLimit(options, listing).tokens,
    ...body,
    cache_control: undefined,
    ...(thinking?.type === 'enabled' && isInUnsignedTurn(messages) && { thinking: undefined }),
    ...(tools.length ? { tools } : { tool_choice: undefined }),
    model,
    stream: true,
    system: system.length ? system : undefined,
    messages,
  };
}

/**
 * Moves a batch's files to a message after its results. In a shared message, llama.cpp would put the files ahead of the
 * results.
 */
function withFilesAfterResults(messages: Message[]): Message[] {
  const batchFiles: Message[] = [];
  return messages.flatMap((message, index) => {
    if (message.role !== 'tool') return message;
    batchFiles.push(...labelledFiles(message, message.call).map((group): Message => ({ role: 'user', ...group })));
    const result = { ...message, images: undefined };
    const isLast = messages[index + 1]?.role !== 'tool';
    return isLast && batchFiles.length > 0 ? [result, BRIDGE, ...batchFiles.splice(0)] : result;
  });
}

/** With a thinking budget, a run of tool calls must open with signed thinking, which compaction may have removed. */
function isInUnsignedTurn(messages: WireMessage[]): boolean {
  const replies = messages.filter(({ role }) => role === 'assistant').map(({ content }) => content);
  const opening = replies[replies.findLastIndex((blocks) => blocks.every(({ type }) => type !== 'tool_use')) + 1];
  return opening !== undefined && !opening.some(({ type }) => type === 'thinking' || type === 'redacted_thinking');
}

/** `answeredEnd` is the last message of the request that the latest reply answered. */
function renderMessages(messages: Message[], quirks: Quirks): { messages: WireMessage[]; answeredEnd?: WireMessage } {
  const rendered: WireMessage[] = [];
  const ids = new CallIds();
  let answeredEnd: WireMessage | undefined;
  for (const message of messages) {
    const role = message.role === 'assistant' ? 'assistant' : isFromOperator(message) ? 'system' : 'user';
    const last = rendered.at(-1);
    const content = renderBlocks(message, ids, quirks);
    if (role === 'assistant') answeredEnd = last;
    // Only an assistant message may follow a system message, which may have been sent already and so cannot move.
    if (role === 'user' && last?.role === 'system')
      rendered.push({ role: 'assistant', content: renderAssistant(BRIDGE, ids) });
    if (last?.role === role) last.content.push(...content);
    else rendered.push({ role, content });
  }
  dropUnpaired(rendered);
  return { messages: rendered, answeredEnd };
}

/**
 * Drops server tool calls and results that have lost their partner, since the API refuses either alone. A server tool
 * that is called alongside the agent's tools runs at the next request, but only if nothing except their results
 * follows. Its result then opens the next reply, which a compaction can separate from the call.
 */
function dropUnpaired(messages: WireMessage[]): void {
  const replies = messages.filter(({ role }) => role === 'assistant');
  const blocks = replies.flatMap(({ content }) => content);
  const [used, answered] = [new Set(blocks.map(({ id }) => id)), new Set(blocks.map((block) => block.tool_use_id))];
  const after = messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1);
  const mayStillRun = after.every(({ content }) => content.every(({ type }) => type === 'tool_result'));
  for (const reply of replies) {
    reply.content = reply.content.filter(({ type, id, tool_use_id: use }) => {
      if (!String(type).endsWith('_tool_use')) return use === undefined || used.has(use);
      return answered.has(id) || (mayStillRun && reply === replies.at(-1));
    });
    while (String(reply.content.at(-1)?.type).endsWith('thinking')) reply.content.pop();
  }
}

function renderBlocks(message: Message, ids: CallIds, quirks: Quirks): Block[] {
  if (message.role === 'assistant') return renderAssistant(message, ids);
  if (message.role === 'user') return renderContent(message, quirks);
  const isError = message.isError || undefined;
  // An error result may hold text only.
  const flag = message.images?.length ? undefined : isError;
  return [
    { type: 'tool_result', tool_use_id: ids.of(message.call), content: renderContent(message, quirks), is_error: flag },
  ];
}

function renderContent({ text, images = [] }: UserMessage | ToolMessage, quirks: Quirks): Block[] {
  return [renderText(text), ...images.map((file) => renderFile(file, quirks))];
}

function renderFile(file: Image, quirks: Quirks): Block {
  const source = { type: 'base64', media_type: file.mediaType, data: file.data };
  if (isPdf(file) && quirks.has('drops-files')) return renderText(leftOutNote(file, 'this server takes no PDFs'));
  if (isPdf(file)) return { type: 'document', source };
  // One wording for all limits, so that a request does not depend on which of them a worker has learned.
  return [...quirks].some((quirk) => quirk !== 'drops-files' && IMAGE_LIMITS[quirk].isOver(file))
    ? renderText(leftOutNote(file, 'it is too large for this API. One of at most 3.75 MB and 8000 pixels a side fits'))
    : { type: 'image', source };
}

function renderAssistant({ text, calls, reasoning, native }: AssistantMessage, ids: CallIds): Block[] {
  if (!Array.isArray(native)) {
    return [...(text.trim() ? [renderText(text)] : []), ...calls.map((call) => renderCall(call, call.id))];
  }
  let nextCall = 0;
  return (native as NativeBlock[]).map((block) => {
    if (block.type === 'redacted_thinking') return { ...block };
    if (block.type === 'server') return { ...block.block };
    if (block.type === 'text') return { ...renderText(spanOf(text, block.span)), citations: block.citations };
    if (block.type === 'thinking') {
      return { type: 'thinking', thinking: spanOf(reasoning, block.span), signature: block.signature };
    }
    const call = calls[nextCall++] as ToolCall;
    return renderCall(call, ids.claim(call.id, block.id));
  });
}

function renderText(text: string): Block {
  return { type: 'text', text: wellFormed(text) };
}

function renderCall({ name, input }: ToolCall, id: string): Block {
  return { type: 'tool_use', id, name, input: wellFormed(input) };
}

/** A signed reply goes back under the server's own ids, where those are valid and not yet taken. */
export class CallIds {
  private readonly theirs = new Map<string, string>();
  private readonly taken = new Set<string>();

  claim(ours: string, theirs: string): string {
    if (/^[\w-]+$/.test(theirs) && !this.taken.has(theirs)) this.theirs.set(ours, theirs);
    this.taken.add(theirs);
    return this.of(ours);
  }

  of(ours: string): string {
    return this.theirs.get(ours) ?? ours;
  }
}
