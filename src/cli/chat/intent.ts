import type { Ask } from './asks.js';

export type Intent =
  | { type: 'send' | 'queue'; text: string }
  | { type: 'answer'; ask: Ask; text: string }
  | { type: 'approve'; ask: Ask }
  | { type: 'deny'; ask: Ask; reason?: string }
  | { type: 'back' | 'interrupt' | 'pause' | 'unpause' | 'help' | 'exit' }
  | { type: 'mistake'; problem: string };

export const HELP = `Enter: steer the running turn, or start one
Tab, /queue TEXT: wait for a turn of its own
Up, /back: take back your last pending steer
Esc, /interrupt: end the turn now
Ctrl+J, or \\ and Enter: new line
/approve, /deny [REASON]: decide on the call shown
/send TEXT: send TEXT as it is, never as a command or an answer
/pause, /unpause: hold before the next model request
Ctrl+D, /exit: leave, and keep the thread`;

/**
 * What a submitted line asks for. `ask` is what was shown when the line was begun, so that a line can never decide on
 * a call, or answer a question, that turned up while it was being typed.
 */
export function intentOf(line: string, ask: Ask | undefined): Intent {
  const [, command, text = ''] = /^\/([a-z]+)(?:\s+(.*))?$/s.exec(line) ?? [];
  const mistake = (problem: string): Intent => ({ type: 'mistake', problem });
  switch (command) {
    case undefined:
      return ask?.state === 'question' ? { type: 'answer', ask, text: line } : { type: 'send', text: line };
    case 'send':
    case 'queue':
      return text ? { type: command, text } : mistake(`/${command} needs a text.`);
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
