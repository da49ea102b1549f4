import { randomBytes } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tsToMs } from '@temporalio/common';
import { type Destination, type Driver, READY, type WorkerSetup } from '../contenders/contender.js';
import { type ContenderName, loadContender, STANDALONE_PEERS } from '../contenders/index.js';
import type { JobRecord } from '../model-process.js';
import { ANSWER, type Job, promptOf, type Script } from '../workload.js';
import { Program, SCRATCH } from './program.js';
import { type ModelServer, type ServerKind, startTemporalServer, type TemporalServer } from './servers.js';

export interface Surroundings {
  temporal: string;
  server: ServerKind;
  model: ModelServer;
  /** Where workers write their CPU profiles. */
  profiles?: string;
  /** Whether the jobs stream their replies. */
  streams?: boolean;
}

/** The server ended a job, as it does when a history outgrows its limit. */
export class Terminated extends Error {}

const WORK_TIMEOUT_MS = 20 * 60_000;

export function newJob(script: Script): Job {
  const id = randomBytes(6).toString('hex');
  return { ...script, id, prompt: promptOf(id, script) };
}

/** One contender with a fresh server of its own, so that nobody else's data is in its way. */
export class Rig {
  readonly workers: Program[] = [];
  /** What the model server saw of the jobs that were verified last. */
  records: Record<string, JobRecord> = {};

  private constructor(
    readonly name: ContenderName,
    readonly around: Surroundings,
    readonly server: TemporalServer,
    readonly target: Destination,
    readonly driver: Driver,
    readonly codePath: string,
  ) {}

  static async open(name: ContenderName, around: Surroundings): Promise<Rig> {
    const contender = await loadContender(name);
    const { streams = false } = around;
    const codePath = join(SCRATCH, `${name}${streams ? '-streaming' : ''}.js`);
    if (contender.bundle && !existsSync(codePath)) writeFileSync(codePath, await contender.bundle(streams));
    const server = await startTemporalServer(around.temporal, around.server);
    const target = { address: server.address, namespace: server.namespace, taskQueue: 'midcourse' };
    return new Rig(name, around, server, target, await contender.connect(target), codePath);
  }

  /** Gives the time from the start of the process to its first poll, by the server's record. */
  async startWorker(overrides: Partial<WorkerSetup> = {}): Promise<number> {
    const { model, profiles } = this.around;
    const setup = { ...this.target, baseURL: model.baseURL, codePath: this.codePath, ...overrides };
    const flags = profiles ? ['--cpu-prof', `--cpu-prof-dir=${join(profiles, this.name)}`] : [];
    const command = [process.execPath, ...flags, require.resolve('../worker-process.js'), this.name];
    const began = Date.now();
    const worker = new Program(`The worker of ${this.name}`, [...command, JSON.stringify(setup)]);
    this.workers.push(worker);
    if (STANDALONE_PEERS.includes(this.name)) {
      await worker.until(async () => worker.said(READY));
      return Date.now() - began;
    }
    const request = { namespace: setup.namespace, taskQueue: { name: setup.taskQueue } };
    const poller = await worker.until(async () => {
      const { pollers } = await this.server.client.workflowService.describeTaskQueue(request);
      return pollers.find(({ identity }) => identity?.startsWith(`${worker.pid}@`));
    });
    return tsToMs(poller.lastAccessTime) - began;
  }

  get worker(): Program {
    return this.workers[0] as Program;
  }

  async stopWorkers(): Promise<void> {
    await Promise.all(this.workers.splice(0).map((worker) => worker.stop()));
  }

  /** Runs the jobs at once, and gives the time from the first start to the last answer. */
  async run(jobs: Job[], answerOf = async (job: Job) => (await this.driver.start(job)).answer()): Promise<number> {
    const began = performance.now();
    const answers = await this.watched(Promise.all(jobs.map(answerOf))).catch(async (error: Error) => {
      if ((error.cause as Error | undefined)?.name !== 'TerminatedFailure') throw error;
      const steps = Object.values(await this.around.model.takeRecords()).map(({ step }) => step);
      throw new Terminated(`terminated at step ${Math.max(0, ...steps)}`);
    });
    const ms = performance.now() - began;
    const repeats = await this.verify(jobs, answers);
    if (repeats > 0) throw new Error(`${this.name} made ${repeats} model requests twice, so its time says little.`);
    return ms;
  }

  watched<T>(work: Promise<T>): Promise<T> {
    return this.worker.during(work, WORK_TIMEOUT_MS);
  }

  /** Throws unless every step and tool call happened, and nothing was compacted. Gives the requests beyond those. */
  async verify(jobs: Job[], answers: string[]): Promise<number> {
    this.records = await this.around.model.takeRecords();
    let repeats = 0;
    for (const [index, { id, steps }] of jobs.entries()) {
      const record = this.records[id];
      if (!record?.whole || record.requests < steps || !answers[index]?.endsWith(ANSWER)) {
        const seen = JSON.stringify({ ...record, answer: answers[index]?.slice(-200) });
        throw new Error(`${this.name} did not do all of a job of ${steps} steps: ${seen}`);
      }
      repeats += record.requests - steps;
    }
    return repeats;
  }

  async close(): Promise<void> {
    await this.driver.close();
    await this.stopWorkers();
    await this.server.stop();
  }
}
