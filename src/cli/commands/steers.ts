import type { Command } from 'commander';
import type { SteerRecord, Thread } from '../../client/index.js';
import { isMidcourseError } from '../../protocol/errors.js';
import type { PendingSteer } from '../../protocol/workflow.js';
import type { CommonOptions } from '../arguments.js';
import { marked } from '../terminal/event-line.js';
import { note, printResult } from '../terminal/output.js';
import { indent, safeLine, table } from '../terminal/text.js';
import { threadCommand, withThread } from '../thread/command.js';
import { needingWorker, warnIfNoWorker } from '../thread/missing-worker.js';
import { outcomeText, wholeOrRetained } from '../thread/report.js';
import { recentEvents } from '../thread/waiting-calls.js';

export function register(program: Command): void {
  threadCommand(program, 'pending', 'list the steers that wait for a boundary').action(pending);

  threadCommand(program, 'steers', 'list every steer, and what became of it').action(steers);
}

function pending(threadId: string, options: CommonOptions): Promise<void> {
  return withThread(threadId, options, async (connected) => {
    const { thread } = connected;
    const { open } = await thread.describe();
    const steers = await (open ? needingWorker(connected, thread.pendingSteers()) : leftIn(thread));
    const rows = steers.map((steer) => [steer.id, steer.from, steer.receivedAt, kindOf(steer), steer.text]);
    if (steers.length === 0 && !options.json) note('No steer is pending.');
    printResult(options, steers, table(['ID', 'FROM', 'RECEIVED', 'KIND', 'TEXT'], rows));
  });
}

function kindOf({ urgent, role = 'user', children, key }: PendingSteer): string {
  return [role, urgent && 'urgent', children && 'children', key && `key ${key}`].filter(Boolean).join(', ');
}

/**
 * The steers left in a closed thread, which may never have a worker again. Only a terminated thread still holds any.
 */
async function leftIn(thread: Thread): Promise<PendingSteer[]> {
  const last = (await recentEvents(thread)).at(-1);
  if (last?.type === 'thread.closed' && last.reason !== 'terminated') return [];
  return thread.pendingSteers().catch(async (error: unknown) => {
    if (!isMidcourseError(error, 'no-worker')) throw error;
    note('With no worker up, steers that none has seen are not listed.');
    const left = (await thread.steers({ from: 'oldest' })).filter(({ outcome }) => outcome.status === 'pending');
    return left.map(({ id, text = '', from, receivedAt, role, urgent }) => ({
      id,
      text,
      from,
      receivedAt,
      role,
      urgent,
    }));
  });
}

function steers(threadId: string, options: CommonOptions): Promise<void> {
  return withThread(threadId, options, async (connected) => {
    const records = await wholeOrRetained((extent) => connected.thread.steers(extent));
    if (records.length === 0 && !options.json) note('The thread has seen no steer.');
    // Steers sent since the last worker stopped are not listed.
    await warnIfNoWorker(connected);
    printResult(options, records, records.map(describe).join('\n\n'));
  });
}

function describe({ id, from, text, receivedAt, settledAt, outcome, droppedAt, url, ...marks }: SteerRecord): string {
  const kind = marked('steer', marks);
  const lines = [
    `${id} ${outcomeText(outcome)}`,
    `${kind === 'steer' ? '' : `${kind}, `}received ${receivedAt}${from ? ` from ${from}` : ''}${settledAt ? `, settled ${settledAt}` : ''}`,
    droppedAt && `dropped by a compaction at ${droppedAt}`,
  ];
  return [...lines.map((line) => line && safeLine(line, 600)), url, text && indent(text)].filter(Boolean).join('\n');
}
