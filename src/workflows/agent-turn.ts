import {
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  condition,
  defineQuery,
  defineSignal,
  getCurrentDetails,
  makeContinueAsNewFunc,
  patched,
  setDefaultSignalHandler,
  setHandler,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { type Carried, continuationOf, pack, packWhole, trimForCarrying } from '../core/carry.js';
import { conversationOf } from '../core/conversation.js';
import { type Rules, record } from '../core/execution.js';
import { FORMAT_1_RULES } from '../core/format-1.js';
import { leaveLandmark, settleMissed, sightingOf, startNextTurn } from '../core/inbox.js';
import { closeThread, continuationIn, openThread } from '../core/lifecycle.js';
import { CURRENT_RULES } from '../core/rules.js';
import { receive } from '../core/signals.js';
import { runningTurn } from '../core/state.js';
import { pendingSteersOf, statusOf } from '../core/status.js';
import { pageOf } from '../core/transcript.js';
import { resultOf } from '../core/turn.js';
import { LIMITS } from '../protocol/limits.js';
import { CHILD_SPENT, DETAILS_QUERY, FORMAT_VERSION, OUTAGE } from '../protocol/names.js';
import { isSignalName, OPERATIONS, type SignalName } from '../protocol/operations.js';
import type { TurnResult } from '../protocol/result.js';
import type { IdQuery, TranscriptQuery, TurnInput } from '../protocol/workflow.js';
import { hearChild, keepParentTold, passOnSteers } from './children.js';
import { describeSignal, display, hearOutage, hearUnknown, keepPublishing, showDetails } from './display.js';
import { abortUnwanted, isDone, isNearlyFull, shouldRollOver, type WorkflowExecution } from './execution.js';
import { AFTER_RESET } from './interceptors.js';
import { flushJournal, takeJournal } from './journal.js';
import { memoToCarry, showLabels } from './memo.js';
import { abortRequestsOnFlood, requestCompaction } from './model-steps.js';
import { startNotifier } from './notifier.js';
import { mayLackNotifier, pinDefinition, startNotifierIfHeard } from './pinning.js';
import { attributesToCarry, heedRefusedAttributes, noteCarriedState, stateIn } from './search-attributes.js';
import { runTurn } from './turn-loop.js';

/** The most journal that a continue-as-new carries. Together with the largest state, it still fits a payload. */
const JOURNAL_BYTES = 128 * 1024;

/** One execution of a thread: it waits for a prompt, runs that turn, and then continues as new or closes. */
export function agentTurn(input: TurnInput): Promise<TurnResult>;
export function agentTurn(...args: unknown[]): Promise<TurnResult> {
  return runExecution(args);
}

/** Runs one execution of a thread. A rerun passes `prepare`. */
export function runExecution(args: unknown[], prepare?: (execution: WorkflowExecution) => void): Promise<TurnResult> {
  const cancellation = CancellationScope.current();
  // Cancelling the workflow is an interrupt that also closes the thread, so nothing else may be cut short by it.
  return CancellationScope.nonCancellable(async () => {
    const surroundings = { now: Date.now, newId: uuid4, rules: rulesFor(args) };
    const execution: WorkflowExecution = {
      ...openThread(args, surroundings),
      ...{ inFlight: new Map(), activities: 0, attended: new Set(), childMail: new Map(), forChildren: [] },
    };
    if (continuationIn(args)?.version === FORMAT_VERSION) leaveLandmark(execution.state, workflowInfo().runId);
    execution.parentId = execution.state.parent && workflowInfo().parent?.workflowId;
    showLabels(execution);
    noteCarriedState(execution, continuationIn(args)?.listedAs);
    // Before `setHandlers`, whose default handler would take a cue that came with the start.
    prepare?.(execution);
    setHandlers(execution);
    cancellation.cancelRequested.catch(() => deliver(execution, 'interrupt', { close: true }));
    void keepPublishing(execution);
    void abortRequestsOnFlood(execution);
    void keepParentTold(execution);
    if (execution.state.definition?.notifies) startNotifier(execution);

    for (;;) {
      await awaitTurn(execution);
      const turn = runningTurn(execution.state);
      if (turn) await runTurn(execution, turn);
      if (mayLackNotifier(execution)) await startNotifierIfHeard(execution);
      // Wait for the notifier to start: a child that has not started when its parent closes never does.
      if (typeof execution.notifier === 'object') await execution.notifier;
      // Signals arrive only while the workflow waits. None can slip in between these checks and the closing command.
      if (isDone(execution)) return close(execution, cancellation.consideredCancelled);
      // A rerun keeps its execution across turns, because a server may allow an id only one new execution a second.
      if (execution.rerun && !shouldRollOver(execution)) continue;
      const next = packIfItFits(execution) ?? (await packAfterMakingRoom(execution));
      // While a summary made room, work may have begun that a rollover would end.
      if (next && execution.inFlight.size > 0) continue;
      if (next && !execution.abandoned) {
        execution.continued = true;
        showDetails(execution);
        const typedSearchAttributes = attributesToCarry(execution);
        const listedAs = stateIn(typedSearchAttributes);
        const events = takeJournal(execution, JOURNAL_BYTES);
        const memo = memoToCarry(execution);
        // Upgrade, because a thread outlives any deployment version that it may be pinned to.
        return makeContinueAsNewFunc({ initialVersioningBehavior: 'AUTO_UPGRADE', typedSearchAttributes, memo })(
          { ...continuationOf(execution.state), events, listedAs, rerun: execution.rerun?.variant },
          ...next,
        );
      }
      execution.tooLargeToCarry = true;
    }
  });
}

/**
 * Chooses the format's rules. Only carried state of the current format proves that no earlier release ran this
 * execution. Otherwise `patched` decides, which adds a marker to history.
 */
function rulesFor(args: unknown[]): () => Rules {
  const isCurrent = continuationIn(args)?.version === FORMAT_VERSION;
  return () => (isCurrent || patched('format-2') ? CURRENT_RULES : FORMAT_1_RULES);
}

function packIfItFits(execution: WorkflowExecution): Carried | undefined {
  return execution.rules().mayFit(execution.state) ? pack(execution) : undefined;
}

/** Undefined if the state still does not fit, so that the thread has to go on in this execution for now. */
async function packAfterMakingRoom(execution: WorkflowExecution): Promise<Carried | undefined> {
  const isFull = (): boolean => isNearlyFull() && execution.rules().summariesWait;
  const outcome = isFull() ? 'nothing' : await requestCompaction(execution, { cause: 'payload', keep: 'unread' });
  // Each step without a summary makes the state larger, and slower to pack.
  const hasOutgrown = typeof outcome === 'object' && execution.state.transcript.bytes > 2 * LIMITS.transcriptBytes;
  const carried = packIfItFits(execution);
  const trim = !carried && (hasOutgrown || isFull()) && trimForCarrying(execution);
  if (!trim) return carried;
  record(execution, trim);
  return packIfItFits(execution);
}

async function awaitTurn(execution: WorkflowExecution): Promise<void> {
  const hasWork = (): boolean =>
    Boolean(runningTurn(execution.state)) || isDone(execution) || shouldRollOver(execution);
  startNextTurn(execution);
  if (!hasWork() && !execution.state.definition) {
    // The agent's `ifMissed` decides what becomes of a steer that arrives before any prompt.
    execution.lacksAgent = Boolean(await pinDefinition(execution)) && execution.rules().keepsWithoutAgent;
    if (!runningTurn(execution.state)) settleMissed(execution, 'no turn is running');
    startNextTurn(execution);
  }
  if (hasWork()) return;
  display(execution);
  await condition(hasWork);
}

function close(execution: WorkflowExecution, cancelled: boolean): TurnResult {
  const { status, headline, reason } = execution.refusal ?? execution.state.turn?.ending ?? { status: 'completed' };
  const result = { ...resultOf(execution), status, reason };
  closeThread(execution, cancelled ? 'cancelled' : status === 'failed' ? 'failed' : 'finished');
  flushJournal(execution);
  display(execution);
  if (cancelled) throw new CancelledFailure('The thread was cancelled');
  if (status === 'failed') throw ApplicationFailure.nonRetryable(headline, 'TurnFailed', result);
  return result;
}

function deliver(execution: WorkflowExecution, signal: SignalName, argument: unknown, mark?: unknown): void {
  receive(execution, signal, argument, mark === AFTER_RESET);
  passOnSteers(execution);
  abortUnwanted(execution);
}

function setHandlers(execution: WorkflowExecution): void {
  heedRefusedAttributes(execution);
  // The SDK delivers buffered signals grouped by name. Only a default handler gets them in order of arrival.
  setDefaultSignalHandler((signal, argument, mark) => {
    if (isSignalName(signal)) deliver(execution, signal, argument, mark);
    else if (signal === CHILD_SPENT) hearChild(execution, argument);
    else if (signal !== OUTAGE) hearUnknown(execution, signal);
  });
  setHandler(defineSignal<[unknown]>(OUTAGE), (argument) => hearOutage(execution, argument), {
    description: 'Sent by workers, when a request or a call keeps failing',
  });
  setHandler(defineSignal<[unknown]>(CHILD_SPENT), (argument) => hearChild(execution, argument), {
    description: 'Sent by child agents, with what they have spent and what holds them up',
  });
  for (const signal of Object.keys(OPERATIONS) as SignalName[]) {
    const description = describeSignal(signal);
    const handle = (argument: unknown, mark: unknown): void => deliver(execution, signal, argument, mark);
    setHandler(defineSignal<[unknown, unknown]>(signal), handle, { description });
  }

  const query = <Argument>(name: string, description: string, answer: (argument?: Argument) => unknown): void =>
    setHandler(defineQuery<unknown, [Argument?]>(name), answer, { description });
  query('conversation', 'Who said what in each turn, without calls and results', () =>
    conversationOf(execution.state.transcript),
  );
  query(DETAILS_QUERY, 'What has happened, and what to send next, as text', getCurrentDetails);
  query('pendingSteers', 'The steers that wait for a boundary, oldest first', () => pendingSteersOf(execution));
  query('status', 'The phase, turn, step, open calls and usage', () => statusOf(execution, execution.modelPhase));
  query<TranscriptQuery>('transcript', 'A page of the working transcript: nothing, or {from}', (page) =>
    pageOf(execution.state.transcript, page ?? {}),
  );
  query(
    'definition',
    "The agent's instructions, tools and limits, as pinned for the turn",
    () => execution.state.definition,
  );
  query(
    'latestEvents',
    'The events of the latest workflow task; used after a termination',
    () => execution.latest?.facts ?? [],
  );
  query<IdQuery>('sighting', 'Where in history to look for an id; used by readers', (id) =>
    sightingOf(execution.state, id as IdQuery),
  );
  query<number>('carriedState', 'The state in one piece of at most so many bytes; used by resume', (maxBytes) =>
    packWhole(execution.state, maxBytes ?? LIMITS.carriedBytes),
  );
}
