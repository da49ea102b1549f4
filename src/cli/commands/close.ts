import type { Command } from 'commander';
import { control, controlCommand } from '../control.js';
import type { SendingOptions } from '../thread-command.js';

export function register(program: Command): void {
  controlCommand(program, 'close', 'close a thread once its turn and its queued prompts are done').action(
    (threadId: string, options: SendingOptions) =>
      control(threadId, options, {
        signal: 'close',
        send: (thread) => thread.close({ from: options.from }),
        effect: 'thread.closing',
        done: 'It closes once its work is done.',
      }),
  );
}
