import { randomUUID } from 'node:crypto';
import type { Logger } from '@temporalio/worker';
import type { Agent } from '../../agents/define-agent.js';
import { messageOf } from '../../protocol/errors.js';
import { chooseAgents, chooseModel } from '../choose-agents.js';
import { shellWord } from '../command-line.js';
import { loadConfig } from '../load-config.js';
import type { AgentOptions } from '../options.js';
import { note } from '../output.js';
import type { Project } from '../project.js';
import { type RunningWorker, startWorker } from '../start-worker.js';
import { claimRun, type Run } from './run-record.js';

/** A run with what serves it. Its project's task queue is the run's own. */
export interface Setup {
  run: Run;
  project: Project;
  agents: Agent[];
}

/**
 * Gives a new thread a task queue of its own. On a shared one, two commands would run each other's steps with the
 * wrong model, folder or permissions, and the first to exit would cut the other's calls short.
 */
export async function newRun(project: Project, threadId: string, options: AgentOptions): Promise<Run> {
  const { write, shell, unattended, mcp } = options;
  // By name, since whoever takes the run up may have other keys in their environment.
  const model = options.model ?? (project.config ? undefined : (await chooseModel(undefined))?.id);
  return {
    threadId,
    taskQueue: privateQueue(project),
    folder: process.cwd(),
    config: project.config?.file,
    options: { model, write, shell, unattended, mcp },
  };
}

export function privateQueue({ taskQueue }: Project): string {
  return `${taskQueue}-run-${randomUUID().slice(-12)}`;
}

/** Moves to the run's folder, and loads its agents as they were asked for, whatever this command was given. */
export async function setUp(project: Project, run: Run): Promise<Setup> {
  if (process.cwd() !== run.folder) process.chdir(run.folder);
  const isLoaded = run.config === project.config?.file;
  const config = isLoaded ? project.config : run.config === undefined ? undefined : await loadConfig(run.config);
  const agents = await chooseAgents(config, run.options);
  return { run, agents, project: { ...project, config, taskQueue: run.taskQueue } };
}

/** Serves the run from this process. Once that has ended, `worker` or `resume` takes it up, until `closeRun`. */
export function hostThread({ run, project, agents }: Setup, logger?: Logger): Promise<RunningWorker> {
  try {
    claimRun(run);
  } catch (error) {
    const command = `midcourse worker --task-queue ${shellWord(run.taskQueue)}`;
    note(`Cannot record this run (${messageOf(error)}). If this process ends, only \`${command}\` finishes it.`);
  }
  return startWorker(project, agents, logger);
}
