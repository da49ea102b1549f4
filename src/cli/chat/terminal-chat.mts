import { isKeyRelease, matchesKey, visibleWidth } from '@earendil-works/pi-tui';
import { note } from '../terminal/output.js';
import { safeLine } from '../terminal/text.js';
import { standstillWarning, watchingWorkers } from '../thread/missing-worker.js';
import { Chat, type Participant } from './chat.js';
import { type Intent, intentOf, queuedIntentOf } from './input.js';
import { paint } from './paint.mjs';
import { progressRows, statusRowsOf } from './progress-rows.mjs';
import { Screen } from './screen.mjs';
import type { WaitingCall } from './state.js';

/** Chats until the user leaves or `ended` settles. */
export async function terminalChat(participant: Participant, ended: Promise<unknown>): Promise<void> {
  let leave: () => void;
  let fail: (error: unknown) => void;
  const left = new Promise<void>((resolve, reject) => {
    leave = resolve;
    fail = reject;
  });
  let hasLeft = false;
  /** The ask on the screen now, and the one that was there when the line was begun. */
  let drawnAsk: WaitingCall | undefined;
  let lineAsk: WaitingCall | undefined;

  const chat = new Chat(participant, {
    show: (lines) => screen.show(lines),
    giveBack(text) {
      if (hasLeft) return note(text);
      lineAsk = undefined;
      screen.input = [text, screen.input].filter(Boolean).join('\n');
    },
    fail: (error) => fail(error),
  });
  const { state } = chat;
  const screen: Screen = new Screen({ frame, onKey, onSubmit: (text) => submit(text, intentOf(text, currentAsk())) });

  /**
   * The waiting call that the line is for. If its question has gone meanwhile, the text becomes an ordinary message.
   */
  function currentAsk(): WaitingCall | undefined {
    return lineAsk?.state === 'question' && lineAsk !== state.asks.first ? undefined : lineAsk;
  }

  function submit(text: string, intent: Intent): void {
    if (!text) return;
    if (intent.type === 'exit') return leave();
    screen.remember(text);
    chat.act(intent);
  }

  function onKey(key: string): boolean {
    if (isKeyRelease(key)) return true;
    const text = screen.input.trim();
    if (!text) lineAsk = drawnAsk;
    if (!text && (matchesKey(key, 'ctrl+c') || matchesKey(key, 'ctrl+d'))) leave();
    else if (matchesKey(key, 'ctrl+c')) screen.input = '';
    else if (matchesKey(key, 'up') && !text && chat.lastSteer) chat.act({ type: 'back' });
    else if (matchesKey(key, 'escape')) {
      if (state.turn !== undefined || state.waiting.size > 0) chat.act({ type: 'interrupt' });
    } else if (matchesKey(key, 'tab')) {
      // After a slash, Tab is an attempt to complete a command, so it must not queue the line.
      if (/^\/[a-z]*$/.test(text)) return true;
      screen.input = '';
      submit(text, queuedIntentOf(text));
    } else return false;
    return true;
  }

  function frame(): { above: string[]; below: string } {
    const { terminal } = screen;
    drawnAsk = state.asks.first;
    const [status, ...hints] = statusRowsOf(state, chat.lastSteer !== undefined);
    if (drawnAsk?.state === 'question' && screen.input.trim() && !currentAsk()) hints[0] = 'Enter steers';
    const title = safeLine(status);
    while (hints.length > 1 && visibleWidth([title, ...hints].join(' · ')) > terminal.columns) hints.pop();
    const below = paint(drawnAsk ? 'yellow' : 'bold', title) + paint('dim', ['', ...hints].join(' · '));
    return { above: progressRows(state, participant.me, terminal), below };
  }

  for (const signal of ['SIGHUP', 'SIGQUIT']) process.once(signal, () => leave());
  process.stdin.on('end', () => leave()).on('error', () => leave());
  chat.join();
  try {
    await watchingWorkers(
      participant,
      (text) => screen.show([{ kind: 'problem', text }]),
      Promise.race([left, ended]),
      standstillWarning,
    );
  } finally {
    hasLeft = true;
    const sent = chat.leave();
    // The release of the last key would otherwise reach the shell.
    await screen.terminal.drainInput();
    screen.close();
    await sent;
  }
}
