import { type Command, Option } from 'commander';
import type { Agents, Labels, ListOptions, ThreadSummary } from '../../client/index.js';
import { HELD_STATES, STATE_FILTERS } from '../../protocol/workflow.js';
import { type CommonOptions, labelOption, notBlank, wholeNumber, withCommonOptions } from '../arguments.js';
import { loadProject, withClient } from '../project/project.js';
import { findRun, isHosted, takeUpAdvice } from '../runs/record.js';
import { commandLine } from '../terminal/command-line.js';
import { count } from '../terminal/event-line.js';
import { note, printResult } from '../terminal/output.js';
import { labelsText, table } from '../terminal/text.js';

/** Each run has a task queue of its own, and each queue costs a request. */
const QUEUES_CHECKED = 20;

export function register(program: Command): void {
  withCommonOptions(program.command('list').description('list threads: the open ones, then the newest'))
    .option('--open', 'only open threads')
    .addOption(new Option('--closed', 'only closed threads').conflicts(['open', 'state']))
    .option('--agent <name>', "only this agent's", notBlank)
    .addOption(
      new Option('--state <state>', 'only those in this state; attention is for all that may need a person').choices(
        STATE_FILTERS,
      ),
    )
    .addOption(labelOption('only those with this label'))
    .option('--limit <count>', 'at most this many', wholeNumber(1), 100)
    .action(list);
}

async function list(
  options: CommonOptions & ListOptions & { closed?: boolean; label?: Labels; limit: number },
): Promise<void> {
  const { agent, state, label: labels, limit } = options;
  const open = options.closed ? false : options.open;
  await withClient(await loadProject(options), async (client) => {
    const found = await client.list({ open, agent, state, labels, limit: limit + 1 });
    const threads = found.slice(0, limit);
    const rows = threads.map((thread) => [
      thread.id,
      thread.state,
      thread.agent,
      thread.updatedAt,
      thread.outcome,
      thread.costUsd ? `$${thread.costUsd.toFixed(4)}` : undefined,
      labelsText(thread.labels),
    ]);
    printResult(options, threads, table(['THREAD', 'STATE', 'AGENT', 'UPDATED', 'OUTCOME', 'COST', 'LABELS'], rows));
    if (found.length > limit) note(`There are more than ${limit}. Raise --limit to see them.`);
    if (found.length === 0 && !options.json) note('No threads.');
    if (!options.json) await explainStandstills(client, threads, options);
  });
}

/** The server's index has a thread's state as it was when a worker last ran it. */
async function explainStandstills(client: Agents, threads: ThreadSummary[], options: CommonOptions): Promise<void> {
  const stuck = threads.find(({ state }) => state === 'stuck');
  if (stuck)
    note(`A stuck thread's workflow task keeps failing. See why with: ${commandLine(options, 'status', stuck.id)}`);
  const held = threads.find(({ state }) => HELD_STATES.some((each) => each === state));
  if (held)
    note(`See why a thread is ${held.state}, and how it goes on, with: ${commandLine(options, 'status', held.id)}`);
  const open = threads.filter((thread) => thread.open);
  if (open.length === 0) return;
  const { throttlingOf } = await import('../../client/standstill.js');
  const throttling = await throttlingOf({ client: client.temporal });
  if (throttling) return note(`${throttling.message} Its threads are slowed.`);
  for (const queue of [...new Set(open.map(({ taskQueue }) => taskQueue))].slice(0, QUEUES_CHECKED)) {
    const run = findRun(queue);
    if (run ? isHosted(run) : (await client.workers(queue)).length > 0) continue;
    const waiting = open.filter(({ taskQueue }) => taskQueue === queue);
    const problem = `No worker serves ${count(waiting.length, 'open thread')} on the task queue ${JSON.stringify(queue)}.`;
    note(run ? `${problem} ${takeUpAdvice(run, options)}` : problem);
  }
}
