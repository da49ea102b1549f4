import type { Command } from 'commander';
import { printResult } from '../output.js';
import { type PromptOptions, withPromptOptions } from '../prompt-options.js';
import { readText } from '../read-text.js';
import { reportResult } from '../report-result.js';
import { type SendingOptions, sendingCommand, withThread } from '../thread-command.js';
import { type Subject, warnIfUnserved } from '../unserved.js';
import { EventPrinter } from '../watch/event-printer.js';
import { show } from '../watch/watch.js';

export function register(program: Command): void {
  const description = 'start a turn, or queue one; an unknown thread is started, and stays open';
  withPromptOptions(sendingCommand(program, 'prompt', description, "the turn's answer"))
    .argument('[text]', 'the prompt, or - for standard input')
    .option('--id <id>', 'the same id sent again changes nothing')
    .action(prompt);
}

async function prompt(
  threadId: string,
  operand: string | undefined,
  options: SendingOptions & PromptOptions & { id?: string },
): Promise<void> {
  const { id, from, agent, context, image: images } = options;
  const text = await readText(operand);
  const use = async (subject: Subject): Promise<void> => {
    const turn = await subject.thread.prompt(text, { id, from, agent, context, images });
    if (!options.wait) {
      await warnIfUnserved(subject);
      return printResult(options, { id: turn.id }, turn.id);
    }
    const printer = new EventPrinter(process.stderr);
    await show({ ...subject, printer }, turn.events());
    reportResult(await turn.result(), options, printer);
  };
  await withThread(threadId, options, use, { startsWork: true });
}
