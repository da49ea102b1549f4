import type { Fact } from '../protocol/events.js';
import type { CallOutcome } from '../protocol/transcript.js';
import { queueSteer } from './inbox.js';
import type { ThreadState } from './state.js';
import { record, type Thread } from './thread.js';
import { openCalls } from './transcript.js';

type CloseReason = Extract<Fact, { type: 'thread.closed' }>['reason'];

/** The steers and prompts stay in the state, for `resume` to take up. */
export function closeThread(thread: Thread, reason: CloseReason): void {
  thread.closed = true;
  for (const { id, from } of thread.state.steers) {
    record(thread, { type: 'steer.undelivered', id, from, reason: 'the thread closed' });
  }
  for (const { id, from } of thread.state.prompts) {
    record(thread, { type: 'prompt.undelivered', id, from, reason: 'the thread closed' });
  }
  record(thread, { type: 'thread.closed', reason });
}

/** Whether the latest turn stopped short of an answer that stands. */
export function canGoOn(state: ThreadState): boolean {
  const status = state.turn?.ending?.status;
  if (!state.turn || status === 'completed') return false;
  return !endsInAnswer(state) || status === 'truncated' || status === 'failed';
}

function endsInAnswer({ transcript }: ThreadState): boolean {
  const last = transcript.entries.at(-1);
  return last?.type === 'reply' && last.calls.length === 0;
}

const LOST: CallOutcome = {
  status: 'unknown',
  text: 'The thread was stopped while this call was running. It may or may not have taken effect: check before repeating it.',
  trusted: true,
};

/** Takes up the state of a closed or forked thread. With a new prompt on its way, the old turn is only wound up. */
export function reopen(thread: Thread, { withPrompt }: { withPrompt: boolean }): void {
  const { state } = thread;
  const { turn } = state;
  const steers = state.steers.splice(0);
  state.paused = false;
  // Whatever made the thread leave its first model may have been put right.
  state.route = undefined;
  if (turn && !withPrompt && canGoOn(state)) {
    const budgetFrom = { steps: turn.steps, usage: turn.usage, time: thread.now() };
    const position = { turn: turn.number, step: turn.steps };
    const text = `Your answer could not be used. ${turn.ending?.reason}\nGive the whole answer again, without that fault.`;
    Object.assign(turn, { ended: false, ending: undefined, pinned: false, repairs: 0, cuts: 0, budgetFrom });
    record(thread, { type: 'turn.resumed', ...position });
    if (endsInAnswer(state)) record(thread, { type: 'output.invalid', ...position, text });
  } else if (turn && !turn.ended) {
    turn.ending ??= { status: 'interrupted', reason: 'The thread was stopped.' };
  }
  for (const { id, name } of openCalls(state.transcript.entries)) {
    const wasStarted = ['running', 'child'].includes(turn?.calls[id]?.state ?? '');
    if (turn && wasStarted) {
      record(thread, { type: 'tool.finished', turn: turn.number, step: turn.steps, call: id, tool: name, ...LOST });
    }
  }
  for (const steer of steers) queueSteer(thread, { ...steer, kept: false });
}
