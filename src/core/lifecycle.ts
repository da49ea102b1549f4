import { entriesOf } from '../protocol/earlier-messages.js';
import { messageOf } from '../protocol/errors.js';
import type { Trimmed } from '../protocol/events.js';
import { type Field, objectField, optional, parseFields, refuse } from '../protocol/fields.js';
import { isObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import { START_FIELDS } from '../protocol/operations.js';
import type { CallOutcome, Position } from '../protocol/transcript.js';
import type { Continuation, ForkedSteer, TurnInput } from '../protocol/workflow.js';
import { backgroundCall, refTo } from './background.js';
import { type Carried, unpack } from './carry.js';
import { type CloseReason, type Execution, record, type Surroundings } from './execution.js';
import { queueSteer, remember, startNextTurn } from './inbox.js';
import { receive } from './signals.js';
import { type Conversation, newState, newTurn, type ThreadState, type TurnState } from './state.js';
import { lastReply, openCalls, sizeOfAll } from './transcript.js';

const PARENT: Field = {
  schema: {},
  parse(value, name) {
    const { depth, budget, call = '' } = objectField(LIMITS.contextBytes).parse(value, name);
    const isBudget = isObject(budget) && Object.values(budget).every(Number.isFinite);
    return Number.isFinite(depth) && isBudget && typeof call === 'string'
      ? value
      : refuse(`${name} is for midcourse to set`);
  },
};

const WORKFLOW_INPUT = {
  ...START_FIELDS,
  parent: optional(PARENT, 'Set for a child agent.'),
};

/** The error for an input that was copied from a later execution, which the Temporal UI offers to do. */
const COPIED_INPUT =
  'This input was copied from a later execution of a thread, and cannot start one. For a new thread, give {"agent":"NAME","prompt":"TEXT"}. To branch off the other thread with its conversation, run: midcourse fork THREAD --prompt TEXT';

/** Whether these arguments of the workflow carry state, as opposed to starting a thread. */
export function continuationIn([input, ...carried]: unknown[]): Continuation | undefined {
  return (input as Continuation | undefined)?.version && carried.length > 0 ? (input as Continuation) : undefined;
}

/** The thread as an execution's arguments give it, before any signal. */
export function openThread(args: unknown[], surroundings: Surroundings): Execution {
  const [input, ...carried] = args;
  const continuation = continuationIn(args);
  const blank = { ...surroundings, journal: [] };
  if (continuation) {
    const { trim, ...unpacked } = unpack(continuation, carried as Carried);
    return goOn({ ...blank, ...unpacked }, continuation, trim);
  }
  let start: TurnInput;
  try {
    // A misplaced prompt would otherwise give a job that completes without doing anything.
    if (carried.length > 0)
      refuse('expected one object, with no fields but agent, prompt, keepOpen, context, history and labels');
    const prompt = isObject(input) && surroundings.rules().admit('prompt', input.prompt)?.argument;
    const given = isObject(input) ? { ...surroundings.rules().admitInput(input), prompt } : input;
    start = parseFields(WORKFLOW_INPUT, given) as TurnInput;
  } catch (error) {
    // Signals may have come with the start, so the thread opens all the same, to return them.
    const isCopied = isObject(input) && 'version' in input && 'turn' in input;
    const reason = isCopied ? COPIED_INPUT : `The workflow's input is not valid: ${messageOf(error)}.`;
    return { ...blank, state: newState({}), abandoned: true, refusal: { status: 'failed', headline: reason, reason } };
  }
  return goOn({ ...blank, state: startingState(start) }, start);
}

export function startingState(start: TurnInput): ThreadState {
  const entries = entriesOf(start.history ?? []);
  return { ...newState(start), transcript: { entries, compactions: 0, ...sizeOfAll(entries) } };
}

function goOn(execution: Execution, input: Partial<Continuation>, trim?: Trimmed): Execution {
  const { prompt, reopened, fork, unrecorded = [] } = input;
  execution.journal.push(...unrecorded);
  if (fork) execution.state = forkedState(execution, input as Continuation, fork.steers);
  if (trim) record(execution, trim);
  if (reopened) reopen(execution, input);
  if (prompt) receive(execution, 'prompt', prompt);
  startNextTurn(execution);
  return execution;
}

/** The state of a new fork, which brings only a conversation and the steers pending at its boundary. */
function forkedState(
  { state: conversation, now }: Execution,
  { turn, step }: Position,
  steers: ForkedSteer[],
): ThreadState {
  const state: ThreadState = { ...newState({}), ...conversation };
  const text = lastReply(state.transcript.entries)?.text ?? '';
  state.turn = { ...newTurn(turn, now()), steps: step, text, ended: true };
  for (const steer of steers) {
    remember(state, 'steer', steer.id);
    state.steers.push({ ...steer, receivedAt: new Date(now()).toISOString(), arrival: ++state.arrivals });
  }
  return state;
}

/** Closes the thread. Pending steers and prompts stay in the state, for `resume`. */
export function closeThread(execution: Execution, reason: CloseReason): void {
  execution.closed = reason;
  for (const { id, from } of execution.state.steers) {
    record(execution, { type: 'steer.undelivered', id, from, reason: 'the thread closed' });
  }
  for (const { id, from } of execution.state.prompts) {
    record(execution, { type: 'prompt.undelivered', id, from, reason: 'the thread closed' });
  }
  record(execution, { type: 'thread.closed', reason, parentId: execution.parentId });
}

/** Whether the latest turn can be resumed, because it ended without an accepted answer. */
export function canGoOn(state: ThreadState): boolean {
  const status = state.turn?.ending?.status;
  if (!state.turn || status === 'completed') return false;
  return !endsInAnswer(state) || Boolean(state.turn.answer) || status === 'truncated' || status === 'failed';
}

export function endsInAnswer({ transcript }: Conversation): boolean {
  const last = transcript.entries.at(-1);
  return last?.type === 'reply' && last.calls.length === 0;
}

const LOST: CallOutcome = {
  status: 'unknown',
  text: 'The thread was stopped while this call was running. It may or may not have taken effect: check before repeating it.',
  trusted: true,
};

/**
 * Reopens the state of a closed or forked thread. If a new prompt comes with it, the old turn is ended rather than
 * resumed.
 */
export function reopen(execution: Execution, { prompt, keepOpen }: Partial<Continuation>): void {
  const { state } = execution;
  const { turn } = state;
  const steers = state.steers.splice(0);
  const withPrompt = prompt !== undefined;
  const hasWork = withPrompt || canGoOn(state) || state.prompts.length > 0;
  state.keepOpen = keepOpen ?? (state.keepOpen || !hasWork);
  state.paused = false;
  // Whatever made the thread leave its first model may have been put right.
  state.route = undefined;
  state.learned = undefined;
  if (turn && !withPrompt && canGoOn(state)) {
    const budgetFrom = { steps: turn.steps, usage: turn.usage, time: execution.now() };
    const position = { turn: turn.number, step: turn.steps };
    const text = `Your answer could not be used. ${turn.ending?.reason}\nGive the whole answer again, without that fault.`;
    Object.assign(turn, {
      ended: false,
      ending: undefined,
      pinned: false,
      repairs: 0,
      cuts: 0,
      budgetFrom,
      strayCalls: undefined,
      stall: undefined,
      retries: undefined,
      givenUp: undefined,
    });
    record(execution, { type: 'turn.resumed', ...position });
    if (endsInAnswer(state) && !turn.answer) record(execution, { type: 'output.invalid', ...position, text });
  } else if (turn && !turn.ended) {
    turn.ending ??= { status: 'interrupted', reason: 'The thread was stopped.' };
  }
  if (turn) settleLostCalls(execution, turn);
  for (const steer of steers) queueSteer(execution, { ...steer, kept: false });
  if (withPrompt && execution.rules().steersOutliveTurns) {
    for (const steer of state.steers) Object.assign(steer, { kept: true, urgent: undefined });
  }
}

/**
 * Settles the calls that were running when the thread stopped. Calls that need no worker have gone on, and are awaited
 * again.
 */
function settleLostCalls(execution: Execution, turn: TurnState): void {
  const inBatch = openCalls(execution.state.transcript.entries).map(({ id }) => id);
  for (const call of [...inBatch, ...(turn.background ?? []).map(({ call }) => call)]) {
    const begun = turn.calls[call];
    if (begun?.state === 'running' && begun.completion) {
      turn.calls[call] = { ...begun, state: 'deferred', until: execution.now() };
    } else if (
      begun?.state === 'running' ||
      (begun?.state === 'child' && !execution.rules().childrenOutliveExecutions)
    ) {
      const background = backgroundCall(turn, call) && true;
      record(execution, { type: 'tool.finished', ...refTo(execution.state, turn, call), ...LOST, background });
    }
  }
}
