import { type ChildProcess, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

/** Empty if there is no such process, or if it has exited and waits to be reaped. */
export function commandLineOf(pid: number): string {
  if (process.platform === 'win32') {
    const query = `(Get-CimInstance Win32_Process -Filter 'ProcessId=${Number(pid)}').CommandLine`;
    return outputOf('powershell', ['-NoProfile', '-Command', query]);
  }
  if (process.platform !== 'linux') return outputOf('/bin/ps', ['-ww', '-o', 'command=', '-p', String(pid)]);
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    return '';
  }
}

/** Whether a process is running. Cheap enough to call for every task. */
export function isAlive(pid: number): boolean {
  // In a container, nothing may ever reap a process that has exited.
  if (process.platform === 'linux') return commandLineOf(pid) !== '';
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

function outputOf(program: string, args: string[]): string {
  const { error, stdout } = spawnSync(program, args, { encoding: 'utf8', windowsHide: true });
  if (error) throw error;
  return stdout;
}

/** Signals a detached child and all that it started. Windows has no process groups, so there only the child. */
export function signalGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  if (child.pid === undefined) return;
  try {
    process.kill(process.platform === 'win32' ? child.pid : -child.pid, signal);
  } catch {
    // The group has no processes left.
  }
}
