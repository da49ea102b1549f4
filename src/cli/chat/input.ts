import type { Marks } from '../terminal/event-line.js';
import type { WaitingCall } from './state.js';

export type Intent =
  | { type: 'send' | 'queue'; text: string; marks?: Marks }
  /** `call` is an id, or the name of a tool. */
  | { type: 'cancel'; call: string }
  | { type: 'complete'; call: string; result: { output: string } | { error: string }; line: string }
  | { type: 'attach'; path: string }
  | { type: 'answer'; ask: WaitingCall; text: string }
  | { type: 'approve'; ask: WaitingCall }
  | { type: 'deny'; ask: WaitingCall; reason?: string }
  | { type: 'back' | 'interrupt' | 'pause' | 'unpause' | 'help' | 'exit' }
  | { type: 'mistake'; problem: string };

export const HELP = `Enter: steer the running turn, or start one
Tab, /queue TEXT: wait for a turn of its own
Up, /back: take back your last pending steer
Esc, /interrupt: end the turn now
Ctrl+J, or \\ and Enter: new line
/approve, /deny [REASON]: decide on the call shown
/send TEXT: send TEXT as it is, never as a command or an answer
/urgent TEXT: steer at once; running calls go on in the background
/operator TEXT, /event TEXT: speak as the operator, or as a system
/children TEXT: steer the child agents too; these combine, as in /urgent /children TEXT
/cancel CALL: stop one call, named by its id or its tool
/complete CALL TEXT, /fail CALL REASON: end a deferred call
/attach FILE: add an image or a PDF to your next message
/pause, /unpause: hold before the next model request
Ctrl+D, /exit: leave, and keep the thread`;

/** Commands that can stand before a message, several at once. */
const MARKS = {
  urgent: { urgent: true },
  operator: { role: 'operator' },
  event: { role: 'event' },
  children: { children: true },
} satisfies Record<string, Marks>;

const COMMAND = /^\/([a-z]+)(?:\s+(.*))?$/s;

export const isCommand = (line: string): boolean => COMMAND.test(line);

const mistake = (problem: string): Intent => ({ type: 'mistake', problem });

/** The line that sends this message. */
export function lineOf(text: string, { urgent, role, children }: Marks = {}): string {
  const commands = [urgent && 'urgent', role !== 'user' && role, children && 'children', isCommand(text) && 'send'];
  return [...commands.flatMap((command) => (command ? `/${command}` : [])), text].join(' ');
}

/** Adds a mark to what the rest of the line sends. */
function withMark(command: keyof typeof MARKS, rest: string): Intent {
  if (!rest) return mistake(`/${command} needs a text.`);
  const intent = intentOf(rest, undefined);
  if (intent.type === 'mistake') return intent;
  if (intent.type !== 'send' && intent.type !== 'queue') return mistake(`/${command} goes before a message.`);
  const added: Marks = MARKS[command];
  if (added.role && intent.marks?.role) return mistake('A message has one role.');
  if (intent.type === 'queue' && !added.role) return mistake(`A queued prompt takes no /${command}.`);
  return { ...intent, marks: { ...intent.marks, ...added } };
}

/** For Tab. The line's text is queued as it is, apart from the marks that it begins with. */
export function queuedIntentOf(line: string): Intent {
  const intent = intentOf(line, undefined);
  if (intent.type !== 'send' || !intent.marks) return { type: 'queue', text: line };
  return intent.marks.urgent || intent.marks.children
    ? mistake('A queued prompt takes no /urgent and no /children.')
    : { ...intent, type: 'queue' };
}

/**
 * What a submitted line asks for. `ask` is what was shown when the line was begun, so that a line can never decide on
 * a call, or answer a question, that turned up while it was being typed.
 */
export function intentOf(line: string, ask: WaitingCall | undefined): Intent {
  const [, command, text = ''] = COMMAND.exec(line) ?? [];
  switch (command) {
    case undefined:
      return ask?.state === 'question' ? { type: 'answer', ask, text: line } : { type: 'send', text: line };
    case 'send':
    case 'queue':
      return text ? { type: command, text } : mistake(`/${command} needs a text.`);
    case 'urgent':
    case 'operator':
    case 'event':
    case 'children':
      return withMark(command, text);
    case 'cancel':
      return /^\S+$/.test(text) ? { type: command, call: text } : mistake("/cancel needs a call's id, or its tool.");
    case 'complete':
    case 'fail': {
      const [, call, words] = /^(\S+)\s+(.+)$/s.exec(text) ?? [];
      if (!call || !words) return mistake(`/${command} needs a call's id or its tool, and then a text.`);
      return { type: 'complete', call, result: command === 'fail' ? { error: words } : { output: words }, line };
    }
    case 'attach':
      // Many terminals quote the path of a file that is dropped on them.
      return text ? { type: command, path: text.replace(/^(['"])(.*)\1$/, '$2') } : mistake('/attach needs a file.');
    case 'approve':
    case 'deny':
      if (ask?.state !== 'approval') return mistake('No call awaited approval when you began this line.');
      if (command === 'deny') return { type: command, ask, reason: text || undefined };
      return text ? mistake('/approve takes no text: it runs the call as shown.') : { type: command, ask };
    case 'back':
    case 'interrupt':
    case 'pause':
    case 'unpause':
    case 'help':
    case 'exit':
      return text ? mistake(`/${command} takes no text.`) : { type: command };
    default:
      return mistake(`There is no command /${command}. /help lists them, and /send sends any text.`);
  }
}

const PASTE_START = '\x1b[200~';
const PASTE_END = '\x1b[201~';

/** Stands for a tab in the editor, which would turn a real tab into spaces. */
const TAB_SIGN = '␉';

export const hideTabs = (text: string): string => text.replaceAll('\t', TAB_SIGN);
export const restoreTabs = (text: string): string => text.replaceAll(TAB_SIGN, '\t');

/**
 * Takes the keys of one read from the terminal. Where a terminal does not mark pastes, an Enter or a Tab with more text
 * right behind it was not typed, and must not send anything.
 */
export function joinPaste(keys: string[]): string[] {
  const text = keys.join('');
  const isUnmarkedPaste = !text.includes('\x1b') && /[\r\t]\P{Cc}/u.test(text);
  return (isUnmarkedPaste ? [PASTE_START + text + PASTE_END] : keys).map((key) =>
    key.startsWith(PASTE_START) ? hideTabs(key) : key,
  );
}
