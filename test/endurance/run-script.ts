import { execFile } from 'node:child_process';
import { join } from 'node:path';

const JITI = join(__dirname, '../../node_modules/jiti/lib/jiti-cli.mjs');

/** Runs `chaos` or `runs` as its npm script does, and reads the `name: value` lines that it prints. */
export function runScript(folder: string, args: string) {
  const command = [JITI, join(__dirname, folder, 'main.ts'), ...args.split(' ')];
  return new Promise<{ code: unknown; output: string; figures: Record<string, string> }>((resolve) => {
    execFile(process.execPath, command, { env: process.env }, (error, stdout, stderr) => {
      const lines = [...stdout.matchAll(/^(\S.*): (.*)$/gm)];
      const figures = Object.fromEntries(lines.map(([, name, value]) => [name, value]));
      resolve({ code: error ? (error.code ?? error.signal) : 0, output: stdout + stderr, figures });
    });
  });
}
