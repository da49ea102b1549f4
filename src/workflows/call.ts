import type { CallState, Turn } from '../core/state.js';
import { clip, editNotice } from '../core/text.js';
import { record } from '../core/thread.js';
import type { ResultBudget } from '../protocol/activities.js';
import type { CallRef } from '../protocol/events.js';
import type { JsonObject } from '../protocol/json.js';
import type { CallOutcome, PlannedCall } from '../protocol/transcript.js';
import type { Run } from './run.js';

/** One tool call on its way to a result. */
export interface Call {
  run: Run;
  turn: Turn;
  ref: CallRef;
  planned: PlannedCall;
  /** The model's input, or the approver's. */
  input: JsonObject;
  budget: ResultBudget;
}

export const SKIPPED: CallOutcome = {
  status: 'skipped',
  text: 'This call was never started, because the turn was stopped.',
  trusted: true,
};

/** Puts a call in a state, unless an earlier execution has. `onBegin` therefore runs once. */
export function begin<State extends CallState>({ turn, ref }: Call, state: State, onBegin: () => void): State {
  if (turn.calls[ref.call]?.state !== state.state) {
    turn.calls[ref.call] = state;
    onBegin();
  }
  return turn.calls[ref.call] as State;
}

/** For a built-in tool, which has no activity to show that it started. */
export function announce({ run, ref, input }: Call): void {
  record(run, { type: 'tool.started', ...ref, input });
}

/** Gives a call a result that no activity has recorded. */
export function finish({ run, ref, budget, input, planned }: Call, outcome: CallOutcome): void {
  const text = (input === planned.input ? '' : editNotice(input)) + outcome.text;
  record(run, { type: 'tool.finished', ...ref, ...outcome, text: clip(text, budget.textBytes) });
}
