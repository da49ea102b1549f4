import { isRunQueue } from '../../embedded/ledger.js';
import { isMidcourseError, MidcourseError, messageOf } from '../../protocol/errors.js';
import { FLAG, isRecord, NAME, textField } from '../../protocol/fields.js';
import { LIMITS } from '../../protocol/limits.js';
import { OPERATIONS } from '../../protocol/operations.js';
import { ABORTABLE, checkOptions, FILLED_TEXT, FUNCTION, RECORD, type Rules, rule } from '../../protocol/options.js';
import type { Cue, Difference, RerunReport, Variant } from '../../protocol/rerun.js';
import type { Position } from '../../protocol/transcript.js';
import { needStore } from '../../store/store.js';
import { executionsMatching, type History, Lineage } from '../history/lineage.js';
import type { Abortable, Session, ThreadSession } from '../session.js';
import { IgnoredNames } from './ignorable.js';
import { CallIds, Prompter, type Strictness } from './prompter.js';
import { changeSteers, type Recording, recordingOfHistories, recordingOfThread } from './recording.js';
import { Run, type RunTurn } from './run.js';
import { Stage } from './stage.js';

export interface RerunOptions extends Variant, Strictness, Abortable {
  /** The agent that plays every turn. By default each turn is played by the current version of its original agent. */
  agent?: string;
  /** New words for steers, by their ids. Null leaves one out. */
  steers?: Record<string, string | null>;
  /**
   * The task queue whose workers have the agent. By default the thread's; for a saved history, a `run` or a `chat`, the
   * client's.
   */
  taskQueue?: string;
  /** Called for each reply of the rerun's model. */
  onStep?(step: Position): void;
}

export interface RerunAllOptions extends Omit<RerunOptions, 'steers' | 'onStep'> {
  /** At most so many threads, the newest. */
  limit?: number;
  /** How many are rerun at once. */
  concurrency?: number;
  /** Called after each thread. */
  onProgress?(progress: { done: number; total: number; result: RerunResult }): void;
}

/** A thread without a finished step has neither a report nor an error. */
export interface RerunResult {
  threadId: string;
  report?: RerunReport;
  /** Why it could not be rerun. */
  error?: string;
}

const COUNT = rule('a whole number from 1', (value) => Number.isInteger(value) && (value as number) > 0);

const SHARED_RULES: Rules<Omit<RerunOptions, 'steers' | 'onStep'>> = {
  agent: NAME,
  model: FILLED_TEXT,
  instructions: textField(LIMITS.definitionBytes),
  ignore: rule('a list of strings', (value) => Array.isArray(value) && value.every((item) => typeof item === 'string')),
  compareAnswers: FLAG,
  taskQueue: NAME,
  ...ABORTABLE,
};

const RULES: Rules<RerunOptions> = {
  ...SHARED_RULES,
  steers: {
    parse(value, name) {
      RECORD.parse(value, name);
      for (const [id, text] of Object.entries(value as object))
        if (text !== null) OPERATIONS.steer.fields.text.parse(text, `the text of the steer ${JSON.stringify(id)}`);
    },
  },
  onStep: FUNCTION,
};

const HISTORIES = rule(
  'a list of what parseHistory() gives',
  (value) => Array.isArray(value) && value.every((history) => isRecord(history) && Array.isArray(history.events)),
);

const CONCURRENCY = 4;

export async function rerunThread(session: ThreadSession, options: RerunOptions): Promise<RerunReport> {
  checkOptions(options, RULES);
  return readAndRerun(session, options, new IgnoredNames(options.ignore));
}

async function readAndRerun(
  session: ThreadSession,
  options: RerunOptions,
  ignored: IgnoredNames,
): Promise<RerunReport> {
  const lineage = await Lineage.of(session, { signal: options.signal });
  const own = lineage.current.taskQueue;
  // The worker of a `run` or a `chat` serves that thread alone, and would take a rerun for a stranger's input.
  const taskQueue = options.taskQueue ?? (isRunQueue(own) ? session.taskQueue : own);
  return rerun({ ...session, taskQueue }, await recordingOfThread(lineage), options, ignored);
}

export async function rerunHistories(
  session: Session,
  histories: History[],
  options: RerunOptions,
): Promise<RerunReport> {
  checkOptions({ histories }, { histories: HISTORIES });
  checkOptions(options, RULES);
  const taskQueue = options.taskQueue ?? session.taskQueue;
  const recording = await recordingOfHistories(session, histories);
  return rerun({ ...session, taskQueue }, recording, options, new IgnoredNames(options.ignore));
}

/**
 * Reruns the threads that match. A fault of one thread does not stop the others, but a fault that they would all share
 * does.
 */
