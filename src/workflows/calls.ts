import { backgroundCall, hasBackground } from '../core/background.js';
import { absorb, record } from '../core/execution.js';
import { notesText } from '../core/render.js';
import type { CallAtWork, CallState, TurnState } from '../core/state.js';
import { howToReadOn, openCalls } from '../core/transcript.js';
import {
  NO_STORE,
  NOT_ON_THIS_WORKER,
  type ResultBudget,
  type RunToolInput,
  type RunToolResult,
} from '../protocol/activities.js';
import type { ToolDefinition } from '../protocol/definition.js';
import type { CallRef } from '../protocol/events.js';
import type { JsonObject } from '../protocol/json.js';
import { heartbeatTimeouts, LIMITS, STORE_PATIENCE_MS } from '../protocol/limits.js';
import { clip, editNotice, fits, jsonBytes, kilobytes } from '../protocol/text.js';
import type { CallOutcome, Notes, PlannedCall, WholeResult } from '../protocol/transcript.js';
import { display, toolSummary } from './display.js';
import type { WorkflowExecution } from './execution.js';
import { keepWhole } from './model-steps.js';
import { type Failure, perform } from './perform.js';

/** One tool call on its way to a result. */
export interface BatchCall {
  execution: WorkflowExecution;
  turn: TurnState;
  ref: CallRef;
  planned: PlannedCall;
  /** The model's input, or the approver's. */
  input: JsonObject;
  budget: ResultBudget;
}

export function skipped({ turn }: BatchCall): CallOutcome {
  const text = turn.ending
    ? 'This call was never started, because the turn was stopped.'
    : 'This call was skipped and never started, because an urgent message came. Make it again if it is still wanted.';
  return { status: 'skipped', text, trusted: true };
}

/** Whether the call's batch still waits for its result. */
export function isOpen({ execution, ref }: BatchCall): boolean {
  return openCalls(execution.state.transcript.entries).some(({ id }) => id === ref.call);
}

export function setToWork<State extends CallAtWork>({ turn, ref, input, planned }: BatchCall, state: State): State {
  const begun = { ...state, edited: input === planned.input ? undefined : input };
  turn.calls[ref.call] = begun;
  return begun;
}

/** Puts a call in a state, unless an earlier execution has. `onBegin` therefore runs once. */
export function begin<State extends CallState>({ turn, ref }: BatchCall, state: State, onBegin: () => void): State {
  if (turn.calls[ref.call]?.state !== state.state) {
    turn.calls[ref.call] = state;
    onBegin();
  }
  return turn.calls[ref.call] as State;
}

/** Records the start of a built-in tool, which has no activity to show it. */
export function announce({ execution, ref, input }: BatchCall): void {
  record(execution, { type: 'tool.started', ...ref, input });
}

/** Gives a call a result that no activity has recorded. */
export function finish(call: BatchCall, outcome: CallOutcome): void {
  const { execution, turn, ref, budget } = call;
  const advice = outcome.whole ? howToReadOn(ref.call) : '';
  const text = clip(withEditNotice(call, outcome.text), budget.textBytes, advice);
  const background = backgroundCall(turn, ref.call) && true;
  record(execution, { type: 'tool.finished', ...ref, ...outcome, text, background });
}

function withEditNotice({ input, planned }: BatchCall, text: string): string {
  return (input === planned.input ? '' : editNotice(input)) + text;
}

/** Whether a result that came from no activity will be cut, and there is a store to keep it whole. */
export function needsKeeping({ turn, budget }: BatchCall, text: string): boolean {
  return budget.fileBytes !== undefined && !turn.ending && !fits(text, budget.textBytes);
}

/** Saves a whole result in the store. One at a time, since many large results can arrive in one workflow task. */
export function keepResult(call: BatchCall, text: string): Promise<WholeResult | undefined> {
  const { execution, turn, ref } = call;
  const keep = async (): Promise<WholeResult | undefined> =>
    turn.ending ? undefined : keepWhole(execution, ref.call, withEditNotice(call, text));
  const keeping = execution.keeping?.then(keep) ?? keep();
  execution.keeping = keeping;
  return keeping;
}

