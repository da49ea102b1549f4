import type { Command } from 'commander';
import { control, controlCommand } from '../control.js';
import type { SendingOptions } from '../thread-command.js';

export function register(program: Command): void {
  controlCommand(program, 'unpause', 'let a paused thread go on').action((threadId: string, options: SendingOptions) =>
    control(threadId, options, {
      signal: 'unpause',
      send: (thread) => thread.unpause({ from: options.from }),
      effect: 'thread.unpaused',
      done: 'Unpaused.',
    }),
  );
}
