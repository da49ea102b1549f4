import type { Command } from 'commander';
import type { ForkOptions } from '../../client/fork.js';
import { newThreadId } from '../../client/thread.js';
import { pickAgent } from '../choose-agents.js';
import { notBlank, wholeNumber } from '../options.js';
import { ensureServer, loadProject, withClient } from '../project.js';
import { type ReopeningOptions, withReopenOptions } from '../reopen-options.js';
import { reportStarted } from '../report-started.js';
import { runInForeground } from '../runs/foreground.js';
import { privateQueue, setUp } from '../runs/host.js';
import { recordedRun, withConfigOf } from '../runs/recorded-run.js';
import { threadCommand } from '../thread-command.js';

export function register(program: Command): void {
  withReopenOptions(threadCommand(program, 'fork', "start a new thread from one of a thread's boundaries"))
    .option('--id <id>', "the new thread's id", notBlank)
    .option('--turn <number>', 'begin in this turn (default: the latest)', wholeNumber(1))
    .option('--step <number>', "begin after this step's results (default: the latest)", wholeNumber(1))
    .option('--steer <text>', 'deliver this, in place of the steers that the original got there')
    .option('--agent <name>', 'go on with another agent', notBlank)
    .action(fork);
}

async function fork(sourceId: string, options: ReopeningOptions & ForkOptions): Promise<void> {
  const { id = newThreadId('fork'), turn, step, steer, agent, prompt, keepOpen, taskQueue } = options;
  const branch = { id, turn, step, steer, agent, prompt, keepOpen, taskQueue };
  const project = await loadProject(options);
  await ensureServer(project);
  const source = recordedRun(await withClient(project, (client) => client.thread(sourceId).describe()), options);
  if (!source) {
    return withClient(project, async (client) =>
      reportStarted({ client, thread: await client.thread(sourceId).fork(branch), options }),
    );
  }
  const run = { ...source, threadId: id, taskQueue: privateQueue(project) };
  const setup = await setUp(project, run);
  if (agent) pickAgent(setup.agents, agent);
  await runInForeground(setup, withConfigOf(run, project, options), (client) =>
    client.thread(sourceId).fork({ ...branch, keepOpen: keepOpen ?? false, taskQueue: run.taskQueue }),
  );
}
