import type { Command } from 'commander';
import { reportOutcome } from '../outcome.js';
import { printResult } from '../output.js';
import { type PromptOptions, withOpeningOptions } from '../prompt-options.js';
import { readText } from '../read-text.js';
import { type SendingOptions, sendingCommand, withThread } from '../thread-command.js';
import { type Subject, warnIfUnserved } from '../unserved.js';

export function register(program: Command): void {
  withOpeningOptions(sendingCommand(program, 'send', 'steer the running turn, or else start one', 'its outcome'))
    .argument('<text>', 'the message, or - for standard input')
    .option('--id <id>', 'the same id sent again changes nothing')
    .action(send);
}

async function send(
  threadId: string,
  operand: string,
  options: SendingOptions & PromptOptions & { id?: string },
): Promise<void> {
  const { id, from, agent, context } = options;
  const text = await readText(operand);
  const use = async (subject: Subject): Promise<void> => {
    const sent = await subject.thread.send(text, { id, from, agent, context });
    if (options.wait) return reportOutcome(subject, options, sent);
    await warnIfUnserved(subject);
    printResult(options, { id: sent.id }, sent.id);
  };
  await withThread(threadId, options, use, { startsWork: true });
}
