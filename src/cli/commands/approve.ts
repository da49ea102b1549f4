import type { Command } from 'commander';
import type { JsonObject } from '../../protocol/json.js';
import { controlCall } from '../call-control.js';
import { controlCommand } from '../control.js';
import { jsonObject, notBlank } from '../options.js';
import type { SendingOptions } from '../thread-command.js';

export function register(program: Command): void {
  controlCommand(program, 'approve', 'let a waiting call run')
    .argument('[call]', "the call's id; without it, the waiting calls are listed", notBlank)
    .option('--input <json>', 'run it with this input instead', jsonObject)
    .action((threadId: string, named: string | undefined, options: SendingOptions & { input?: JsonObject }) =>
      // Repeated without an id, the command would approve the next call, which nobody has seen.
      controlCall(threadId, options, { kind: 'approval', named, mustName: true }, (call) => ({
        signal: 'approve',
        send: (thread) => thread.approve(call, { input: options.input, from: options.from }),
        effect: 'approval.decided',
        done: `Approved call ${call}.`,
      })),
    );
}
