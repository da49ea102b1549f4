import type { Command } from 'commander';
import { control, controlCommand } from '../control.js';
import type { SendingOptions } from '../thread-command.js';

export function register(program: Command): void {
  controlCommand(program, 'withdraw', 'take back a pending steer')
    .argument('<steer>', "the steer's id")
    .action((threadId: string, steerId: string, options: SendingOptions) =>
      control(threadId, options, {
        signal: 'withdrawSteer',
        send: (thread) => thread.withdrawSteer(steerId, { from: options.from }),
        effect: 'steer.withdrawn',
        about: steerId,
        done: 'Withdrawn.',
      }),
    );
}
