import { z } from 'zod';
import { MidcourseError } from '../../protocol/errors.js';
import type { Tool } from '../../protocol/tool.js';
import { HeadAndTail } from './head-and-tail.js';
import { roomIn } from './page.js';
import { runCommand } from './run-command.js';
import { realFolder } from './workspace.js';

const DEFAULT_SECONDS = 120;
const MAX_SECONDS = 3600;
const PROGRESS_EVERY_MS = 100;
const PROGRESS_BYTES = 4096;

const input = z.object({
  command: z.string().min(1),
  timeout_seconds: z.number().positive().max(MAX_SECONDS).optional().describe(`Default: ${DEFAULT_SECONDS}.`),
});

export function shellTool(root: string): Tool<z.infer<typeof input>> {
  if (process.platform === 'win32') {
    throw new MidcourseError('invalid-config', 'The shell tool needs Linux, macOS or WSL.');
  }
  return {
    name: 'shell',
    description:
      "Run a command with bash (or sh) in the workspace's root, and get its output and exit code. " +
      'Each call is a new shell with no standard input. Background processes end with the call. ' +
      'Long output loses its middle.',
    input,
    // Later than the command's own timeout, whose result has the output so far.
    timeoutMs: (MAX_SECONDS + 30) * 1000,
    execute: async ({ command, timeout_seconds = DEFAULT_SECONDS }, { signal, maxBytes, progress }) => {
      const cwd = await realFolder(root);
      signal.throwIfAborted();
      const output = new HeadAndTail(roomIn(maxBytes));
      let recent = new HeadAndTail(PROGRESS_BYTES);
      const report = (): void => {
        const text = recent.text();
        recent = new HeadAndTail(PROGRESS_BYTES);
        if (text) progress(text);
      };
      // Not AbortSignal.timeout: Node 20 can collect one that only AbortSignal.any refers to, and it never fires.
      const timeout = new AbortController();
      const timer = setTimeout(() => timeout.abort(), timeout_seconds * 1000);
      const reporter = setInterval(report, PROGRESS_EVERY_MS);
      const exit = await runCommand(command, cwd, AbortSignal.any([signal, timeout.signal]), (text) => {
        output.add(text);
        recent.add(text);
      }).finally(() => {
        clearTimeout(timer);
        clearInterval(reporter);
      });
      report();
      const text = output.text().replace(/[^\n]$/, '$&\n');
      if (exit !== undefined) return `${text}[${typeof exit === 'number' ? 'Exit code' : 'Ended by'} ${exit}]`;
      throw new Error(
        `${text}[${signal.aborted ? 'Interrupted' : `Timed out after ${timeout_seconds} s`}, and was ended]`,
      );
    },
  };
}
