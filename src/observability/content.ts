import type { Attributes, Span } from '@opentelemetry/api';
import type { Message, ModelInput, ModelReply } from '../protocol/model.js';

/** Adds content to a span only where the user has opted in, by the variable that other GenAI instrumentations read. */
export function addContent(span: Span, content: () => Attributes): void {
  if (!span.isRecording()) return;
  const setting = process.env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT ?? '';
  if (/^(true|span_only|span_and_event)$/i.test(setting)) span.setAttributes(content());
}

/** Only what is new since the previous reply: whole transcripts would make a turn's trace grow with its square. */
export function requestContent({ system, messages }: ModelInput): Attributes {
  const added = messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1);
  const opensTurn = added[0]?.role === 'user';
  return {
    'gen_ai.system_instructions': opensTurn && system ? JSON.stringify([textPart(system)]) : undefined,
    'gen_ai.input.messages': JSON.stringify(added.map((message) => ({ role: message.role, parts: [partOf(message)] }))),
  };
}

export function replyContent({ text, calls }: ModelReply, finishReason: string): Attributes {
  const parts = [...(text ? [textPart(text)] : []), ...calls.map((call) => ({ type: 'tool_call', ...call }))];
  return { 'gen_ai.output.messages': JSON.stringify([{ role: 'assistant', parts, finish_reason: finishReason }]) };
}

function partOf(message: Message): object {
  if (message.role !== 'tool') return textPart(message.text);
  return { type: 'tool_call_response', id: message.call, response: message.text };
}

function textPart(content: string): object {
  return { type: 'text', content };
}
