import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';

export interface WorkerProcess {
  pid: number | undefined;
  /** Resolves to the name by which Temporal knows the worker, once it polls. */
  ready: Promise<string>;
  /** Rejects if the process ends other than by `kill`. */
  crashed: Promise<never>;
  /** Kills the process with SIGKILL, and resolves once it is gone. */
  kill(): Promise<void>;
}

export function startWorkerProcess(taskQueue: string, folder: string): WorkerProcess {
  const child = fork(join(__dirname, 'worker-main.js'), [taskQueue, folder], {
    // In a group of its own, so that Ctrl-C reaches the tour alone, which then cleans up.
    detached: process.platform !== 'win32',
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const exited = once(child, 'exit');
  return {
    pid: child.pid,
    ready: new Promise((resolve) => child.once('message', (identity) => resolve(String(identity)))),
    crashed: new Promise((_, reject) => {
      exited.then(
        ([code, signal]) => child.killed || reject(new Error(`The tour's worker ended (${signal ?? code}).`)),
        reject,
      );
    }),
    async kill() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
