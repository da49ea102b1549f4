import { commandLine } from '../command-line.js';
import type { ConnectionOptions } from '../options.js';
import type { Run } from './run-record.js';

export function takeUpAdvice({ threadId, folder }: Run, options: ConnectionOptions): string {
  const resume = commandLine(options, 'resume', threadId);
  return `Go on with \`${resume}\`, or with \`${commandLine(options, 'worker')}\` in ${folder}.`;
}
