import type { Command } from 'commander';
import type { Agents } from '../../client/agents.js';
import { MidcourseError } from '../../protocol/errors.js';
import { commandLine } from '../command-line.js';
import { ensureServer, loadProject, withClient } from '../project.js';
import { type ReopeningOptions, withReopenOptions } from '../reopen-options.js';
import { reportStarted } from '../report-started.js';
import { runInForeground } from '../runs/foreground.js';
import { setUp } from '../runs/host.js';
import { recordedRun, withConfigOf } from '../runs/recorded-run.js';
import { isHosted } from '../runs/run-record.js';
import { threadCommand } from '../thread-command.js';

export function register(program: Command): void {
  const description = 'go on with a closed thread, or with a run whose process has ended';
  withReopenOptions(threadCommand(program, 'resume', description)).action(resume);
}

async function resume(threadId: string, options: ReopeningOptions): Promise<void> {
  const { prompt, keepOpen } = options;
  const project = await loadProject(options);
  await ensureServer(project);
  const description = await withClient(project, (client) => client.thread(threadId).describe());
  const run = recordedRun(description, options);
  if (!run) {
    return withClient(project, async (client) => {
      const thread = client.thread(threadId);
      await thread.resume({ prompt, keepOpen });
      await reportStarted({ client, thread, options });
    });
  }

  const refuse = (problem: string, command: string): never => {
    throw new MidcourseError('thread-open', `${problem} \`${command}\`.`);
  };
  if (description.open && isHosted(run)) {
    refuse(`Process ${run.host?.pid} is serving this thread. Follow it with`, commandLine(options, 'attach', threadId));
  }
  if (description.open && (prompt !== undefined || keepOpen)) {
    refuse('The thread is open, so it takes more work from', commandLine(options, 'prompt', threadId, 'TEXT'));
  }
  // A child is on its parent's task queue, whose record must go on naming the parent.
  if (run.threadId !== threadId)
    refuse('It is a child agent. Go on with its run:', commandLine(options, 'resume', run.threadId));
  const reopen = (client: Agents): Promise<void> =>
    client.thread(threadId).resume({ prompt, keepOpen: keepOpen ?? false });
  await runInForeground(
    await setUp(project, run),
    withConfigOf(run, project, options),
    description.open ? undefined : reopen,
  );
}
