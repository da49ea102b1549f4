import { randomUUID } from 'node:crypto';
import { canGoOn } from '../core/lifecycle.js';
import { parseSignal, parseTurnInput } from '../core/parse-input.js';
import { remember } from '../core/seen-ids.js';
import { newState, newTurn, type ThreadState } from '../core/state.js';
import { lastReply, openCalls } from '../core/transcript.js';
import { MidcourseError } from '../protocol/errors.js';
import type { DurableEvent } from '../protocol/events.js';
import type { SteerInput } from '../protocol/signals.js';
import type { Position } from '../protocol/transcript.js';
import { currentExecution } from './describe.js';
import { findLastEvent } from './events.js';
import { noSuchStep, replayFrom } from './past.js';
import { type ReopenOptions, reopeningArguments } from './reopen.js';
import type { Address } from './session.js';
import { checked, startThread } from './signal.js';

export interface ForkOptions extends ReopenOptions {
  /** The new thread's id. */
  id?: string;
  /** The fork begins after this step's results. Both default to the latest. */
  turn?: number;
  step?: number;
  /** Is delivered in place of the steers that the original got at that boundary. */
  steer?: string;
  agent?: string;
}

export async function fork(source: Address, target: Address, options: ForkOptions): Promise<void> {
  const { agent } = checked('options', () => parseTurnInput(options));
  const replacement =
    options.steer === undefined ? undefined : [checked('steer', () => parseSignal('steer', options.steer))];
  const taskQueue = options.taskQueue ?? (await currentExecution(source)).taskQueue;
  const position = await positionOf(source, options);
  const { past, steers } = await boundaryAfter(source, position);
  const { transcript, definition, context } = past;
  const state: ThreadState = { ...newState({ agent: agent ?? past.agent, context }), transcript, definition };
  const text = lastReply(transcript.entries)?.text ?? '';
  state.turn = { ...newTurn(position.turn, Date.now()), steps: position.step, text, ended: true };
  if (replacement && !options.prompt && !canGoOn(state)) {
    throw new MidcourseError(
      'invalid-input',
      `Step ${position.step} is a final answer, so no steer can follow it. Fork an earlier step, or give a prompt.`,
    );
  }
  for (const { id = randomUUID(), text, from } of replacement ?? steers) {
    remember(state, 'steer', id);
    state.steers.push({ id, text, from, receivedAt: new Date().toISOString(), arrival: ++state.arrivals });
  }
  await startThread({ ...target, taskQueue }, reopeningArguments(state, options), 'new');
}

async function positionOf(source: Address, { turn, step, steer, prompt }: ForkOptions): Promise<Position> {
  if (turn !== undefined && step !== undefined) return { turn, step };
  const latest = await findLastEvent(source, (event) => {
    // A steer needs a boundary, and there is none after a final answer.
    if (steer && !prompt && event.type === 'turn.finished' && event.result.status !== 'limit') return false;
    const finished = finishedStepOf(event);
    return finished !== undefined && finished.step > 0 && finished.turn === (turn ?? finished.turn);
  });
  const found = latest && finishedStepOf(latest);
  if (!found) throw noSuchStep(source, { turn, step });
  return { turn: found.turn, step: step ?? found.step };
}

/** The step that this event shows to be over. */
function finishedStepOf(event: DurableEvent): Position | undefined {
  if (event.type === 'model.started') return { turn: event.turn, step: event.step - 1 };
  return event.type === 'turn.finished' ? { turn: event.turn, step: event.result.steps } : undefined;
}

async function boundaryAfter(
  source: Address,
  position: Position,
): Promise<{ past: ThreadState; steers: SteerInput[] }> {
  const steers: SteerInput[] = [];
  let past: ThreadState | undefined;
  for await (const { event, state } of replayFrom(source, position)) {
    if (event.type === 'model.finished' && event.turn === position.turn && event.step === position.step) past = state;
    else if (past && finishedStepOf(event)) break;
    else if (past && event.type === 'steer.delivered') steers.push(event);
  }
  if (!past || openCalls(past.transcript.entries).length > 0) throw noSuchStep(source, position);
  // They go through the fork's own inbox instead.
  past.transcript.entries.length -= steers.length;
  return { past, steers };
}
