import { commandLine } from './command-line.js';
import type { CommonOptions } from './options.js';
import { note, printResult } from './output.js';
import { type Subject, warnIfUnserved } from './unserved.js';

/** For a thread that is left to the workers: its id on standard output, and how to follow it. */
export async function reportStarted(subject: Subject & { options: CommonOptions }): Promise<void> {
  const { thread, options } = subject;
  note(`Follow it with: ${commandLine(options, 'attach', thread.id)}`);
  await warnIfUnserved(subject);
  printResult(options, await thread.describe(), thread.id);
}
