import type { ChildProcess } from 'node:child_process';

/** Signals a detached child and all that it started. Windows has no process groups, so there only the child. */
export function signalGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  if (child.pid === undefined) return;
  try {
    process.kill(process.platform === 'win32' ? child.pid : -child.pid, signal);
  } catch {
    // Nobody is left in it.
  }
}
