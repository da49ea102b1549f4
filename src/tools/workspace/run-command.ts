import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { isCredential } from '../is-credential.js';
import { signalGroup } from '../signal-group.js';

// GIT_CONFIG_COUNT goes with its keys, or git would refuse to start.
const WITHHELD = /^(TEMPORAL_|MIDCOURSE_|OPENAI_|ANTHROPIC_|GIT_CONFIG_(COUNT|VALUE_|PARAMETERS))/i;
const LAST_OUTPUT_MS = 200;
const KILL_AFTER_MS = 1000;

// The background job ends the group when descriptor 3 closes, so that a killed worker leaves no command running.
const SCRIPT = `
exec 2>&1
{ trap '' TERM; read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 &
"$(command -v bash || echo /bin/sh)" -c "$1" 3<&-
code=$?
{ kill -s KILL $!; wait $!; } 2>/dev/null
exit $code`;

/**
 * Runs a command in a process group of its own, which does not outlive the call.
 * Gives its exit code or the signal that ended it, or undefined if `stop` fired first.
 */
export async function runCommand(
  command: string,
  cwd: string,
  stop: AbortSignal,
  onOutput: (text: string) => void,
): Promise<number | string | undefined> {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name, value = '']) => !WITHHELD.test(name) && !isCredential(name, value)),
  );
  const child = spawn('/bin/sh', ['-c', SCRIPT, 'sh', command], {
    cwd,
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'ignore', 'pipe'],
  });
  await once(child, 'spawn');
  const output = (child.stdout as Readable).setEncoding('utf8').on('data', onOutput);
  const outputEnds = (ms: number): Promise<void> =>
    finished(output, { signal: AbortSignal.timeout(ms) }).catch(() => undefined);
  try {
    const [code, signal] = await once(child, 'exit', { signal: stop });
    await outputEnds(LAST_OUTPUT_MS);
    return code ?? signal;
  } catch (error) {
    if (!stop.aborted) throw error;
    return undefined;
  } finally {
    signalGroup(child, 'SIGTERM');
    await outputEnds(KILL_AFTER_MS);
    signalGroup(child, 'SIGKILL');
    for (const pipe of child.stdio) pipe?.destroy();
  }
}
