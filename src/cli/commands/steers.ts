import type { Command } from 'commander';
import type { SteerRecord } from '../../client/steers.js';
import { indent } from '../indent.js';
import type { CommonOptions } from '../options.js';
import { outcomeText } from '../outcome.js';
import { note, printResult } from '../output.js';
import { safeLine } from '../safe-text.js';
import { threadCommand, withThread } from '../thread-command.js';
import { warnIfUnserved } from '../unserved.js';
import { wholeOrRetained } from '../whole-or-retained.js';

export function register(program: Command): void {
  threadCommand(program, 'steers', 'list every steer, and what became of it').action(steers);
}

function steers(threadId: string, options: CommonOptions): Promise<void> {
  return withThread(threadId, options, async (subject) => {
    const records = await wholeOrRetained((extent) => subject.thread.steers(extent));
    if (records.length === 0 && !options.json) note('The thread has seen no steer.');
    // Those sent since the last worker stopped are not among them.
    await warnIfUnserved(subject);
    printResult(options, records, records.map(describe).join('\n\n'));
  });
}

function describe({ id, from, text, receivedAt, settledAt, outcome, droppedAt, url }: SteerRecord): string {
  const lines = [
    `${id} ${outcomeText(outcome)}`,
    `received ${receivedAt}${from ? ` from ${from}` : ''}${settledAt ? `, settled ${settledAt}` : ''}`,
    droppedAt && `dropped by a compaction at ${droppedAt}`,
  ];
  return [...lines.map((line) => line && safeLine(line, 600)), url, text && indent(text)].filter(Boolean).join('\n');
}
