import type { ResultBudget } from '../protocol/activities.js';
import type { CallRef } from '../protocol/events.js';
import type { JsonObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { Signals } from '../protocol/operations.js';
import type { Usage } from '../protocol/result.js';
import { jsonBytes, preview } from '../protocol/text.js';
import { limitReached } from './budget.js';
import { type Execution, record, spend } from './execution.js';
import {
  type BackgroundCall,
  type CallAtWork,
  type CallState,
  runningTurn,
  type ThreadState,
  type TurnState,
} from './state.js';
import { openCalls } from './transcript.js';
import { usageBeyond } from './usage.js';

// Work that outlasts its batch or its worker: background calls, deferred calls, children and workflows.

/** A call's state. The id comes from outside and may be a name such as `constructor`, so only own properties count. */
export function stateOf(turn: TurnState | undefined, call: string): CallState | undefined {
  return turn && Object.hasOwn(turn.calls, call) ? turn.calls[call] : undefined;
}

export function isAtWork(state: CallState | undefined): state is CallAtWork {
  return ['running', 'deferred', 'workflow', 'child'].includes(state?.state ?? '');
}

export function backgroundCall({ background }: TurnState, id: string): BackgroundCall | undefined {
  return background?.find(({ call }) => call === id);
}

export function hasBackground({ background }: TurnState): boolean {
  return Boolean(background?.length);
}

export function refTo({ transcript }: ThreadState, turn: TurnState, call: string): CallRef {
  const { step = turn.steps, tool = openCalls(transcript.entries).find(({ id }) => id === call)?.name ?? '' } =
    backgroundCall(turn, call) ?? {};
  return { turn: turn.number, step, call, tool };
}

export function sendToBackground(
  execution: Execution,
  turn: TurnState,
  { ref, input, budget }: { ref: CallRef; input: JsonObject; budget: ResultBudget },
  cause: 'asked' | 'urgent',
): void {
  const { call, tool, step } = ref;
  const holdsSlot = cause === 'urgent' || undefined;
  turn.background = [
    ...(turn.background ?? []),
    { call, tool, step, about: preview(JSON.stringify(input)), budget, holdsSlot },
  ];
  const why = holdsSlot ? 'An urgent message came while this call was running. It was not stopped. ' : '';
  const text = `${why}It is still running, in the background, as call "${call}". You will get its result when it ends, so do not start it again. You may go on with other work, or end your reply to wait for it.`;
  record(execution, { type: 'tool.backgrounded', ...ref, text });
}

export function hasReports({ background = [] }: TurnState): boolean {
  return background.some(({ outcome }) => outcome);
}

/** Moves the results of background calls into the transcript, as many as one batch may hold. */
export function deliverReports(execution: Execution, turn: TurnState): void {
  let room: number = LIMITS.batchTextBytes;
  for (const finished of turn.background ?? []) {
    const { call, tool, outcome } = finished;
    if (!outcome || room <= 0) continue;
    room -= jsonBytes(outcome);
    turn.background = turn.background?.filter((other) => other !== finished);
    const position = { turn: turn.number, step: turn.steps + 1 };
    record(execution, { type: 'tool.reported', ...position, call, tool, ...outcome, apart: turn.isAsked });
  }
}

export function complete(execution: Execution, { call, output, error, from }: Signals['complete']): string | undefined {
  const turn = runningTurn(execution.state);
  const state = stateOf(turn, call);
  if (!turn || (state?.state !== 'running' && state?.state !== 'deferred'))
    return `call ${call} is not awaiting a result`;
  if (state.completion) return `call ${call} has been completed already`;
  const text = error ?? (typeof output === 'string' ? output : (JSON.stringify(output) ?? ''));
  state.completion = { status: error === undefined ? 'ok' : 'error', text };
  record(execution, { type: 'tool.completed', ...refTo(execution.state, turn, call), from });
  return undefined;
}

export function cancelCall(execution: Execution, { call, from }: Signals['cancelCall']): string | undefined {
  const turn = runningTurn(execution.state);
  const state = stateOf(turn, call);
  if (!turn || !isAtWork(state)) return `call ${call} is not running`;
  if (state.isCancelled) return `call ${call} is already being cancelled`;
  state.isCancelled = true;
  record(execution, { type: 'tool.cancelled', ...refTo(execution.state, turn, call), from });
  return undefined;
}

/** Counts what a child has spent since its last report. Reports are totals, so a lost or repeated one does no harm. */
export function countChild(execution: Execution, call: string, total: Usage): void {
  const { state } = execution;
  const turn = runningTurn(state);
  const child = stateOf(turn, call);
  if (!turn || child?.state !== 'child') return;
  const added = child.spent ? usageBeyond(total, child.spent) : total;
  if (!added) return;
  child.spent = total;
  spend(state, added);
  // Children in a batch each have a share of the budget. Background calls spend beyond those shares, so check the
  // total.
  if (hasBackground(turn)) turn.ending ??= limitReached(state, turn, execution.now(), ['maxTokens', 'maxCostUsd']);
}
