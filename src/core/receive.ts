import { messageOf } from '../protocol/errors.js';
import type { SendInput, SignalName, Signals } from '../protocol/signals.js';
import { answer, approve, becomeJob, decide, interrupt, setPaused } from './controls.js';
import { acceptSteer, editSteer, isKnownSteer, withdrawSteer } from './inbox.js';
import { parseSignal, senderOf } from './parse-input.js';
import { acceptPrompt, isKnownPrompt, startNextTurn } from './prompts.js';
import { runningTurn } from './state.js';
import { record, type Thread } from './thread.js';

/** A handler that returns a string has ignored the signal, for that reason. */
const HANDLERS: { [Name in SignalName]: (thread: Thread, input: Signals[Name]) => unknown } = {
  steer: acceptSteer,
  prompt: acceptPrompt,
  send,
  editSteer,
  withdrawSteer,
  interrupt,
  pause: (thread, input) => setPaused(thread, true, input),
  unpause: (thread, input) => setPaused(thread, false, input),
  approve,
  deny: (thread, { call, ...rest }) => decide(thread, call, { approved: false, ...rest }),
  answer,
  close: becomeJob,
};

/** The one way into a thread. Whatever the argument, the signal leaves an event and no exception. */
export function receive<Name extends SignalName>(thread: Thread, signal: Name, argument: unknown): void {
  let input: Signals[Name];
  try {
    input = parseSignal(signal, argument);
  } catch (error) {
    return reject(thread, signal, argument, messageOf(error));
  }
  const reason = HANDLERS[signal](thread, input);
  if (typeof reason === 'string') record(thread, { type: 'signal.ignored', signal, from: input.from, reason });
  startNextTurn(thread);
}

function reject(thread: Thread, signal: SignalName, argument: unknown, reason: string): void {
  const { id, from } = senderOf(argument);
  if (signal !== 'steer' && signal !== 'send' && signal !== 'prompt') {
    return record(thread, { type: 'signal.ignored', signal, from, reason });
  }
  // An id that was accepted has its outcome already, and must not get a second.
  const isKnown = signal === 'prompt' ? isKnownPrompt : isKnownSteer;
  if (id && isKnown(thread.state, id)) return record(thread, { type: 'message.repeated', id });
  record(thread, {
    type: signal === 'prompt' ? 'prompt.rejected' : 'steer.rejected',
    id: id ?? thread.newId(),
    from,
    reason,
  });
}

function send(thread: Thread, { agent, ...input }: SendInput): void {
  const { state } = thread;
  const { id } = input;
  if (id && (isKnownSteer(state, id) || isKnownPrompt(state, id))) record(thread, { type: 'message.repeated', id });
  else if (runningTurn(state)) acceptSteer(thread, { ...input, ifMissed: 'prompt' });
  else acceptPrompt(thread, { ...input, agent });
}
