import type { AssistantMessage, Image, ModelInput } from '../../protocol/model.js';
import { LOCAL_SERVERS, type ProviderOptions, type VendorName } from '../settings.js';
import { BRIDGE, spanOf } from '../wire/api.js';
import { dataUrl, isPdf, labelledFiles, leftOutNote, PDF_NAME } from '../wire/files.js';
import { isFromOperator } from '../wire/operator-role.js';
import { cacheMarkOf, describeTool, wellFormed, withServerTools } from '../wire/values.js';
import { type ChatNative, detailTextField } from './stream.js';

export type ChatQuirk =
  /** Every assistant message needs `reasoning_content`, also one that another model wrote. */
  | 'needs-reasoning'
  /** The first call of every assistant message needs a thought signature. */
  | 'needs-signature'
  | 'refuses-reasoning'
  | 'refuses-stream-options'
  | 'refuses-cache-marks'
  | 'refuses-pdf'
  | 'pdf-as-image'
  | 'pdf-as-document'
  /** The chat template refuses two user messages in a row. */
  | 'alternating-roles'
  /** The model writes broken calls unless earlier ids read `functions.NAME:N`. */
  | 'numbered-ids';

const BY_VENDOR: Partial<Record<VendorName, ChatQuirk[]>> = {
  deepseek: ['needs-reasoning', 'refuses-pdf'],
  kimi: ['needs-reasoning', 'numbered-ids', 'refuses-pdf'],
  gemini: ['needs-signature', 'pdf-as-image'],
  groq: ['refuses-reasoning', 'refuses-pdf'],
  mistral: ['refuses-reasoning', 'refuses-stream-options', 'pdf-as-document'],
};

export function knownQuirks(vendor: VendorName, model: string): ChatQuirk[] {
  const ofModel: ChatQuirk[] = /kimi/i.test(model) ? ['numbered-ids'] : [];
  return BY_VENDOR[vendor] ?? (LOCAL_SERVERS.includes(vendor) ? [...ofModel, 'refuses-pdf'] : ofModel);
}

export const QUIRK_SIGNS: [ChatQuirk, RegExp][] = [
  ['needs-reasoning', /reasoning_content.{0,40}(must be passed back|is missing)|missing .?reasoning_content/i],
  ['needs-signature', /missing a .?thought_signature/i],
  ['refuses-stream-options', /stream_options|include_usage/],
  ['refuses-cache-marks', /cache_control/],
  ['alternating-roles', /roles must alternate|successive user/i],
];

type Quirks = ReadonlySet<ChatQuirk>;
type WireMessage = { role: string } & Record<string, unknown>;

/** What Gemini accepts on a call that it did not sign. */
const UNSIGNED = { google: { thought_signature: 'skip_thought_signature_validator' } };

export function buildChatBody(input: ModelInput, options: ProviderOptions<unknown>, quirks: Quirks): object {
  const own = input.tools.map((tool) => ({ type: 'function', function: describeTool(tool, 'parameters') }));
  const tools = withServerTools(own, options.body);
  const messages = renderMessages(input, quirks);
  const isClaude = /claude/i.test(options.model);
  const mark = isClaude && !quirks.has('refuses-cache-marks') ? cacheMarkOf(options.body) : undefined;
  if (mark) markForCache(messages, mark);
  return {
    stream_options: quirks.has('refuses-stream-options') ? undefined : { include_usage: true },
    ...options.body,
    ...(isClaude && { cache_control: undefined }),
    // These fields are refused without tools, as when a transcript is summarised.
    ...(tools.length ? { tools } : { tools: undefined, tool_choice: undefined, parallel_tool_calls: undefined }),
    model: options.model,
    stream: true,
    messages,
  };
}

/**
 * Sets cache marks at the same places as on the Messages API. Only content parts can be marked, so all these messages
 * use parts, to keep one form across requests.
 */
function markForCache(messages: WireMessage[], mark: unknown): void {
  for (const message of messages) {
    const { role, content } = message;
    if (role !== 'assistant' && typeof content === 'string') message.content = [{ type: 'text', text: content }];
  }
  const answeredEnd = messages[messages.findLastIndex(({ role }) => role === 'assistant') - 1];
  for (const message of [messages[0]?.role === 'system' ? messages[0] : undefined, answeredEnd, messages.at(-1)]) {
    const parts: Record<string, unknown>[] = Array.isArray(message?.content) ? message.content : [];
    const part = parts.findLast(({ type }) => type === 'text');
    if (part) part.cache_control = mark;
  }
}

