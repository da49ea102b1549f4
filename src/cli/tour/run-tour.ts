import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { newThreadId } from '../../client/thread.js';
import { ensureServer, withClient } from '../project/project.js';
import { invocation } from '../terminal/command-line.js';
import { exitCodeAfter, stopSignal } from '../terminal/exit.js';
import { print } from '../terminal/output.js';
import { tellStory } from './story.js';
import { startWorkerProcess, type WorkerProcess } from './worker-process.js';

const OPENING = `A tour of midcourse, with a SCRIPTED MODEL: no real one is called.
The Temporal server, the worker processes and the tools are real, and work in a temporary folder.`;

const NEXT = `
Next, with ANTHROPIC_API_KEY, OPENAI_API_KEY or MIDCOURSE_MODEL=provider/name set:
   ${invocation()} run "What is in this folder?"   a real agent, which you can steer from another terminal
   ${invocation()} chat                            the same, where you steer by typing
   ${invocation()} init                            a config for agents and tools of your own
   ${invocation()} doctor --steer                  checks the setup, and that your model follows a steer`;

export async function runTour(): Promise<void> {
  print(OPENING);
  const threadId = newThreadId('tour');
  const waitingId = `${threadId}-urgent`;
  const project = { config: undefined, target: {}, taskQueue: threadId };
  await ensureServer(project);
  await withClient(project, async (client) => {
    const stopped = stopSignal();
    const folder = mkdtempSync(join(tmpdir(), 'midcourse-tour-'));
    const workers: WorkerProcess[] = [];
    try {
      await new Promise<void>((resolve, reject) => {
        const startWorker = (): WorkerProcess => {
          const worker = startWorkerProcess(project.taskQueue, folder);
          workers.push(worker);
          worker.crashed.catch(reject);
          return worker;
        };
        tellStory({ client, threadId, waitingId, folder, startWorker }).then(resolve, reject);
        void stopped.then((signal) => {
          process.exitCode = exitCodeAfter(signal);
          resolve();
        });
      });
    } finally {
      await Promise.all(workers.map((worker) => worker.kill()));
      rmSync(folder, { recursive: true, force: true });
      // Terminate the jobs, since nothing will serve their task queue again. This fails for a job that has ended, or
      // never began.
      await Promise.allSettled(
        [threadId, waitingId].map((id) => client.temporal.workflow.getHandle(id).terminate('The tour was stopped.')),
      );
    }
  });
  if (!process.exitCode) print(NEXT);
}