/** The notes tool. Each given field replaces the old value. With neither field, it returns the notes. */
export function writeNotes(call: BatchCall): void {
  const { execution, ref, input } = call;
  const { todos = [], notes = '' } = { ...execution.state.notes, ...(input as Partial<Notes>) };
  const written = { todos: todos.map(({ text, status }) => ({ text, status })), notes };
  announce(call);
  if (jsonBytes(written) > LIMITS.notesBytes) {
    const text = `Not saved: the list and the notes are limited to ${kilobytes(LIMITS.notesBytes)} together. Shorten them.`;
    return finish(call, { status: 'error', text, trusted: true });
  }
  if (!input.todos && input.notes === undefined) return finish(call, { status: 'ok', text: notesText(written) });
  record(execution, { type: 'notes.changed', turn: ref.turn, step: ref.step, notes: written });
  finish(call, { status: 'ok', text: 'Saved.', trusted: true });
}

/** The activity times the tool out itself, and tells the model. Temporal's timeout is only the backstop. */
const TIMEOUT_MARGIN_MS = 30_000;
const IDEMPOTENT_ATTEMPTS = 5;

/** Runs a tool's activity, and leaves the call finished or deferred. */
export async function scheduleTool(call: BatchCall, tool: ToolDefinition): Promise<void> {
  const { execution, turn, ref, input, planned, budget } = call;
  const running = setToWork<CallAtWork>(call, { state: 'running' });
  const isSuspect = (tool.inline && !execution.isWarm) || undefined;
  const { result, failure } = await perform<RunToolInput, RunToolResult>(
    execution,
    // The name comes from the definition, never from the model: activity names bypass codecs.
    tool.name,
    { type: 'tool.started', ...ref, input, budget, edited: input !== planned.input || undefined, isSuspect },
    {
      work: ref.call,
      inline: tool.inline,
      taskQueue: tool.taskQueue,
      summary: toolSummary(input),
      startToCloseTimeout:
        tool.timeoutMs + TIMEOUT_MARGIN_MS + (budget.fileBytes === undefined || tool.inline ? 0 : STORE_PATIENCE_MS),
      heartbeatTimeout: heartbeatTimeouts(execution.state.definition?.heartbeatMs).call,
      retry: { maximumAttempts: tool.idempotent ? IDEMPOTENT_ATTEMPTS : 1 },
    },
  );
  // If `complete` has arrived and the activity failed, the tool was about to defer when its worker was lost.
  if (result?.type === 'tool.deferred' || (failure && running.completion)) {
    const until = execution.now() + (result?.type === 'tool.deferred' ? result.timeoutMs : 0);
    turn.calls[ref.call] = { ...running, state: 'deferred', until };
  } else if (failure) {
    finish(call, outcomeOfFailure(call, failure, tool));
  } else {
    absorb(execution, { ...result, background: backgroundCall(turn, ref.call) && true });
  }
  // After the batch's last call, the next request updates the display instead.
  if (Object.keys(turn.calls).length > 0 || hasBackground(turn)) display(execution);
}

const CANCELLED_EARLY: CallOutcome = {
  status: 'skipped',
  text: 'This call was cancelled before it started.',
  trusted: true,
};

function outcomeOfFailure(call: BatchCall, { type, reason }: Failure, { idempotent }: ToolDefinition): CallOutcome {
  // A retried call may have been cancelled between attempts.
  if (type === 'cancelled' && !idempotent) return call.turn.ending ? skipped(call) : CANCELLED_EARLY;
  if (type === NOT_ON_THIS_WORKER || type === NO_STORE)
    return { status: 'error', text: `${reason} The call was not started.` };
  const text = call.execution.rules().unknownOutcome(type === 'cancelled' ? 'stopped' : 'lost');
  return { status: 'unknown', text, trusted: true };
}
