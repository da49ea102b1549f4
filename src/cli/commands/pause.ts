import type { Command } from 'commander';
import { control, controlCommand } from '../control.js';
import type { SendingOptions } from '../thread-command.js';

export function register(program: Command): void {
  controlCommand(program, 'pause', 'hold a thread before its next model request').action(
    (threadId: string, options: SendingOptions) =>
      control(threadId, options, {
        signal: 'pause',
        send: (thread) => thread.pause({ from: options.from }),
        effect: 'thread.paused',
        done: 'Paused.',
      }),
  );
}