function renderMessages({ system, messages, delivery }: ModelInput, quirks: Quirks): WireMessage[] {
  const wire: WireMessage[] = system.trim() ? [{ role: 'system', content: wellFormed(system) }] : [];
  const numberedIds = new Map<string, string>();
  const wireId = (id: string): string => numberedIds.get(id) ?? id;
  let batchFiles: object[] = [];

  function addUser(content: unknown): void {
    const previous = wire.at(-1)?.role;
    if (previous === 'tool' ? delivery === 'tool-marker' : previous === 'user' && quirks.has('alternating-roles')) {
      wire.push(renderAssistant(BRIDGE, wireId, quirks));
    }
    wire.push({ role: 'user', content });
  }

  for (const [index, message] of messages.entries()) {
    if (message.role === 'assistant') {
      for (const { id, name } of quirks.has('numbered-ids') ? message.calls : []) {
        numberedIds.set(id, `functions.${name}:${numberedIds.size}`);
      }
      wire.push(renderAssistant(message, wireId, quirks));
    } else if (isFromOperator(message)) {
      // OpenAI reads this as `developer`, which few other servers know.
      wire.push({ role: 'system', content: wellFormed(message.text) });
    } else if (message.role === 'user') {
      const text = wellFormed(message.text);
      addUser(message.images?.length ? withFiles(text, message.images, quirks) : text);
    } else {
      const id = wireId(message.call);
      wire.push({ role: 'tool', tool_call_id: id, content: wellFormed(message.text) });
      // A tool message holds text only, so files follow the batch's last result.
      batchFiles.push(...labelledFiles(message, id).flatMap(({ text, images }) => withFiles(text, images, quirks)));
      if (batchFiles.length && messages[index + 1]?.role !== 'tool') {
        addUser(batchFiles);
        batchFiles = [];
      }
    }
  }
  return wire;
}

function withFiles(text: string, files: Image[], quirks: Quirks): object[] {
  return [{ type: 'text', text }, ...files.map((file) => renderFile(file, quirks))];
}

function renderFile(file: Image, quirks: Quirks): object {
  if (!isPdf(file) || quirks.has('pdf-as-image')) return { type: 'image_url', image_url: { url: dataUrl(file) } };
  if (quirks.has('refuses-pdf')) return { type: 'text', text: leftOutNote(file, 'this server takes no PDFs') };
  if (quirks.has('pdf-as-document')) return { type: 'document_url', document_url: dataUrl(file) };
  return { type: 'file', file: { filename: PDF_NAME, file_data: dataUrl(file) } };
}

function renderAssistant(message: AssistantMessage, wireId: (id: string) => string, quirks: Quirks): WireMessage {
  const native = (message.native ?? {}) as ChatNative;
  const calls = message.calls.map(({ id, name, input }, index) => ({
    id: wireId(id),
    type: 'function',
    function: { name, arguments: JSON.stringify(wellFormed(input)) },
    extra_content: native.callExtras?.[index] ?? (index === 0 && quirks.has('needs-signature') ? UNSIGNED : undefined),
  }));
  const { wrapping } = native;
  const content = (wrapping ? wrapping.join(message.reasoning ?? '') : '') + message.text;
  const wire: WireMessage = {
    role: 'assistant',
    content: content.trim() ? wellFormed(content) : null,
    tool_calls: calls.length ? calls : undefined,
    extra_content: native.extra,
    reasoning_details: native.details?.map(({ fields, span, call }) => ({
      ...fields,
      ...(span && { [detailTextField(fields)]: spanOf(message.reasoning, span) }),
      ...(call !== undefined && { id: calls[call]?.id }),
    })),
  };
  const field = quirks.has('needs-reasoning') ? 'reasoning_content' : !quirks.has('refuses-reasoning') && native.field;
  // Kimi takes an empty string for a missing one.
  if (field) wire[field] = wellFormed(message.reasoning || ' ');
  return wire;
}
