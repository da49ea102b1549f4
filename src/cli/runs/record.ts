import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import type { ThreadDescription } from '../../client/index.js';
import { createServerFolder, serverFolder } from '../../embedded/home.js';
import { Ledger } from '../../embedded/ledger.js';
import { MidcourseError } from '../../protocol/errors.js';
import { digestOf } from '../../system/digest.js';
import { commandLineOf } from '../../system/processes.js';
import type { AgentOptions, ConnectionOptions } from '../arguments.js';
import type { Project } from '../project/project.js';
import { commandLine } from '../terminal/command-line.js';

/**
 * A thread on a task queue of its own, and all that it takes to serve it again. It is kept in the project and not in
 * Temporal, so that nobody who can start a workflow can grant one a folder or a shell.
 */
export interface RunRecord {
  threadId: string;
  taskQueue: string;
  folder: string;
  config?: string;
  options: AgentOptions;
  /**
   * Whether the run has had a ledger from its start, if it is on the embedded server. Runs of release 0.1.0 have none.
   */
  guarded?: boolean;
  /**
   * The process that serves the run. `command` is a hash of its command line, which may hold a prompt, and tells it
   * from a later process with the same pid.
   */
  host?: { pid: number; command: string };
}

/** Workers look only at the open ones. The closed ones are kept for `resume` and `fork`. */
type Shelf = 'open' | 'closed';

export function findRun(taskQueue: string): RunRecord | undefined {
  return read(fileOf('open', taskQueue)) ?? read(fileOf('closed', taskQueue));
}

export function openRuns(): RunRecord[] {
  const folder = join(runsFolder(), 'open');
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith('.json')) : [];
  return names.flatMap((name) => read(join(folder, name)) ?? []);
}

export function isHosted({ host }: RunRecord): boolean {
  return host !== undefined && digestOf(commandLineOf(host.pid)) === host.command;
}

/** Records that this process serves the run, for as long as it lives. */
export function claimRun(run: RunRecord): void {
  write('open', { ...run, host: { pid: process.pid, command: digestOf(commandLineOf(process.pid)) } });
}

export function closeRun(run: RunRecord): void {
  const current = read(fileOf('open', run.taskQueue));
  // Another process may have resumed it meanwhile.
  if (!current || (current.host?.pid !== process.pid && isHosted(current))) return;
  write('closed', { ...run, host: undefined });
  rmSync(fileOf('open', run.taskQueue), { force: true });
}

export function forgetRun({ taskQueue }: RunRecord): void {
  for (const shelf of ['open', 'closed'] as const) rmSync(fileOf(shelf, taskQueue), { force: true });
  new Ledger(ledgersFolder(), taskQueue).remove();
}

export function ledgersFolder(): string {
  return join(runsFolder(), 'ledgers');
}

function runsFolder(): string {
  return join(dirname(serverFolder()), 'runs');
}

function fileOf(shelf: Shelf, taskQueue: string): string {
  return join(runsFolder(), shelf, `${digestOf(taskQueue)}.json`);
}

function read(file: string): RunRecord | undefined {
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch {
    return undefined;
  }
}

function write(shelf: Shelf, run: RunRecord): void {
  const file = fileOf(shelf, run.taskQueue);
  createServerFolder(runsFolder());
  mkdirSync(dirname(file), { recursive: true });
  writeFileAtomic.sync(file, JSON.stringify(run));
}

/** The run of this project on whose task queue a thread is, if any: its own, or its parent's. `--model` changes it. */
export function recordedRun({ id, taskQueue }: ThreadDescription, { model }: AgentOptions): RunRecord | undefined {
  const run = findRun(taskQueue);
  if (run) return { ...run, options: { ...run.options, model: model ?? run.options.model } };
  if (model === undefined) return undefined;
  throw new MidcourseError('invalid-input', `The workers of "${taskQueue}" choose the model of ${JSON.stringify(id)}.`);
}

/** Commands that are printed for the run need its config, for the codecs, even where this one was given none. */
export function withConfigOf<Options extends ConnectionOptions>(
  run: RunRecord,
  project: Project,
  options: Options,
): Options {
  return run.config === project.config?.file ? options : { ...options, config: run.config };
}

export function undeliveredAdvice({ taskQueue }: RunRecord, options: ConnectionOptions): string {
  const worker = commandLine(options, 'worker', '--task-queue', taskQueue);
  return `Some events may not have reached onEvent yet. This delivers them: ${worker}`;
}

export function takeUpAdvice({ threadId, folder }: RunRecord, options: ConnectionOptions): string {
  const resume = commandLine(options, 'resume', threadId);
  return `Go on with \`${resume}\`, or with \`${commandLine(options, 'worker')}\` in ${folder}.`;
}
