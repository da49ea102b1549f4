import type { Command } from 'commander';
import type { InterruptInput } from '../../protocol/signals.js';
import { control, controlCommand } from '../control.js';
import { wholeNumber } from '../options.js';
import { readText } from '../read-text.js';
import type { SendingOptions } from '../thread-command.js';

const CLOSED = { effect: 'thread.closed', done: 'No turn was running. The thread has closed.' } as const;
const STARTED = { effect: 'turn.started', done: 'No turn was running. The message has started one.' } as const;

export function register(program: Command): void {
  controlCommand(program, 'interrupt', 'end the turn now, and keep its work')
    .argument('[text]', 'start the next turn from this message, or - for standard input')
    .option('--turn <number>', 'leave any other turn alone', wholeNumber(1))
    .option('--close', 'also close the thread, without running its queued prompts')
    .action(interrupt);
}

async function interrupt(
  threadId: string,
  operand: string | undefined,
  options: SendingOptions & InterruptInput,
): Promise<void> {
  const { from, turn, close } = options;
  const text = operand === undefined ? undefined : await readText(operand);
  await control(threadId, options, {
    signal: 'interrupt',
    send: (thread) => thread.interrupt({ text, from, turn, close }),
    effect: 'turn.interrupted',
    otherEffect: text ? 'The message gets a turn of its own.' : close && !turn ? 'The thread closes.' : undefined,
    whenIdle: close ? CLOSED : text ? STARTED : undefined,
    done: 'Interrupted.',
  });
}
