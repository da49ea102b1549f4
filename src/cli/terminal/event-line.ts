import type { ThreadEvent } from '../../protocol/events.js';
import type { SteerInput } from '../../protocol/operations.js';
import type { Usage } from '../../protocol/result.js';
import type { Notes } from '../../protocol/transcript.js';
import { safeLine } from './text.js';

const LINE_LENGTH = 400;

/** An event as one line that is safe for a terminal. Nothing for tokens, replies and bookkeeping. */
export function eventLine(event: ThreadEvent): string | undefined {
  const text = describe(event);
  return text && safeLine(text, LINE_LENGTH);
}

export function usageLine({ inputTokens, outputTokens, costUsd }: Usage): string {
  return `${inputTokens} tokens in, ${outputTokens} out${costUsd > 0 ? `, $${costUsd.toFixed(4)}` : ''}`;
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** How a message differs from a user's ordinary one. */
export type Marks = Pick<SteerInput, 'urgent' | 'role' | 'children'>;

/** As in `urgent operator steer`. The marks come first, where no id, sender or text can imitate them. */
export function marked(noun: string, { urgent, role }: Marks): string {
  return [urgent && 'urgent', role !== 'user' && role, noun].filter(Boolean).join(' ');
}

const TODO_MARKS = { pending: '[ ]', in_progress: '[>]', done: '[x]' };

/** One safe line for each item, so that none can pass for two. */
export function todoLines({ todos }: Notes): string[] {
  return todos.map(({ text, status }) => `${TODO_MARKS[status]} ${safeLine(text, LINE_LENGTH)}`);
}

function describe(event: ThreadEvent): string | undefined {
  const by = 'from' in event && event.from ? ` (${event.from})` : '';
  switch (event.type) {
    case 'turn.started':
      return `turn ${event.turn} started${event.role ? ` by an ${event.role}` : ''}${by}: ${safeLine(event.text)}`;
    case 'turn.resumed':
      return `turn ${event.turn} resumed after step ${event.step}`;
    case 'turn.stalled':
      return `turn ${event.turn} makes no progress, and the model is told: ${event.text}`;
    case 'turn.interrupted':
      return `turn ${event.turn} is being interrupted${by}`;
    case 'turn.finished': {
      const { status, steps, usage, reason } = event.result;
      return `turn ${event.turn} ended: ${status}, ${count(steps, 'step')}, ${usageLine(usage)}. ${reason ?? ''}`;
    }
    case 'model.retrying':
      return `retrying${event.delayMs ? ` in ${Math.ceil(event.delayMs / 1000)} s` : ''}: ${event.reason}`;
    case 'model.abandoned':
      return `a request of step ${event.step} was given up, at about ${usageLine(event.usage)}`;
    case 'output.invalid':
      return `invalid output: ${event.text}`;
    case 'transcript.compacted':
      return `compacted the first ${event.removed} of the transcript's entries`;
    case 'transcript.trimmed': {
      const { files, texts, reason } = event;
      const losses = [
        ...(files.length > 0 ? [`left out the files of ${count(files.length, 'message')}`] : []),
        ...(texts.length > 0 ? [`cut the text of ${count(texts.length, 'message')}`] : []),
      ];
      return `${losses.join(' and ') || 'shortened the transcript'}, as ${reason}`;
    }
    case 'notes.changed': {
      const { todos } = event.notes;
      const done = todos.filter(({ status }) => status === 'done').length;
      const current = todos.find(({ status }) => status === 'in_progress');
      if (todos.length === 0) return 'notes changed';
      return `to-do list: ${done} of ${todos.length} done${current ? `, now: ${safeLine(current.text)}` : ''}`;
    }
    case 'thread.abandoned':
      return `thread closes after this turn, without its queued prompts${by}`;
    case 'tool.started':
      return `→ ${event.tool} ${safeLine(JSON.stringify(event.input))}`;
    case 'tool.progress':
      return `… ${event.tool} ${safeLine(event.text)}`;
    case 'tool.finished':
      return `← ${event.tool}${event.background ? ` (background call ${event.call})` : ''} ${event.status}: ${safeLine(event.text, 80)}`;
    case 'tool.backgrounded':
      return `${event.tool} goes on in the background as call ${event.call}`;
    case 'tool.deferred':
      return `${event.tool} waits to be completed as call ${event.call}`;
    case 'tool.completed':
      return `call ${event.call} of ${event.tool} completed${by}`;
    case 'tool.cancelled':
      return `call ${event.call} of ${event.tool} is being cancelled${by}`;
    case 'tool.reported':
      return `result of ${event.tool}, call ${event.call}, delivered at step ${event.step}`;
    case 'workflow.started':
      return `${event.tool} started the workflow ${event.workflowId}`;
    case 'child.steered':
      return `steer ${event.id} ${event.reason ? 'did not reach' : 'passed on to'} ${event.threadId}${event.reason ? `: ${event.reason}` : ''}`;
    case 'child.started':
      return `child agent ${event.agent} started as thread ${event.threadId}`;
    case 'steer.queued':
      return `${marked('steer', event)} ${event.id} pending${event.children ? ', for the children too' : ''}${by}: ${safeLine(event.text)}`;
    case 'steer.edited':
      return `steer ${event.id} edited${by}: ${safeLine(event.text)}`;
    case 'steer.delivered':
      return `${marked('steer', event)} ${event.id} delivered at step ${event.step}: ${safeLine(event.text)}`;
    case 'steer.kept':
    case 'steer.prompted':
    case 'steer.withdrawn':
    case 'steer.expired':
    case 'steer.rejected':
    case 'steer.undelivered':
    case 'prompt.undelivered':
    case 'prompt.rejected':
      return `${event.type.replace('.', ` ${event.id} `)}: ${event.reason}`;
    case 'prompt.queued':
      return `prompt ${event.id} queued${by}: ${event.preview}`;
    case 'approval.requested':
      return `${event.tool} awaits approval as call ${event.call}`;
    case 'approval.decided':
      return `call ${event.call} ${event.approved ? 'approved' : 'denied'}${by}${event.reason ? `: ${event.reason}` : ''}`;
    case 'question.asked':
      return `call ${event.call} awaits an answer`;
    case 'question.answered':
      return `call ${event.call} answered${by}: ${safeLine(event.text)}`;
    case 'thread.closed':
      return `thread closed: ${event.reason}`;
    case 'signal.ignored':
      return `${event.signal}${by} was ignored: ${event.reason}`;
    case 'model.started':
    case 'model.finished':
    case 'text.delta':
    case 'reasoning.delta':
    case 'agent.changed':
    case 'message.repeated':
      return undefined;
    default:
      return `${event.type.replace('.', ' ')}${'call' in event ? ` ${event.call}` : ''}${by}`;
  }
}
