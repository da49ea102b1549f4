import type { Command } from 'commander';
import { controlCall } from '../call-control.js';
import { controlCommand } from '../control.js';
import { notBlank } from '../options.js';
import type { SendingOptions } from '../thread-command.js';

export function register(program: Command): void {
  controlCommand(program, 'deny', 'refuse a waiting call')
    .argument('[call]', "the call's id, unless only one waits", notBlank)
    .option('--reason <text>', 'the model is told this')
    .action((threadId: string, named: string | undefined, options: SendingOptions & { reason?: string }) =>
      controlCall(threadId, options, { kind: 'approval', named }, (call) => ({
        signal: 'deny',
        send: (thread) => thread.deny(call, { reason: options.reason, from: options.from }),
        effect: 'approval.decided',
        done: `Denied call ${call}.`,
      })),
    );
}
