import type { ThreadEvent } from '../../protocol/events.js';
import type { Json } from '../../protocol/json.js';
import type { Entry, Notes, PromptEntry } from '../../protocol/transcript.js';
import { count, eventLine, marked, todoLines, usageLine } from '../terminal/event-line.js';
import { safeJson, safeLine, safeText } from '../terminal/text.js';
import type { ChatState, WaitingCall } from './state.js';

/** Something to show. Its text may be anyone's, and has not been made safe yet. */
export interface Line {
  /** `exact` is never wrapped at words, which would drop spaces. */
  kind: 'user' | 'reply' | 'detail' | 'notice' | 'problem' | 'exact';
  text: string;
}

/** What an event leaves in the scrollback, given the state before it. `me` is not named as a sender. */
export function linesOf(event: ThreadEvent, state: ChatState, me: string | undefined): Line[] {
  const by = senderLabel('from' in event ? event.from : undefined, me);
  const line = (kind: Line['kind'], text = eventLine(event)): Line[] => (text?.trim() ? [{ kind, text }] : []);
  switch (event.type) {
    case 'turn.started':
      return [promptLine(event, by)];
    case 'steer.delivered': {
      const marks = { ...state.waiting.get(event.id), role: event.role };
      return [
        ...line('detail', state.request ? 'the reply under way was given up' : ''),
        ...line(kindOf(event), `${marked('steer', marks)} at step ${event.step}${by}: ${event.text}`),
      ];
    }
    case 'model.retrying':
      // With no request under way, this event only voids an abandoned reply.
      return state.request ? line('notice') : [];
    case 'steer.withdrawn':
      return line('detail', `taken back${by}: ${state.waiting.get(event.id)?.text ?? event.id}`);
    case 'steer.expired':
    case 'steer.rejected':
    case 'steer.undelivered':
    case 'prompt.rejected':
      return line('problem', `not delivered, as ${event.reason}: ${state.waiting.get(event.id)?.text ?? event.id}`);
    case 'model.finished':
      return line('reply', event.text.trimEnd());
    case 'turn.finished': {
      const { status, steps, usage, reason, output } = event.result;
      const cutOff = line('detail', state.request?.text.trim() ? `unfinished reply: ${state.request.text}` : '');
      const summary = `${status} · ${count(steps, 'step')} · ${usageLine(usage)}`;
      return [
        ...cutOff,
        ...(output === undefined || event.result.text ? [] : line('reply', safeJson(output))),
        ...(status === 'completed' ? line('detail', summary) : line('problem', `${summary}\n${reason ?? ''}`.trim())),
      ];
    }
    case 'approval.decided': {
      const edit = event.input ? ` with the input ${safeJson(event.input)}` : '';
      const why = event.reason ? `: ${event.reason}` : '';
      return line('detail', `${event.tool} ${event.approved ? 'approved' : 'denied'}${by}${edit}${why}`);
    }
    case 'question.answered':
      return line('user', `answer${by}: ${event.text}`);
    case 'notes.changed':
      return notesLines(event.notes);
    case 'tool.started':
    case 'tool.backgrounded':
    case 'tool.deferred':
    case 'tool.completed':
    case 'tool.cancelled':
    case 'workflow.started':
      return line('detail');
    case 'tool.finished':
      return line(event.status === 'ok' ? 'detail' : 'problem');
    case 'child.steered':
      return event.reason ? line('problem') : line('detail', `steer passed on to ${event.threadId}`);
    // Other lines already cover these events.
    case 'model.abandoned':
    case 'tool.reported':
      return [];
    // These show below the scrollback, for as long as they last.
    case 'steer.queued':
    case 'steer.edited':
    case 'steer.kept':
    case 'steer.prompted':
    case 'prompt.queued':
    case 'tool.progress':
    case 'turn.interrupted':
    case 'approval.requested':
    case 'question.asked':
      return [];
    default:
      return line('notice');
  }
}

/** The lines for an entry, in the older part of a thread where only the transcript is read. */
export function entryLines(entry: Entry, me: string | undefined): Line[] {
  const by = senderLabel('from' in entry ? entry.from : undefined, me);
  if (entry.type === 'prompt') return [promptLine(entry, by)];
  if (entry.type === 'steer') return [{ kind: kindOf(entry), text: `${marked('steer', entry)}${by}: ${entry.text}` }];
  if (entry.type === 'reply') return entry.text.trim() ? [{ kind: 'reply', text: entry.text.trimEnd() }] : [];
  if (entry.type !== 'result' && entry.type !== 'report')
    return [{ kind: 'notice', text: `${entry.type}: ${safeLine(entry.text)}` }];
  const text = safeLine(`← ${entry.tool} ${entry.status}: ${safeLine(entry.text, 80)}`, 400);
  return [{ kind: entry.status === 'ok' || entry.status === 'running' ? 'detail' : 'problem', text }];
}

function promptLine(prompt: Omit<PromptEntry, 'type'>, by: string): Line {
  const label = prompt.role ? `${prompt.role}${by}:` : by.trim();
  return { kind: kindOf(prompt), text: label ? `${label} ${prompt.text}` : prompt.text };
}

/** Operators and events get a different margin, so that nothing a user types can pass for their messages. */
function kindOf({ role }: Pick<PromptEntry, 'role'>): Line['kind'] {
  return role ? 'notice' : 'user';
}

export function notesLines(notes: Notes): Line[] {
  const todos = todoLines(notes);
  return [{ kind: 'detail', text: todos.length > 0 ? ['to-do list', ...todos].join('\n') : 'notes changed' }];
}

export function senderLabel(from: string | undefined, me: string | undefined): string {
  return from && from !== me ? ` (${from})` : '';
}

/** All that a person needs in order to reply, with nothing cut. */
export function askLines(ask: WaitingCall): Line[] {
  const { tool, input = {}, child } = ask;
  const whose = child ? ` (child agent ${child})` : '';
  if (ask.state === 'question') return [{ kind: 'notice', text: `The agent${whose} asks: ${input.question}` }];
  const fields = Object.entries(input).map(([name, value]) => `${safeJson(name).slice(1, -1)}:${shown(value)}`);
  return [
    { kind: 'notice', text: `${tool}${whose} needs your approval` },
    { kind: 'exact', text: fields.join('\n') || '(no input)' },
  ];
}

/** Several lines read best as they are, unless that would hide a character. */
function shown(value: Json | undefined): string {
  const isBlock = typeof value === 'string' && value.includes('\n') && safeText(value) === value;
  return isBlock ? `\n${value}`.replaceAll('\n', '\n  ') : ` ${safeJson(value)}`;
}
