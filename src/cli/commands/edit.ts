import type { Command } from 'commander';
import { control, controlCommand } from '../control.js';
import { readText } from '../read-text.js';
import type { SendingOptions } from '../thread-command.js';

export function register(program: Command): void {
  controlCommand(program, 'edit', 'change a pending steer')
    .argument('<steer>', "the steer's id")
    .argument('<text>', 'its new text, or - for standard input')
    .action(edit);
}

async function edit(threadId: string, steerId: string, operand: string, options: SendingOptions): Promise<void> {
  const text = await readText(operand);
  await control(threadId, options, {
    signal: 'editSteer',
    send: (thread) => thread.editSteer(steerId, text, { from: options.from }),
    effect: 'steer.edited',
    about: steerId,
    done: 'Edited.',
  });
}
