import type { Client } from '@temporalio/client';
import type { EarlierMessage } from '../protocol/earlier-messages.js';
import { FLAG, parseFields, within } from '../protocol/fields.js';
import type { Json, JsonObject } from '../protocol/json.js';
import type { Labels } from '../protocol/labels.js';
import { LIMITS } from '../protocol/limits.js';
import { type PromptInput, START_FIELDS } from '../protocol/operations.js';
import { ABORTABLE, CHECKED_LATER, checkOptions, FUNCTION, TEXT } from '../protocol/options.js';
import type { RerunReport } from '../protocol/rerun.js';
import type { TurnResult } from '../protocol/result.js';
import type { Schema } from '../protocol/tool.js';
import { type History, historiesMatching, historiesOfThread } from './history/lineage.js';
import { type ListOptions, listPage, listThreads, type ThreadPage, type ThreadSummary } from './list.js';
import type { PruneOptions, PruneResult } from './prune.js';
import type { RerunAllOptions, RerunOptions, RerunResult } from './rerun/rerun.js';
import { jobResult } from './results.js';
import { Schedules } from './schedules.js';
import { checked, checkedMessage, startThread } from './send.js';
import type { Abortable, ExecutionInfo, Session } from './session.js';
import { newThreadId, Thread } from './thread.js';
import { noWorker, PATIENCE_MS, type WorkerInfo, warnOfStandstill, watchingForWorkers, workersOf } from './workers.js';

/** The length of a history that no worker has touched: its start, and the scheduling of its first workflow task. */
const UNTOUCHED_EVENTS = 2;

/** An agent's name; or anything with its name and output schema, such as the agent itself, for a typed `output`. */
export type AgentRef<Output> = string | undefined | { name: string; output?: Schema<Output> };

export interface StartOptions {
  /** The thread's id, which must be new. */
  id?: string;
  context?: JsonObject;
  /** The conversation so far, which the first turn goes on from. */
  history?: EarlierMessage[];
  /**
   * Labels for `list`, which never change. A name is a letter and then up to 63 letters, digits, dots, hyphens or
   * underscores, and a value has 1 to 256 characters. The label `tenant` is also the thread's fairness key; a bare
   * Temporal client has to set `priority.fairnessKey` itself.
   */
  labels?: Labels;
  /** Stays open for more prompts when its turn has ended. */
  keepOpen?: boolean;
}

const JOB_RULES = { id: CHECKED_LATER, context: CHECKED_LATER, history: CHECKED_LATER, labels: CHECKED_LATER };

/** The client. It needs neither the agents' code nor a worker in its process. */
export class Agents {
  readonly #session: Session;
  /** Closes what `connect` opened. A client that was passed in stays open. */
  readonly close: () => Promise<void>;
  readonly schedules: Schedules;

  constructor(session: Session, close: () => Promise<void>) {
    this.#session = session;
    this.close = close;
    this.schedules = new Schedules(session);
  }

  get temporal(): Client {
    return this.#session.client;
  }

  /** Whether this client puts files in a store, which lets them be large. */
  get hasStore(): boolean {
    return this.#session.store !== undefined;
  }

  thread<Output = Json>(id: string): Thread<Output> {
    return new Thread(this.#session, id);
  }

  /** Starts a job, and returns without waiting for it. */
  async start<Output = Json>(
    agent: AgentRef<Output>,
    prompt: string | PromptInput,
    options: StartOptions = {},
  ): Promise<Thread<Output>> {
    checkOptions(options, { ...JOB_RULES, keepOpen: CHECKED_LATER });
    const { id, ...start } = options;
    const named = typeof agent === 'object' ? agent.name : agent;
    const input = checked('job', () => parseFields(START_FIELDS, { ...start, agent: named }));
    const thread = this.thread<Output>(id ?? newThreadId(input.agent ?? 'job'));
    const session = { ...this.#session, threadId: thread.id };
    const message = await checkedMessage(session, 'prompt', prompt ?? '')();
    if (input.history)
      checked('job', () => within([input.history, message], 'the history with the prompt', LIMITS.promptBytes));
    await startThread(session, [{ ...input, prompt: message }], 'new');
    return thread;
  }

  /** Runs a job to its end. Throws if it fails, or if no worker begins it within 10 s; the job then stays queued. */
  async run<Output = Json>(
    agent: AgentRef<Output>,
    prompt: string | PromptInput,
    options: Omit<StartOptions, 'keepOpen'> & Abortable = {},
  ): Promise<TurnResult<Output>> {
    checkOptions(options, { ...JOB_RULES, ...ABORTABLE });
    const { signal: callerSignal, ...start } = options;
    const { id: threadId } = await this.start(agent, prompt, start);
    const session = { ...this.#session, threadId };
    const noWorkerCame = new AbortController();
    const signal = AbortSignal.any([noWorkerCame.signal, ...(callerSignal ? [callerSignal] : [])]);
    const giveUp = (execution: ExecutionInfo, stuck?: Error): void => {
      // A job that has begun is only between workers, as during a deploy.
      if (stuck || execution.historyLength > UNTOUCHED_EVENTS) return warnOfStandstill(execution, stuck);
      const consequence = `so the job ${JSON.stringify(threadId)} stays queued until there is one`;
      noWorkerCame.abort(noWorker(execution.taskQueue, consequence));
    };
    return watchingForWorkers(
      session,
      PATIENCE_MS,
      giveUp,
      () => jobResult(session, signal) as Promise<TurnResult<Output>>,
    );
  }

  /** All the threads that match, or the first `limit`: open ones first, then the newest. The index can lag by a moment. */
  list(options: ListOptions = {}): Promise<ThreadSummary[]> {
    return listThreads(this.#session, options);
  }

  /**
   * Like `list`, but 100 by default, and with the cursor for the next page. A thread that ends a turn or is resumed
   * while you page moves to the front, so later pages miss it. `list` without a limit does not miss it.
   */
  listPage(options: ListOptions = {}): Promise<ThreadPage> {
    return listPage(this.#session, options);
  }

  /** For `replay`: the executions of one thread, or those of any thread that match a visibility query. */
  histories(source: { threadId: string } | { query: string }): AsyncGenerator<History> {
    checkOptions(source, 'query' in source ? { query: TEXT } : { threadId: CHECKED_LATER });
    return 'query' in source
      ? historiesMatching(this.#session, source.query)
      : historiesOfThread({ ...this.#session, threadId: this.thread(source.threadId).id });
  }

  /** Like `thread.rerun()`, for the saved histories of one thread's executions. */
  async rerun(histories: History[], options: RerunOptions = {}): Promise<RerunReport> {
    return (await import('./rerun/rerun.js')).rerunHistories(this.#session, histories, options);
  }

  /** Reruns each thread of which an execution matches a visibility query. */
  async rerunAll(query: string, options: RerunAllOptions = {}): Promise<RerunResult[]> {
    return (await import('./rerun/rerun.js')).rerunAll(this.#session, query, options);
  }

  /** Removes the content that no thread of this namespace can reach any more. */
  async pruneStore(options: PruneOptions = {}): Promise<PruneResult> {
    checkOptions(options, { dryRun: FLAG, onProgress: FUNCTION, ...ABORTABLE });
    return (await import('./prune.js')).pruneStore(this.#session, options);
  }

  /** The workers that poll a task queue. */
  workers(taskQueue = this.#session.taskQueue): Promise<WorkerInfo[]> {
    return workersOf(this.#session, taskQueue);
  }
}
