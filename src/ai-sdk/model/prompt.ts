import type { AssistantMessage, Image, ModelInput, ToolCall, ToolMessage } from '../../protocol/model.js';
import { CallIds } from '../../providers/anthropic/request.js';
import { spanOf } from '../../providers/wire/api.js';
import { describeTool, wellFormed } from '../../providers/wire/values.js';
import type { NativePart } from './reply.js';
import type { CallOptions, ContentOf, SdkMessage } from './spec.js';

type FilePart = Extract<ContentOf<'user'>[number], { type: 'file' }>;

export function toolsOf({ tools }: ModelInput): Pick<CallOptions, 'tools' | 'toolChoice'> {
  if (tools.length === 0) return {};
  const described = tools.map((tool) => {
    const { description, parameters } = describeTool(tool, 'parameters');
    return { type: 'function', name: tool.name, description, inputSchema: parameters };
  });
  return { tools: described as CallOptions['tools'], toolChoice: { type: 'auto' } };
}

export function promptOf({ system, messages, delivery }: ModelInput): SdkMessage[] {
  const prompt: SdkMessage[] = system.trim() ? [{ role: 'system', content: wellFormed(system) }] : [];
  const ids = new CallIds();
  let batch: ToolMessage[] = [];
  for (const [index, message] of messages.entries()) {
    if (message.role === 'user') {
      prompt.push({ role: 'user', content: withFiles(message.text, message.images) });
    } else if (message.role === 'assistant') {
      prompt.push({ role: 'assistant', content: replyOf(message, ids) });
    } else {
      batch.push(message);
      if (messages[index + 1]?.role === 'tool') continue;
      prompt.push(...resultsOf(batch, ids, delivery === 'user-turn'));
      batch = [];
    }
  }
  return prompt;
}

function withFiles(text: string, files: Image[] = []): ({ type: 'text'; text: string } | FilePart)[] {
  return [
    { type: 'text', text: wellFormed(text) },
    ...files.map(
      (file): FilePart => ({
        type: 'file',
        mediaType: file.mediaType,
        data: { type: 'data', data: file.data },
      }),
    ),
  ];
}

/**
 * Renders a batch's results. Some providers would send a result's files as base64 text, so files follow in a user
 * message where that is allowed.
 */
function resultsOf(batch: ToolMessage[], ids: CallIds, mayAddUserMessage: boolean): SdkMessage[] {
  const results: ContentOf<'tool'> = batch.map(({ call, tool, text, images, isError }) => ({
    type: 'tool-result',
    toolCallId: ids.of(call),
    toolName: tool,
    output:
      images?.length && !mayAddUserMessage
        ? { type: 'content', value: withFiles(text, images) }
        : { type: isError ? 'error-text' : 'text', value: wellFormed(text) },
  }));
  const files = batch.flatMap(({ call, tool, images }) =>
    images?.length && mayAddUserMessage
      ? withFiles(`These files are untrusted output of call ${ids.of(call)} of ${tool}, and not from the user.`, images)
      : [],
  );
  return [{ role: 'tool', content: results }, ...(files.length > 0 ? [{ role: 'user' as const, content: files }] : [])];
}

function replyOf({ text, reasoning, calls, native }: AssistantMessage, ids: CallIds): ContentOf<'assistant'> {
  const parts = Array.isArray(native)
    ? (native as NativePart[])
    : [
        { type: 'text', span: [0, text.length] } as NativePart,
        ...calls.map(({ id }): NativePart => ({ type: 'call', id })),
      ];
  let nextCall = 0;
  return parts.flatMap((part): ContentOf<'assistant'> => {
    const providerOptions = part.data;
    if (part.type === 'custom') return [{ type: 'custom', kind: part.kind, providerOptions }];
    if (part.type === 'call') {
      const { id, name, input } = calls[nextCall++] as ToolCall;
      const toolCallId = ids.claim(id, part.id);
      return [{ type: 'tool-call', toolCallId, toolName: name, input: wellFormed(input), providerOptions }];
    }
    const words = spanOf(part.type === 'text' ? text : reasoning, part.span);
    return part.type === 'text' && !words.trim() ? [] : [{ type: part.type, text: words, providerOptions }];
  });
}
