import type { Logger } from '@temporalio/worker';
import type { Agent } from '../../agents/define-agent.js';
import { resolveTarget } from '../../connection/target.js';
import { embeddedServerAt } from '../../embedded/find.js';
import { Ledger, newRunQueue } from '../../embedded/ledger.js';
import { messageOf } from '../../protocol/errors.js';
import { shellWord } from '../../protocol/text.js';
import type { GuardedRun } from '../../worker/run-guard.js';
import type { AgentOptions } from '../arguments.js';
import { chooseAgents, chooseModel } from '../project/agents.js';
import { loadConfig } from '../project/config.js';
import { assertOwnServer, loadEnvFile } from '../project/env-file.js';
import type { Project } from '../project/project.js';
import { note } from '../terminal/output.js';
import { claimRun, ledgersFolder, type RunRecord } from './record.js';
import { type RunningWorker, startWorker } from './worker.js';

/** A run with what serves it. Its project's task queue is the run's own. */
export interface PreparedRun {
  run: RunRecord;
  project: Project;
  agents: Agent[];
}

/**
 * Gives a new thread a task queue of its own. On a shared one, two commands would run each other's steps with the
 * wrong model, folder or permissions, and the first to exit would cut the other's calls short.
 */
export async function newRun(project: Project, threadId: string, options: AgentOptions): Promise<RunRecord> {
  const { write, shell, unattended, mcp } = options;
  // Record the model by name, since whoever takes the run up may have other keys in their environment.
  const model = options.model ?? (project.config ? undefined : (await chooseModel(undefined))?.id);
  return {
    threadId,
    taskQueue: newRunQueue(project.taskQueue),
    folder: process.cwd(),
    config: project.config?.file,
    options: { model, write, shell, unattended, mcp },
    guarded: true,
  };
}

/** The same run under another id, for a fork. */
export function forkedRun(project: Project, source: RunRecord, threadId: string): RunRecord {
  const run = { ...source, threadId, taskQueue: newRunQueue(project.taskQueue) };
  if (ledgerOf(source).exists()) ledgerOf(run).create(ledgerOf(source));
  return run;
}

function ledgerOf({ taskQueue }: RunRecord): Ledger {
  return new Ledger(ledgersFolder(), taskQueue);
}

/** Moves to the run's folder, and loads its agents as they were asked for, whatever this command was given. */
export async function prepareRun(project: Project, run: RunRecord): Promise<PreparedRun> {
  if (process.cwd() !== run.folder) process.chdir(run.folder);
  loadEnvFile({ ...project.target, ...run.options, config: run.config });
  assertOwnServer(run.options, project.target);
  const isLoaded = run.config === project.config?.file;
  const config = isLoaded ? project.config : run.config === undefined ? undefined : await loadConfig(run.config);
  const agents = await chooseAgents(config, run.options);
  return { run, agents, project: { ...project, config, taskQueue: run.taskQueue } };
}

/** Serves the run from this process. Once that has ended, `worker` or `resume` takes it up, until `closeRun`. */
export async function hostThread({ run, project, agents }: PreparedRun, logger?: Logger): Promise<RunningWorker> {
  try {
    claimRun(run);
  } catch (error) {
    const command = `midcourse worker --task-queue ${shellWord(run.taskQueue)}`;
    note(`Cannot record this run (${messageOf(error)}). If this process ends, only \`${command}\` finishes it.`);
  }
  return startWorker(project, agents, logger, await guardOf(run, project, logger));
}

const FOREIGN_INPUT =
  'This run has had input that you did not send with midcourse, and any user of the machine can send such. ' +
  'From here on, commands, writes and MCP calls wait for your approval.';

/** The guard for a run on the embedded server. Any other server does its own access control. */
async function guardOf(run: RunRecord, project: Project, logger?: Logger): Promise<GuardedRun | undefined> {
  const server = run.guarded && embeddedServerAt(resolveTarget(project.target).connectionOptions.address);
  if (!server) return undefined;
  const { threadId } = run;
  const ledger = ledgerOf(run);
  ledger.create();
  await (await import('../../embedded/server.js')).announceLedgers(server, ledgersFolder());
  return {
    threadId,
    ledger,
    onForeignInput: () => (logger ? logger.warn(FOREIGN_INPUT, { threadId }) : note(FOREIGN_INPUT)),
  };
}
