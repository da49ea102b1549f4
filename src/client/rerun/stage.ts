import { randomUUID } from 'node:crypto';
import { filesOf, sizeOfAll } from '../../core/transcript.js';
import { MidcourseError } from '../../protocol/errors.js';
import type { DurableEvent } from '../../protocol/events.js';
import { type Attachment, isStored } from '../../protocol/files.js';
import { LIMITS } from '../../protocol/limits.js';
import { FORMAT_VERSION, RERUN } from '../../protocol/names.js';
import type { Cue, Cues, Variant } from '../../protocol/rerun.js';
import { jsonBytes } from '../../protocol/text.js';
import type { Continuation } from '../../protocol/workflow.js';
import { needStore } from '../../store/store.js';
import { deleteExecution, stopExecution } from '../delete.js';
import { assertSameServer } from '../embedded.js';
import { startOf } from '../history/cursor.js';
import { eventsOfHistory } from '../history/facts.js';
import { type HistoryEvent, historyOf } from '../history/pages.js';
import { packedFor } from '../reopen.js';
import { rpc } from '../rpc.js';
import type { Session, ThreadSession } from '../session.js';
import { taskFailureOf } from '../standstill.js';
import { noWorker, PATIENCE_MS, workersOf } from '../workers.js';
import type { Recording } from './recording.js';

/**
 * The workflow in which one rerun takes place. It holds a copy of the conversation, which `strike` erases afterwards.
 */
export class Stage {
  readonly #session: ThreadSession;
  readonly #recording: Recording;
  readonly #over = new AbortController();
  readonly #signal: AbortSignal;
  readonly #runIds: string[] = [];
  readonly #copied = new Set<string>();
  #watch: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(session: Session, recording: Recording, signal: AbortSignal | undefined) {
    this.#session = { ...session, threadId: `midcourse-rerun-${randomUUID()}` };
    this.#recording = recording;
    this.#signal = AbortSignal.any([this.#over.signal, ...(signal ? [signal] : [])]);
  }

  /** Whether its workers need the store. */
  get hasStoredFiles(): boolean {
    return this.#copied.size > 0;
  }

  async open(variant: Variant, cues: Cue[]): Promise<void> {
    const session = this.#session;
    const { client, threadId: workflowId, taskQueue } = session;
    const { opening, stepsBefore: step, run } = this.#recording;
    const { number = 1, prompt, agent } = run.turns[0] ?? {};
    const { entries } = opening.transcript;
    const position = { turn: prompt ? number - 1 : number, step };
    const input: Continuation = { version: FORMAT_VERSION, agent, ...position, fork: { steers: [] }, rerun: variant };
    await assertSameServer(session);
    await this.#copy(entries.flatMap(filesOf));
    // Leave out the definition, which would switch on `onEvent` and search attributes for the rerun.
    const conversation = { context: opening.context, notes: opening.notes, agent };
    const transcript = { entries, compactions: opening.transcript.compactions, ...sizeOfAll(entries) };
    const state = await packedFor(session, input, { ...conversation, transcript }, Boolean(opening.definition?.store));
    const [first, ...rest] = await this.#piecesOf(cues);
    const options = { workflowId, taskQueue, args: [input, state], signal: RERUN.signal, signalArgs: [first] };
    const staticSummary = 'A rerun: it runs no tool';
    const started = await rpc(session, () =>
      client.workflow.signalWithStart(RERUN.type, { ...options, staticSummary }),
    );
    this.#runIds.push(started.signaledRunId);
    // Ignore errors here: if the server is unreachable, reading the events fails with a better error.
    this.#watch = setInterval(() => this.#look().catch(() => {}), PATIENCE_MS);
    await this.#send(rest);
  }

  async cue(cues: Cue[], reply?: string): Promise<void> {
    await this.#send(await this.#piecesOf(cues, reply));
  }

  /** The rerun's events, until its workflow closes. */
  async *events(): AsyncGenerator<DurableEvent> {
    const onClose = async (close: HistoryEvent): Promise<void> => {
      const next = close.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
      if (next) this.#runIds.push(next);
      else this.#isClosed = true;
    };
    try {
      for (const runId of this.#runIds) {
        const history = historyOf(this.#session, runId, { follow: true, signal: this.#signal });
        yield* eventsOfHistory(this.#session, history, startOf(runId), onClose);
      }
    } catch (error) {
      this.#signal.throwIfAborted();
      throw error;
    }
  }

  /**
   * Stops and erases the rerun. Failures are ignored, so a client that may not delete still gets its report; retention
   * and pruning remove the rest.
   */
  async strike(): Promise<void> {
    clearInterval(this.#watch);
    this.#over.abort();
    const session = this.#session;
    const handle = session.client.workflow.getHandle(session.threadId);
    const stop = async (): Promise<void> => stopExecution(session, await handle.describe(), undefined);
    if (!this.#isClosed && this.#runIds.length > 0) await stop().catch(() => {});
    await Promise.allSettled([
      session.store?.erase(session.threadId),
      ...this.#runIds.map((runId) => deleteExecution(session, runId, undefined)),
    ]);
  }

  async #send(pieces: Cues[]): Promise<void> {
    const handle = this.#session.client.workflow.getHandle(this.#session.threadId);
    for (const piece of pieces) await rpc(this.#session, () => handle.signal(RERUN.signal, piece), this.#signal);
  }

  async #piecesOf(cues: Cue[], reply?: string): Promise<Cues[]> {
    await this.#copy(cues.flatMap(filesIn));
    const pieces: Cue[][] = [[]];
    let room: number = LIMITS.promptBytes;
    for (const cue of cues) {
      const bytes = jsonBytes(cue);
      if (bytes > room) [room] = [LIMITS.promptBytes, pieces.push([])];
      pieces.at(-1)?.push(cue);
      room -= bytes;
    }
    return pieces.map((piece, index) => ({ cues: piece, reply, isLast: index === pieces.length - 1 }));
  }

  /** Copies stored files to the rerun, since a reference is valid only within its own thread. */
  async #copy(files: Attachment[]): Promise<void> {
    for (const { ref } of files.filter(isStored)) {
      if (this.#copied.has(ref)) continue;
      const store = needStore(this.#session.store, 'This client');
      await store.of(this.#session.threadId).put(await store.of(this.#recording.threadId).get(ref), ref);
      this.#copied.add(ref);
    }
  }

  async #look(): Promise<void> {
    const session = this.#session;
    const { client, threadId, taskQueue } = session;
    if ((await workersOf(session, taskQueue)).length === 0)
      return this.#over.abort(noWorker(taskQueue, 'so nothing can rerun the thread'));
    const failure = await taskFailureOf(session, await client.workflow.getHandle(threadId).describe());
    const message = `The workers of the task queue "${taskQueue}" keep failing the rerun's workflow task (${failure}). If they have an earlier release of midcourse, replace them.`;
    if (failure) this.#over.abort(new MidcourseError('thread-stuck', message));
  }
}

function filesIn(cue: Cue): Attachment[] {
  const holders = cue.type === 'prompt' ? [cue.prompt, ...cue.along] : 'outcome' in cue ? [cue.outcome] : [cue];
  return holders.flatMap((holder) => ('images' in holder && holder.images) || []);
}
