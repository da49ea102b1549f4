import { type Command, Option } from 'commander';
import type { SteerInput } from '../../protocol/signals.js';
import { wholeNumber } from '../options.js';
import { printResult } from '../output.js';
import { readText } from '../read-text.js';
import { type SendingOptions, sendingCommand, withThread } from '../thread-command.js';

export function register(program: Command): void {
  sendingCommand(program, 'steer', 'give the running turn a message at its next boundary', 'its outcome')
    .argument('<text>', 'the message, or - for standard input')
    .option('--id <id>', 'the same id sent again changes nothing')
    .addOption(
      new Option('--if-missed <policy>', "if it misses its turn (default: the agent's)").choices([
        'keep',
        'prompt',
        'expire',
      ]),
    )
    .option('--turn <number>', 'expire rather than reach any other turn', wholeNumber(1))
    .action(steer);
}

async function steer(
  threadId: string,
  operand: string,
  options: SendingOptions & Omit<SteerInput, 'text'>,
): Promise<void> {
  const { id, from, ifMissed, turn } = options;
  const text = await readText(operand);
  await withThread(threadId, options, async (subject) => {
    const sent = await subject.thread.steer(text, { id, from, ifMissed, turn });
    if (options.wait) await (await import('../outcome.js')).reportOutcome(subject, options, sent);
    else printResult(options, { id: sent.id }, sent.id);
  });
}
