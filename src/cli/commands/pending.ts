import type { Command } from 'commander';
import type { Thread } from '../../client/thread.js';
import { isMidcourseError } from '../../protocol/errors.js';
import type { PendingSteer } from '../../protocol/workflow.js';
import type { CommonOptions } from '../options.js';
import { note, printResult } from '../output.js';
import { table } from '../table.js';
import { threadCommand, withThread } from '../thread-command.js';
import { needingWorker } from '../unserved.js';
import { recentEvents } from '../waiting-calls.js';

export function register(program: Command): void {
  threadCommand(program, 'pending', 'list the steers that wait for a boundary').action(pending);
}

function pending(threadId: string, options: CommonOptions): Promise<void> {
  return withThread(threadId, options, async (subject) => {
    const { thread } = subject;
    const { open } = await thread.describe();
    const steers = await (open ? needingWorker(subject, thread.pendingSteers()) : leftIn(thread));
    const rows = steers.map(({ id, from, receivedAt, text }) => [id, from, receivedAt, text]);
    if (steers.length === 0 && !options.json) note('No steer is pending.');
    printResult(options, steers, table(['ID', 'FROM', 'RECEIVED', 'TEXT'], rows));
  });
}

/** A closed thread may never have a worker again. Only a terminated one has not returned its steers. */
async function leftIn(thread: Thread): Promise<PendingSteer[]> {
  const last = (await recentEvents(thread)).at(-1);
  if (last?.type === 'thread.closed' && last.reason !== 'terminated') return [];
  return thread.pendingSteers().catch(async (error: unknown) => {
    if (!isMidcourseError(error, 'no-worker')) throw error;
    note('With no worker up, steers that none has seen are not listed.');
    const left = (await thread.steers({ from: 'oldest' })).filter(({ outcome }) => outcome.status === 'pending');
    return left.map(({ id, text = '', from, receivedAt }) => ({ id, text, from, receivedAt }));
  });
}
