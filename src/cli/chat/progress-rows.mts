import { truncateToWidth } from '@earendil-works/pi-tui';
import { marked } from '../terminal/event-line.js';
import { safeLine, safeText } from '../terminal/text.js';
import { senderLabel } from './lines.js';
import { paint } from './paint.mjs';
import { lastRowsOf } from './rows-of.mjs';
import type { ChatState, RunningCall, UnreadMessage } from './state.js';

const LISTED = 4;

export interface ScreenSize {
  columns: number;
  rows: number;
}

/** What is in progress, for the rows above the input line. */
export function progressRows(state: ChatState, me: string | undefined, { columns, rows }: ScreenSize): string[] {
  const { request } = state;
  const fit = (text: string): string => truncateToWidth(safeLine(text, columns), columns, '…');
  const listed = (texts: string[]): string[] =>
    (texts.length > LISTED ? [`+ ${texts.length - LISTED + 1} more`, ...texts.slice(1 - LISTED)] : texts).map(fit);
  const calls = [...state.calls].map(([id, call]) => callRow(id, call));
  const waiting = [...state.waiting.values()].map(
    (message) => `↳ ${labelOf(message)}${senderLabel(message.from, me)}: ${message.text.slice(0, columns * 5)}`,
  );
  return [
    // A reply stays out of the scrollback until it is final, since a retry could not take it out again.
    ...(request?.text ? ['', ...lastRowsOf(request.text, columns, Math.ceil(rows / 2))] : []),
    ...(request?.reasoning && !request.text
      ? [paint('dim', fit(`… ${lastLine(request.reasoning).slice(3 - columns)}`))]
      : []),
    ...listed(calls).map((row) => paint('dim', row)),
    ...listed(waiting).map((row) => paint('cyan', row)),
  ];
}

function callRow(id: string, { tool, progress, background, deferred }: RunningCall): string {
  const notes = [id, background && 'in the background', deferred && 'awaits /complete'].filter(Boolean);
  return `… ${tool} (${notes.join(', ')}) ${lastLine(progress)}`;
}

function labelOf(message: UnreadMessage): string {
  if (message.kind === 'steer') return `pending ${marked('steer', message)}`;
  return marked(message.kind === 'prompt' ? 'queued' : 'sending', message);
}

/** What the thread is doing, and the keys that matter most just now. */
export function statusRowsOf(state: ChatState, canTakeBack: boolean): [status: string, ...hints: string[]] {
  const { asks, request } = state;
  const ask = asks.first;
  const more = asks.size > 1 ? ` (1 of ${asks.size})` : '';
  const steering = [
    'Enter steers',
    ...(canTakeBack ? ['Up takes back'] : []),
    'Esc interrupts',
    'Tab queues',
    '/urgent',
  ];
  if (state.closed) return ['closed', 'Ctrl+D leaves'];
  if (state.stopping) return ['interrupting'];
  if (ask?.state === 'approval') return [`run ${ask.tool}?${more}`, '/approve', '/deny [reason]', ...steering];
  if (ask) return [`question${more}`, 'Enter answers', '/send steers', 'Esc interrupts'];
  if (state.paused) return ['paused', '/unpause goes on'];
  if (state.turn === undefined) return ['idle', 'Enter sends', '/help', 'Ctrl+D leaves'];
  if (state.awaitsBackground) return ['waiting for the background', 'Enter steers', '/cancel CALL', 'Esc interrupts'];
  return [request ? `${request.retrying ? 'retrying ' : ''}step ${request.step}` : 'working', ...steering];
}

function lastLine(text: string): string {
  return safeText(text.slice(-1000)).trimEnd().split('\n').at(-1) ?? '';
}