export async function rerunAll(session: Session, query: string, options: RerunAllOptions): Promise<RerunResult[]> {
  checkOptions({ query: query ?? null }, { query: FILLED_TEXT });
  checkOptions(options, { ...SHARED_RULES, limit: COUNT, concurrency: COUNT, onProgress: FUNCTION });
  const { limit = Infinity, concurrency = CONCURRENCY, onProgress, signal: given, ...each } = options;
  const ids = new Set<string>();
  for await (const { threadId } of executionsMatching(session, query)) if (ids.add(threadId).size >= limit) break;
  const ignored = await ignoredIn(session, ids, options);
  const results = [...ids].map((threadId): RerunResult => ({ threadId }));
  const waiting = results.values();
  const failed = new AbortController();
  const signal = AbortSignal.any([failed.signal, ...(given ? [given] : [])]);
  const workers = Math.min(concurrency, results.length);
  let [done, unserved] = [0, 0];
  const work = async (): Promise<void> => {
    for (const result of waiting) {
      try {
        result.report = await readAndRerun({ ...session, threadId: result.threadId }, { ...each, signal }, ignored);
      } catch (error) {
        if (signal.aborted || isMidcourseError(error, 'server-unreachable')) throw error;
        if (!ignored.areKnown && isMidcourseError(error, 'invalid-input')) throw error;
        // Each rerun takes seconds to find a missing worker or agent, so stop if all of the first ones do.
        const isUnserved = isMidcourseError(error, 'no-worker') || isMidcourseError(error, 'invalid-config');
        if (isUnserved && ++unserved > done && unserved === workers) throw error;
        if (!isMidcourseError(error, 'step-not-found')) result.error = messageOf(error);
      }
      onProgress?.({ done: ++done, total: results.length, result });
    }
  };
  await Promise.all(Array.from({ length: workers }, () => work().catch((error: unknown) => failed.abort(error))));
  signal.throwIfAborted();
  return results;
}

/** The threads may have different agents, so a name need only be known to one. Usually the first settles it. */
async function ignoredIn(
  session: Session,
  ids: Set<string>,
  { ignore, signal }: RerunAllOptions,
): Promise<IgnoredNames> {
  const ignored = new IgnoredNames(ignore);
  for (const threadId of ids) {
    if (ignored.areKnown) break;
    // The thread's own rerun reports a fault.
    const recording = await Lineage.of({ ...session, threadId }, { signal })
      .then(recordingOfThread)
      .catch(() => undefined);
    signal?.throwIfAborted();
    if (recording) ignored.addRecording(recording);
  }
  return ignored;
}

async function rerun(
  session: Session,
  recording: Recording,
  options: RerunOptions,
  ignored: IgnoredNames,
): Promise<RerunReport> {
  const { threadId, run } = recording;
  if (run.turns.length === 0)
    throw new MidcourseError('step-not-found', `The thread ${JSON.stringify(threadId)} has no step to rerun yet.`);
  ignored.addRecording(recording);
  const recorded = run.outline();
  changeSteers(recording, options.steers ?? {});
  const stage = new Stage(session, recording, options.signal);
  try {
    const { played, differences } = await play(stage, recording, options, ignored);
    return { threadId, differences, recorded, rerun: played.outline() };
  } finally {
    await stage.strike();
  }
}

async function play(
  stage: Stage,
  { run, opening }: Recording,
  options: RerunOptions,
  ignored: IgnoredNames,
): Promise<{ played: Run; differences: Difference[] }> {
  const { agent, model, instructions, onStep } = options;
  const [played, ids, turns] = [new Run(), new CallIds(), [...run.turns]];
  const differences: Difference[] = [];
  let prompter: Prompter | undefined;
  const nextTurn = (): Cue[] => {
    const turn = turns.shift();
    prompter = turn && new Prompter(turn, run.fates, ids, options);
    return prompter?.begin(agent, opening.transcript.entries) ?? [{ type: 'close' }];
  };
  await stage.open({ model, instructions }, nextTurn());
  for await (const event of stage.events()) {
    played.add(event);
    if (event.type === 'agent.changed') ignored.assertKnownWith(event.definition);
    if (event.type === 'model.started' && stage.hasStoredFiles && !played.definition?.store)
      needStore(undefined, "The rerun's worker");
    if (event.type === 'model.finished' && prompter) {
      await stage.cue(prompter.after(event), event.id);
      onStep?.({ turn: event.turn, step: event.step });
    }
    if (event.type !== 'turn.finished' || !prompter) continue;
    const { status, reason = '' } = event.result;
    if (status === 'failed' && !played.definition) throw new MidcourseError('invalid-config', reason);
    const turn = played.turns.at(-1) as RunTurn;
    prompter.compareWith(turn);
    differences.push(...prompter.differences);
    if (prompter.stop) {
      [turn.result, prompter] = [undefined, undefined];
      continue;
    }
    // Later turns would only fail in the same way.
    if (status === 'failed' && prompter.differences.length > 0) turns.length = 0;
    await stage.cue(nextTurn());
  }
  if (prompter) throw new MidcourseError('thread-closed', 'The rerun was stopped before its end.');
  return { played, differences };
}
