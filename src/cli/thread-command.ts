import type { Command } from 'commander';
import type { Sender } from '../protocol/signals.js';
import { type CommonOptions, type ConnectionOptions, notBlank, withCommonOptions } from './options.js';
import { ensureServer, loadProject, withClient } from './project.js';
import { osUser } from './sender.js';
import type { Subject } from './unserved.js';

export interface SendingOptions extends CommonOptions, Sender {
  wait?: boolean;
}

/** A command whose first operand is a thread's id. */
export function threadCommand(program: Command, name: string, description: string): Command {
  return withCommonOptions(program.command(name).description(description).argument('<thread>', "the thread's id"));
}

/** One that signals the thread. */
export function sendingCommand(program: Command, name: string, description: string, waitsFor: string): Command {
  return threadCommand(program, name, description)
    .option('--from <name>', 'who sends it, for the record', notBlank, osUser())
    .option('--wait', `wait for ${waitsFor}`);
}

export async function withThread(
  id: string,
  options: ConnectionOptions,
  use: (subject: Subject) => Promise<void>,
  { startsWork = false } = {},
): Promise<void> {
  const project = await loadProject(options);
  if (startsWork) await ensureServer(project);
  await withClient(project, (client) => use({ client, thread: client.thread(id), options }));
}
