import type { Command } from 'commander';
import { MidcourseError } from '../../protocol/errors.js';
import { controlCall } from '../call-control.js';
import { controlCommand } from '../control.js';
import { notBlank } from '../options.js';
import { readText } from '../read-text.js';
import type { SendingOptions } from '../thread-command.js';

export function register(program: Command): void {
  controlCommand(program, 'answer', "answer the agent's question")
    .usage('[options] <thread> [call] <text>')
    .argument('[call]', "the call's id, unless only one waits", notBlank)
    .argument('[text]', 'the answer, or - for standard input')
    .action(answer);
}

async function answer(
  threadId: string,
  first: string | undefined,
  second: string | undefined,
  options: SendingOptions,
): Promise<void> {
  const named = second === undefined ? undefined : first;
  const text = await readText(second ?? first);
  await controlCall(threadId, options, { kind: 'question', named }, (call) => {
    if (!named && text === call) throw new MidcourseError('invalid-input', "Give the answer after the call's id.");
    return {
      signal: 'answer',
      send: (thread) => thread.answer(call, text, { from: options.from }),
      effect: 'question.answered',
      done: `Answered call ${call}.`,
    };
  });
}
