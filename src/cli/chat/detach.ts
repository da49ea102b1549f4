import { isMidcourseError } from '../../protocol/errors.js';
import { DEFAULTS } from '../../protocol/limits.js';
import { commandLine, shellWord } from '../command-line.js';
import { note } from '../output.js';
import { closeRun, type Run } from '../runs/run-record.js';
import type { RunningWorker } from '../start-worker.js';
import { exitCodeAfter } from '../stop-signal.js';
import type { Subject } from '../unserved.js';

/** Stops this process's worker, if it has one, and says what becomes of the thread. */
export async function detach({ thread, options }: Subject, host?: { run: Run; worker: RunningWorker }): Promise<void> {
  process.once('SIGINT', () => process.exit(exitCodeAfter('SIGINT')));
  const rejoin = `Rejoin with: ${commandLine(options, 'chat')} --thread ${shellWord(thread.id)}`;
  if (!host) return note(`Left the thread to its worker. ${rejoin}`);
  const phase = await thread.status().then(
    (status) => status.phase,
    (error: unknown) => (isMidcourseError(error, 'thread-not-found') ? undefined : 'unknown'),
  );
  if (phase === undefined || phase === 'idle' || phase === 'closed') {
    // Or `midcourse worker` would serve every chat that was ever left.
    closeRun(host.run);
    if (phase === 'idle') note(`The thread is kept. ${rejoin}`);
  } else {
    const worker = commandLine(options, 'worker');
    note(`The turn is not finished. It waits until you rejoin, or until \`${worker}\` runs in ${host.run.folder}.`);
    note(rejoin);
    if (phase !== 'paused')
      note(`Running calls get ${DEFAULTS.shutdownGraceMs / 1000} s to finish. Ctrl+C leaves at once.`);
  }
  await host.worker.stop();
}
