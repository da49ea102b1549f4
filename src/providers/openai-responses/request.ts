import { createHash } from 'node:crypto';
import type { AssistantMessage, ModelInput, ToolCall, UserMessage } from '../../protocol/model.js';
import type { ProviderOptions } from '../settings.js';
import { BRIDGE, spanOf, type ThreadInput } from '../wire/api.js';
import { dataUrl, isPdf, labelledFiles, PDF_NAME } from '../wire/files.js';
import { describeTool, wellFormed, withServerTools } from '../wire/values.js';
import type { NativeItem } from './stream.js';

export type ResponsesQuirk =
  /** Models without reasoning may refuse to be asked for it. */
  | 'no-encrypted-reasoning'
  | 'no-cache-key'
  /** A call's output may hold no file. */
  | 'text-only-outputs';

export const QUIRK_SIGNS: [ResponsesQuirk, RegExp][] = [
  ['no-encrypted-reasoning', /encrypted content is not supported/i],
  ['no-cache-key', /prompt_cache_key/],
  ['text-only-outputs', /output of tool call should be|\.output\b.{0,60}(expected|be) (a )?(valid )?string/i],
];

type Quirks = ReadonlySet<ResponsesQuirk>;

export function buildResponsesBody(
  input: ThreadInput,
  { model, body = {} }: ProviderOptions<unknown>,
  quirks: Quirks,
): object {
  const include = quirks.has('no-encrypted-reasoning') ? [] : ['reasoning.encrypted_content'];
  // Strict is this API's default, and makes every optional argument required.
  const own = input.tools.map((tool) => ({ type: 'function', ...describeTool(tool, 'parameters'), strict: false }));
  const tools = withServerTools(own, body);
  return {
    store: false,
    prompt_cache_key: quirks.has('no-cache-key') ? undefined : cacheKeyOf(input),
    ...body,
    include: [...new Set([...include, ...((body.include as string[] | undefined) ?? [])])],
    ...(tools.length ? { tools } : { tool_choice: undefined }),
    model,
    stream: true,
    instructions: input.system.trim() ? wellFormed(input.system) : undefined,
    input: renderItems(input, quirks),
  };
}

/** Hashed, since a thread's id can name a customer, and be longer than a key may. */
function cacheKeyOf({ threadId, system, messages }: ThreadInput): string {
  return createHash('sha256')
    .update(threadId ?? system + messages[0]?.text)
    .digest('hex')
    .slice(0, 32);
}

function renderItems({ messages, delivery }: ModelInput, quirks: Quirks): object[] {
  const usedIds = new Set<string>();
  const batchFiles: object[] = [];
  return messages.flatMap((message, index) => {
    if (message.role === 'assistant') return renderAssistant(message, usedIds);
    if (message.role === 'user') {
      return { type: 'message', role: message.operator ? 'developer' : 'user', content: renderContent(message) };
    }
    const result = { type: 'function_call_output', call_id: message.call };
    if (!quirks.has('text-only-outputs')) return { ...result, output: renderContent(message) };
    batchFiles.push(...labelledFiles(message, message.call).flatMap(renderParts));
    const items: object[] = [{ ...result, output: wellFormed(message.text) }];
    if (batchFiles.length === 0 || messages[index + 1]?.role === 'tool') return items;
    if (delivery === 'tool-marker') items.push(...renderAssistant(BRIDGE, usedIds));
    return [...items, { type: 'message', role: 'user', content: batchFiles.splice(0) }];
  });
}

type Content = Pick<UserMessage, 'text' | 'images'>;

function renderContent(content: Content): string | object[] {
  return content.images?.length ? renderParts(content) : wellFormed(content.text);
}

function renderParts({ text, images = [] }: Content): object[] {
  return [
    { type: 'input_text', text: wellFormed(text) },
    ...images.map((file) =>
      isPdf(file)
        ? { type: 'input_file', filename: PDF_NAME, file_data: dataUrl(file) }
        : { type: 'input_image', image_url: dataUrl(file), detail: 'auto' },
    ),
  ];
}

function renderAssistant(message: AssistantMessage, usedIds: Set<string>): object[] {
  const { text, calls, reasoning } = message;
  if (!Array.isArray(message.native)) {
    return [...(text.trim() ? [renderText(wellFormed(text))] : []), ...calls.map((call) => renderCall(call))];
  }
  const items = message.native as NativeItem[];
  // Ids tie reasoning to the items after it, so a reply sends all of its ids or none.
  const idsAreNew = items.map(({ id }) => id && !usedIds.has(id) && usedIds.add(id)).every(Boolean);
  let nextCall = 0;
  return items.map((item) => {
    const id = idsAreNew ? item.id : undefined;
    if (item.type === 'function_call') return renderCall(calls[nextCall++] as ToolCall, id);
    if (item.type === 'message') return renderText(spanOf(text, item.span), id, item.phase);
    if (item.type === 'server_call') return { ...item.fields, id };
    if (item.type === 'plain_reasoning') {
      const content = [{ type: 'reasoning_text', text: spanOf(reasoning, item.span) }];
      return { type: 'reasoning', id: item.id, summary: [], content };
    }
    const summary = item.summary.map((span) => ({ type: 'summary_text', text: spanOf(reasoning, span) }));
    return { type: 'reasoning', id, summary, encrypted_content: item.encrypted };
  });
}

function renderText(text: string, id?: string, phase?: string): object {
  const content = id ? [{ type: 'output_text', text, annotations: [] }] : text;
  return { type: 'message', role: 'assistant', id, status: id && 'completed', phase, content };
}

function renderCall({ id: callId, name, input }: ToolCall, id?: string): object {
  const json = JSON.stringify(wellFormed(input));
  return { type: 'function_call', id, call_id: callId, name, arguments: json, status: 'completed' };
}
