import type { Agents, Thread } from '../../client/index.js';
import { JobFailedError } from '../../client/results.js';
import { isMidcourseError } from '../../protocol/errors.js';
import { type CommonOptions, osUser } from '../arguments.js';
import { withClient } from '../project/project.js';
import { commandLine } from '../terminal/command-line.js';
import { EventPrinter } from '../terminal/event-printer.js';
import { exitCodeAfter, type StopSignal, stopSignal } from '../terminal/exit.js';
import { note } from '../terminal/output.js';
import { reportResult } from '../thread/report.js';
import { watch } from '../thread/watch.js';
import { hostThread, type PreparedRun } from './host.js';
import { closeRun, takeUpAdvice, undeliveredAdvice } from './record.js';
import type { RunningWorker } from './worker.js';

/** Serves a run from this process, with its progress and its result. `begin` starts or reopens its thread, unless that is open. */
export async function runInForeground(
  prepared: PreparedRun,
  options: CommonOptions,
  begin?: (client: Agents) => Promise<unknown>,
): Promise<void> {
  const { run, project } = prepared;
  await withClient(project, async (client) => {
    const thread = client.thread(run.threadId);
    const worker = await hostThread(prepared).catch((error: unknown) => {
      if (begin) closeRun(run);
      throw error;
    });
    const signalled = stopSignal();
    await begin?.(client).catch(async (error: unknown) => {
      // Close the run only after a clear refusal: after any other failure the job may have started.
      if (isMidcourseError(error) && error.code !== 'server-unreachable') closeRun(run);
      await worker.stop();
      throw error;
    });
    const sayItIsOpen = (): void => note(`The job is still open. ${takeUpAdvice(run, options)}`);
    process.on('exit', sayItIsOpen);
    await introduce(thread, options);

    const printer = new EventPrinter(process.stderr);
    const watched = watch({ client, thread, options, printer, isLate: !begin }, { from: 'recent' });
    const failed = worker.stopped.then(() => new Promise<never>(() => {}));
    const signal = await Promise.race([watched, signalled, failed]);
    printer.endLine();
    if (signal) {
      process.exitCode = exitCodeAfter(signal);
      if (!(await stopEarly(signal, thread, worker, watched))) return;
    }

    process.off('exit', sayItIsOpen);
    if (signal === 'SIGTERM' ? project.config?.onEvent : !(await worker.hasNotified())) {
      note(undeliveredAdvice(run, options));
    }
    closeRun(run);
    await worker.stop();
    const result = await thread.result().catch((error: unknown) => {
      if (error instanceof JobFailedError) return error.result;
      throw error;
    });
    reportResult(result, options, printer);
    const resume = commandLine(
      options,
      'resume',
      thread.id,
      ...(result.status === 'refused' ? ['--prompt', 'TEXT'] : []),
    );
    if (result.status !== 'completed') note(`Its work is kept. Go on with: ${resume}`);
  });
}

async function introduce(thread: Thread, options: CommonOptions): Promise<void> {
  const { url } = await thread.describe();
  note(`thread    ${thread.id}`);
  note(`steer it  ${commandLine(options, 'steer', thread.id, 'TEXT')}`);
  note(`if killed ${commandLine(options, 'resume', thread.id)}`);
  if (url) note(`UI        ${url}`);
}

/** Ctrl-C stops the job, while a supervisor's SIGTERM stops only this process. True if the job has closed. */
async function stopEarly(
  signal: StopSignal,
  thread: Thread,
  worker: RunningWorker,
  watched: Promise<void>,
): Promise<boolean> {
  if (signal === 'SIGTERM') {
    note('Stopping once the running calls have finished.');
    await worker.stop();
    return !(await thread.describe()).open;
  }
  note('Interrupting the job. Ctrl-C again leaves at once.');
  await thread.interrupt({ close: true, from: osUser() }).catch(async (error: unknown) => {
    if ((await thread.describe()).open) throw error;
  });
  await watched;
  return true;
}
