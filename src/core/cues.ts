import type { ResultBudget } from '../protocol/activities.js';
import type { ModelFinished } from '../protocol/events.js';
import { LIMITS } from '../protocol/limits.js';
import type { Cue, CuedSteer } from '../protocol/rerun.js';
import { clip } from '../protocol/text.js';
import type { CallOutcome } from '../protocol/transcript.js';
import { backgroundCall, deliverReports } from './background.js';
import { resultBudget } from './budget.js';
import { absorb, type Execution } from './execution.js';
import { acceptPrompt, drainInbox, queueSteer, startNextTurn } from './inbox.js';
import { endsInAnswer, reopen } from './lifecycle.js';
import { receive } from './signals.js';
import type { BackgroundCall, QueuedSteer, TurnState } from './state.js';
import { lastReply, openCalls } from './transcript.js';
import { acceptReply, isAtBoundary, isHurried } from './turn.js';

// Applies the cues that a rerun's client sends. The client already has these events, so they are not recorded in
// history.

const STOPPED: CallOutcome = { status: 'unknown', text: 'The turn ended before this call did.', trusted: true };

/** Applies a reply and the cues that follow it. Every call gets a result here, so a rerun never has a batch to run. */
export function followCues(execution: Execution, cues: Cue[], reply?: ModelFinished): void {
  const { state } = execution;
  // Hooks do not run, so the recorded verdict stands in.
  const objection = cues.find((cue) => cue.type === 'objection')?.objection;
  if (reply) acceptReply(execution, state.turn as TurnState, { ...reply, objection });
  for (const cue of cues) follow(execution, state.turn as TurnState, cue);
  for (const { id, name, problem } of openCalls(state.transcript.entries))
    finish(execution, id, name, problem ? { status: 'error', text: problem } : STOPPED);
}

function follow(execution: Execution, turn: TurnState, cue: Cue): void {
  const { state } = execution;
  const position = { turn: turn.number, step: turn.steps };
  switch (cue.type) {
    case 'agent':
      state.agent = cue.agent;
      return;
    case 'prompt':
      for (const steer of cue.along) queue(execution, steer, 'keep');
      acceptPrompt(execution, cue.prompt, 'first');
      return startNextTurn(execution);
    case 'continue':
      turn.ended = false;
      if (cue.notice) absorb(execution, { type: 'output.invalid', ...position, text: cue.notice });
      if (endsInAnswer(state)) turn.answer = { status: 'completed' };
      return;
    case 'result':
      if (cue.notes) absorb(execution, { type: 'notes.changed', ...position, notes: cue.notes });
      return finish(execution, cue.call, cue.tool, cue.outcome);
    case 'background': {
      const { call, tool, provisional: text } = cue;
      const budget = budgetOf(execution, 1);
      turn.background = [...(turn.background ?? []), { call, tool, step: turn.steps, about: '', budget }];
      if (text) absorb(execution, { type: 'tool.backgrounded', ...position, call, tool, text });
      return;
    }
    case 'report':
      // A boundary delivers reports before steers. A report that follows a steer therefore had a request in between.
      if (state.steers.length > 0 || (cue.apart && !turn.isAsked)) giveUpRequest(execution, turn, cue.apart);
      return finish(execution, cue.call, cue.tool, cue.outcome);
    case 'steer':
      if (cue.apart && !turn.isAsked) giveUpRequest(execution, turn, true);
      // The steer arrived while the model was answering, which keeps the turn going.
      if (cue.urgent && turn.ending && endsInAnswer(state)) [turn.answer, turn.ending] = [turn.ending, undefined];
      if (cue.urgent && cue.apart && !isHurried(execution, turn)) turn.givenUp = (turn.givenUp ?? 0) + 1;
      return queue(execution, cue, 'expire');
    case 'resume':
      turn.ending ??= { status: 'interrupted' };
      return reopen(execution, { keepOpen: true });
    case 'end':
      if (state.steers.length > 0) giveUpRequest(execution, turn, false);
      turn.ending ??= { status: cue.status, reason: cue.reason };
      return;
    case 'close':
      return receive(execution, 'interrupt', { close: true });
  }
}

/**
 * Imitates a request that delivered the pending reports and steers but got no reply. No request is made, so it costs
 * nothing.
 */
function giveUpRequest(execution: Execution, turn: TurnState, isAsked: boolean | undefined): void {
  if (!turn.answer && (isAtBoundary(execution.state, turn) || isHurried(execution, turn))) {
    deliverReports(execution, turn);
    drainInbox(execution, turn);
  }
  turn.isAsked ||= isAsked;
}

function queue(execution: Execution, cued: CuedSteer, ifMissed: 'keep' | 'expire'): void {
  const { id, text, from, role, images, urgent, earlier } = cued;
  const arrival = ++execution.state.arrivals;
  const receivedAt = new Date(execution.now()).toISOString();
  const steer: QueuedSteer = { id, text, from, role, images, urgent, ifMissed, arrival, receivedAt };
  queueSteer(execution, steer);
  steer.kept = earlier;
}

/** Gives a call its recorded result, clipped because the rerun's model may have a smaller window. */
function finish(execution: Execution, call: string, tool: string, outcome: CallOutcome): void {
  const turn = execution.state.turn as TurnState;
  const waiting = backgroundCall(turn, call);
  const calls = lastReply(execution.state.transcript.entries)?.calls.length || 1;
  const text = clip(outcome.text, (waiting?.budget ?? budgetOf(execution, calls)).textBytes);
  const ref = { turn: turn.number, step: turn.steps, call, tool };
  absorb(execution, { type: 'tool.finished', ...ref, ...outcome, text, background: waiting && true });
}

/** A recording that begins in the middle of a batch gives results before the agent is loaded. */
function budgetOf(execution: Execution, calls: number): ResultBudget {
  return execution.state.definition ? resultBudget(execution, calls) : { textBytes: LIMITS.resultBytes, imageBytes: 0 };
}

export function unsettledBackground({ state }: Execution): BackgroundCall[] {
  return state.turn?.background?.filter(({ outcome }) => !outcome) ?? [];
}

export function stopBackground(execution: Execution): void {
  for (const { call, tool } of unsettledBackground(execution)) finish(execution, call, tool, STOPPED);
}
