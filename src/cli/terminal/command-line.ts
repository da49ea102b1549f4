import { DEFAULT_TASK_QUEUE } from '../../protocol/names.js';
import { shellWord, shellWords } from '../../protocol/text.js';
import type { ConnectionOptions } from '../arguments.js';

const REPEATED = ['config', 'address', 'namespace', 'profile'] as const;

/** A midcourse command to paste into a shell, which reaches the same server as `options` did. */
export function commandLine(options: ConnectionOptions, command: string, ...operands: string[]): string {
  const flags = REPEATED.flatMap((name) => (options[name] ? [`--${name}`, options[name]] : []));
  return `${invocation()} ${command} ${shellWords(flags, operands)}`.trimEnd();
}

export function workerCommand(options: ConnectionOptions, taskQueue: string): string {
  return (
    commandLine(options, 'worker') + (taskQueue === DEFAULT_TASK_QUEUE ? '' : ` --task-queue ${shellWord(taskQueue)}`)
  );
}

/** How the user started us, for commands that they can paste: in a clone there is no `midcourse` on the PATH. */
export function invocation(): string {
  const { npm_lifecycle_event: script, npm_package_name: project } = process.env;
  if (script === 'start' && project === 'midcourse') return 'npm start --';
  return script ? 'npx midcourse' : 'midcourse';
}
