import { FENCE, MARKER, STEER_LABEL } from '../core/fence.js';
import type { Message, ModelInput, ToolMessage } from '../protocol/model.js';

/** What the model was given, with the part that is new since its last reply also in plain form. */
export interface RecordedRequest extends ModelInput {
  /** The steers that this request delivers, whichever the delivery. */
  steers: string[];
  /** The results of the last batch, in the order of its calls, without their fence. */
  results: Pick<ToolMessage, 'tool' | 'text' | 'isError'>[];
}

const BEFORE_MARKED_STEER = `\n\n${MARKER.open}\n`;

export function recordRequest({ system, tools, messages, delivery }: ModelInput): RecordedRequest {
  const fresh = messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1);
  return { system, tools, messages, delivery, steers: fresh.flatMap(steersIn), results: fresh.flatMap(resultIn) };
}

function steersIn({ role, text }: Message): string[] {
  if (role === 'user') return text.startsWith(`${STEER_LABEL}\n`) ? [text.slice(STEER_LABEL.length + 1)] : [];
  const [, ...marked] = text.split(BEFORE_MARKED_STEER);
  return marked.map((steer) => steer.slice(0, -`\n${MARKER.close}`.length));
}

function resultIn(message: Message): RecordedRequest['results'] {
  if (message.role !== 'tool') return [];
  const [output = ''] = message.text.split(BEFORE_MARKED_STEER, 1);
  const text = output.startsWith(FENCE.open) ? output.slice(FENCE.open.length + 1, -FENCE.close.length - 1) : output;
  return [{ tool: message.tool, text, isError: message.isError }];
}
