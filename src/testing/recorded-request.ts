import {
  EARLIER_LABEL,
  EVENT_LABEL,
  FENCE,
  MARKER,
  OPERATOR_LABEL,
  OPERATOR_TAG,
  REPORT_LABEL,
  STEER_LABEL,
  SUMMARY_REQUEST,
} from '../core/fence.js';
import { BRIDGE } from '../core/render.js';
import type { Message, ModelInput, ToolMessage } from '../protocol/model.js';
import type { CallStatus } from '../protocol/transcript.js';

/** What the model was given, with the part that is new since its last reply also in plain form. */
export interface RecordedRequest extends ModelInput {
  /** The user's steers, whichever the delivery. */
  steers: string[];
  /** The operator's steers and prompts. */
  operator: string[];
  /** The steers and prompts with the role `event`, without their fence. */
  events: string[];
  /** The runtime asks for a summary, to compact the conversation. */
  asksForSummary: boolean;
  /** The results of the last batch, in the order of its calls, without their fence. */
  results: Pick<ToolMessage, 'tool' | 'text' | 'isError'>[];
  /** The real results of background calls, without their fence. */
  reports: { call: string; tool: string; status: CallStatus; text: string }[];
}

export function recordRequest({ system, tools, messages, delivery }: ModelInput): RecordedRequest {
  const isReply = ({ role, text }: Message): boolean => role === 'assistant' && text !== BRIDGE.text;
  const fresh = messages.slice(messages.findLastIndex(isReply) + 1);
  const said = fresh.flatMap(saidIn).map((text) => text.replace(`${EARLIER_LABEL}\n`, ''));
  const under = (label: string): string[] =>
    said.flatMap((text) => (text.startsWith(`${label}\n`) ? text.slice(label.length + 1) : []));
  return {
    system,
    tools,
    messages,
    delivery,
    asksForSummary: fresh.some(({ role, text }) => role === 'user' && text.includes(SUMMARY_REQUEST)),
    steers: under(STEER_LABEL),
    operator: under(OPERATOR_LABEL).map((text) =>
      inside(text, { open: `<${OPERATOR_TAG}>`, close: `</${OPERATOR_TAG}>` }),
    ),
    events: under(EVENT_LABEL).map((text) => inside(text, FENCE)),
    results: fresh.flatMap(resultIn),
    reports: under(REPORT_LABEL).map(reportOf),
  };
}

const OPENINGS = [MARKER.open, `${EARLIER_LABEL}\n${EVENT_LABEL}`, EVENT_LABEL, REPORT_LABEL];

/** Matches the start of a message that `tool-marker` has appended to a tool result. */
const BEFORE_MERGED = new RegExp(`\n\n(?=(?:${OPENINGS.join('|').replace(/[[\]]/g, '\\$&')})\n)`);

/** The texts in a message other than a tool result, each in the form that the delivery `user-turn` gives it. */
function saidIn({ role, text }: Message): string[] {
  if (role !== 'tool') return [text];
  const [, ...merged] = text.split(BEFORE_MERGED);
  return merged.map((part) => {
    if (!part.startsWith(MARKER.open)) return part;
    const words = inside(part, MARKER);
    return words.replace(`${EARLIER_LABEL}\n`, '').startsWith(OPERATOR_LABEL) ? words : `${STEER_LABEL}\n${words}`;
  });
}

function inside(text: string, { open, close }: { open: string; close: string }): string {
  return text.startsWith(open) ? text.slice(open.length + 1, text.lastIndexOf(`\n${close}`)) : text;
}

function resultIn(message: Message): RecordedRequest['results'] {
  if (message.role !== 'tool') return [];
  const [output = ''] = message.text.split(BEFORE_MERGED, 1);
  return [{ tool: message.tool, text: inside(output, FENCE), isError: message.isError }];
}

function reportOf(report: string): RecordedRequest['reports'][number] {
  const [, call = '', tool = '', status, text = ''] =
    /^The call "(\w+)" of (\S+) .*? status (\w+)\.\n(.*)$/s.exec(report) ?? [];
  return { call, tool, status: status as CallStatus, text: inside(text, FENCE) };
}
