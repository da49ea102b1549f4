import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '@temporalio/worker';
import { type Agent, isToolSource, mapAgents, mapTools } from '../../agents/define-agent.js';
import type { Agents } from '../../client/index.js';
import { isMidcourseError, messageOf } from '../../protocol/errors.js';
import type { Project } from '../project/project.js';
import { hostThread, prepareRun } from './host.js';
import { closeRun, isHosted, openRuns, type RunRecord, takeUpAdvice, undeliveredAdvice } from './record.js';

const LOOK_EVERY_MS = 1000;

interface Adopter {
  project: Project;
  client: Agents;
  logger: Logger;
  signal: AbortSignal;
}

/** Until `signal` fires, serves each run of this folder that has lost its process, as that run was asked for. */
export async function adoptRuns(adopter: Adopter): Promise<void> {
  // Runs that cannot be served stay in this map too, so that each is reported once.
  const taken = new Map([[adopter.project.taskQueue, Promise.resolve()]]);
  while (!adopter.signal.aborted) {
    for (const run of openRuns()) {
      if (taken.has(run.taskQueue) || isHosted(run)) continue;
      const served = adopt(adopter, run).then(
        (hasClosed) => void (hasClosed && taken.delete(run.taskQueue)),
        (error) => adopter.logger.error(`Cannot take up a run: ${messageOf(error)}`, { threadId: run.threadId }),
      );
      taken.set(run.taskQueue, served);
    }
    await pause(adopter);
  }
  await Promise.all(taken.values());
}

/** True once the run has closed. */
async function adopt(adopter: Adopter, run: RunRecord): Promise<boolean> {
  const { project, logger } = adopter;
  const { threadId } = run;
  let state = await stateOf(adopter, run);
  if (state === 'open' && run.folder !== process.cwd()) {
    logger.warn(`A run of another folder has no worker. ${takeUpAdvice(run, project.target)}`, { threadId });
  } else if (state === 'open') {
    const prepared = await prepareRun(project, run);
    const agents = run.config ? mapAgents(prepared.agents, keepSourcesOpen) : prepared.agents;
    const worker = await hostThread({ ...prepared, agents }, logger);
    logger.info('Took up a run that had lost its process', { threadId });
    try {
      while (state === 'open' && worker.worker.getState() === 'RUNNING' && (await pause(adopter))) {
        state = await stateOf(adopter, run);
      }
      // No other worker serves the run's task queue.
      if (state === 'closed' && !(await worker.hasNotified()))
        logger.warn(undeliveredAdvice(run, project.target), { threadId });
    } finally {
      await worker.stop();
    }
    if (state === 'closed') logger.info('The run has closed', { threadId });
  }
  if (state === 'closed') closeRun(run);
  return state === 'closed';
}

/** `elsewhere`: the project may have used another server, or the run never got as far as starting. */
async function stateOf(adopter: Adopter, run: RunRecord): Promise<'open' | 'closed' | 'elsewhere'> {
  do {
    try {
      const { open, taskQueue } = await adopter.client.thread(run.threadId).describe();
      return taskQueue !== run.taskQueue ? 'elsewhere' : open ? 'open' : 'closed';
    } catch (error) {
      if (isMidcourseError(error, 'thread-not-found')) break;
      adopter.logger.debug(messageOf(error), { threadId: run.threadId });
    }
  } while (await pause(adopter));
  return 'elsewhere';
}

/** A stopping worker closes its agents' tool sources, and a config's are shared with this process's other workers. */
function keepSourcesOpen({ tools }: Agent): Partial<Agent> {
  return { tools: mapTools(tools, (tool) => (isToolSource(tool) ? { tools: () => tool.tools() } : tool)) };
}

/** False if it is time to stop. */
function pause({ signal }: Adopter): Promise<boolean> {
  return sleep(LOOK_EVERY_MS, true, { signal }).catch(() => false);
}
