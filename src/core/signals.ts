import { messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import {
  type InterruptInput,
  nameIn,
  operationOf,
  parseSignal,
  type Sender,
  type SendInput,
  type SignalName,
  type Signals,
} from '../protocol/operations.js';
import { jsonBytes, kilobytes } from '../protocol/text.js';
import { cancelCall, complete, refTo } from './background.js';
import { type Execution, record } from './execution.js';
import {
  acceptPrompt,
  acceptSteer,
  editSteer,
  hasSeen,
  isKnownPrompt,
  isKnownSteer,
  remember,
  startNextTurn,
  withdrawReplaced,
  withdrawSteer,
} from './inbox.js';
import { type Decision, runningTurn } from './state.js';

/** What each signal does. A handler that returns a string has ignored the signal, for that reason. */
const HANDLERS: { [Name in SignalName]: (execution: Execution, input: Signals[Name]) => unknown } = {
  steer: acceptSteer,
  prompt: acceptPrompt,
  send,
  editSteer,
  withdrawSteer,
  interrupt,
  pause: (execution, { from }) => setPaused(execution, true, from),
  unpause: (execution, { from }) => setPaused(execution, false, from),
  approve,
  deny: (execution, { call, reason, from }) => decide(execution, call, { approved: false, reason, from }),
  answer,
  complete,
  cancelCall,
  handOver,
  close: becomeJob,
};

/** Decisions below this size are not counted: a whole batch of them fits any workflow task. */
const SMALL_DECISION_BYTES = 1024;

/** The entry point for every signal. Whatever the argument, it records an event and does not throw. */
export function receive(execution: Execution, signal: SignalName, sent: unknown, cameWithReset = false): void {
  const admitted = execution.rules().admit(signal, sent);
  if (!admitted) return;
  const { argument } = admitted;
  let input: Signals[SignalName];
  try {
    input = parseSignal(signal, argument);
  } catch (error) {
    return reject(execution, signal, argument, messageOf(error));
  }
  const { from } = input;
  const controlId = controlIdIn(signal, input);
  if (controlId && hasSeen(execution.state, 'control', controlId)) {
    const reason = `${controlId} was received before`;
    record(execution, { type: 'signal.ignored', signal, from, reason, controlId, repeated: true });
  } else if (cameWithReset || !hasRoomInTask(execution, signal, input)) {
    // The control's id is not remembered, so the sender can send it again.
    execution.state.hasUnlistedIds = true;
    const reason = cameWithReset
      ? 'a reset has sent this again: send it once more if it still holds'
      : `decisions of more than ${kilobytes(LIMITS.decisionBytes)} came at once: send this one again`;
    record(execution, { type: 'signal.ignored', signal, from, reason, controlId });
  } else {
    if (controlId) remember(execution.state, 'control', controlId);
    execution.echo = controlId ? { controlId, signal } : undefined;
    const reason = (HANDLERS[signal] as (execution: Execution, input: unknown) => unknown)(execution, input);
    if (typeof reason === 'string') record(execution, { type: 'signal.ignored', signal, from, reason });
  }
  startNextTurn(execution);
  execution.echo = undefined;
}

/**
 * Whether this workflow task has room for a decision. Its content is recorded twice, and Temporal permanently fails a
 * task that writes over 4 MB.
 */
function hasRoomInTask(execution: Execution, signal: SignalName, input: object): boolean {
  const bytes = operationOf(signal).control?.waitingCall ? jsonBytes(input) : 0;
  if (bytes < SMALL_DECISION_BYTES) return true;
  const time = execution.now();
  const before = execution.decided?.time === time ? execution.decided.bytes : 0;
  if (before + bytes > execution.rules().decisionBytes) return false;
  execution.decided = { time, bytes: before + bytes };
  return true;
}

function controlIdIn(signal: SignalName, argument: unknown): string | undefined {
  const { control } = operationOf(signal);
  return control && nameIn(argument, control.idField);
}

function reject(execution: Execution, signal: SignalName, argument: unknown, reason: string): void {
  const [id, from] = [nameIn(argument, 'id'), nameIn(argument, 'from')];
  // An id that was accepted has its outcome already, and must not get a second.
  if (operationOf(signal).control) {
    execution.state.hasUnlistedIds = true;
    const controlId = controlIdIn(signal, argument);
    const repeated = (controlId && hasSeen(execution.state, 'control', controlId)) || undefined;
    return record(execution, { type: 'signal.ignored', signal, from, reason, controlId, repeated });
  }
  const isKnown = signal === 'prompt' ? isKnownPrompt : isKnownSteer;
  if (id && isKnown(execution, id)) return record(execution, { type: 'message.repeated', id });
  const type = signal === 'prompt' ? 'prompt.rejected' : 'steer.rejected';
  record(execution, { type, id: id ?? execution.newId(), from, reason });
}

function send(execution: Execution, { agent, ...input }: SendInput): void {
  const { state } = execution;
  const { id } = input;
  if (id && (isKnownSteer(execution, id) || isKnownPrompt(execution, id)))
    record(execution, { type: 'message.repeated', id });
  else if (runningTurn(state)) acceptSteer(execution, { ...input, ifMissed: 'prompt' });
  else {
    const { urgent: _urgent, children: _children, key: _key, ...message } = input;
    acceptPrompt(execution, { ...message, agent });
    if (id === undefined || isKnownPrompt(execution, id)) withdrawReplaced(execution, input);
  }
}

/** An interrupt can record several events. Only the first echoes its id, so the most important is recorded first. */
function interrupt(execution: Execution, input: InterruptInput): string | undefined {
  const { state } = execution;
  const { id, from, text, close, role } = input;
  if (text && id && isKnownPrompt(execution, id)) return `${id} was received before`;
  const turn = runningTurn(state);
  const isStale = turn && (input.turn ?? turn.number) !== turn.number;
  const isEffective = turn && !isStale && !turn.ending;
  if (isEffective) {
    turn.ending = { status: 'interrupted', reason: from ? `Interrupted by ${from}.` : 'Interrupted.' };
    record(execution, { type: 'turn.interrupted', turn: turn.number, from });
  }
  if (close && !isStale) {
    execution.abandoned = true;
    record(execution, { type: 'thread.abandoned', from });
  }
  // A message is never dropped: with a stale interrupt it waits its turn.
  if (text) acceptPrompt(execution, { id, from, text, role }, isStale ? 'last' : 'first');
  startNextTurn(execution);
  if (text && !isStale && state.paused) setPaused(execution, false, from);
  if (isEffective || (!turn && (text || close))) return undefined;
  if (turn && !isStale) return `turn ${turn.number} is already ending`;
  return input.turn ? `turn ${input.turn} is not running` : 'no turn is running';
}

function setPaused(execution: Execution, paused: boolean, from: string | undefined): string | undefined {
  if (execution.state.paused === paused) return paused ? 'the thread is already paused' : 'the thread is not paused';
  execution.state.paused = paused;
  record(execution, { type: paused ? 'thread.paused' : 'thread.unpaused', from });
  return undefined;
}

function approve(execution: Execution, { call, input, from, sentAt }: Signals['approve']): string | undefined {
  const { state } = execution;
  const turn = runningTurn(state);
  const wait = turn?.calls[call];
  // After downtime a worker gets signals before timers, whichever came first, so check the deadline here.
  const isLate = wait?.state === 'approval' && wait.until && (sentAt ?? execution.now()) >= wait.until;
  if (isLate) return `the time to approve call ${call} has run out`;
  // The workflow has no schema with which to check the edited input of a built-in tool.
  const called = turn && input && refTo(state, turn, call).tool;
  const tool = state.definition?.tools.find(({ name }) => name === called);
  if (input && tool?.builtin) return `the input of ${tool.name} cannot be edited: deny the call with a reason`;
  return decide(execution, call, { approved: true, input, from });
}

export function decide(
  execution: Execution,
  call: string,
  { from, ...decision }: Decision & Sender,
): string | undefined {
  const turn = runningTurn(execution.state);
  const wait = turn?.calls[call];
  if (!turn || wait?.state !== 'approval' || wait.decision) return `call ${call} is not awaiting approval`;
  wait.decision = decision;
  record(execution, { type: 'approval.decided', ...refTo(execution.state, turn, call), from, ...decision });
  return undefined;
}

function answer(execution: Execution, { call, text, from }: Signals['answer']): string | undefined {
  const turn = runningTurn(execution.state);
  const wait = turn?.calls[call];
  if (!turn || wait?.state !== 'question' || wait.answer) return `call ${call} is not awaiting an answer`;
  wait.answer = text;
  record(execution, { type: 'question.answered', ...refTo(execution.state, turn, call), from, text });
  return undefined;
}

function handOver(execution: Execution, { agent, from }: Signals['handOver']): void {
  execution.state.nextAgent = agent;
  record(execution, { type: 'thread.reassigned', agent, from });
}

function becomeJob(execution: Execution, { from }: Sender): string | undefined {
  if (!execution.state.keepOpen) return 'the thread already closes after its last turn';
  execution.state.keepOpen = false;
  record(execution, { type: 'thread.closing', from });
  return undefined;
}
