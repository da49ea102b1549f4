import { defineQuery, defineSignal, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import { isSignalName } from '../core/parse-input.js';
import { receive } from '../core/receive.js';
import { runningTurn } from '../core/state.js';
import { pendingSteersOf, statusOf } from '../core/status.js';
import { pageOf } from '../core/transcript.js';
import type { SignalName } from '../protocol/signals.js';
import type { TranscriptQuery } from '../protocol/workflow.js';
import { abortInFlight, type Run } from './run.js';

const SIGNALS: Record<SignalName, string> = {
  steer: 'Send a message to the running turn: "text", or {text, id?, from?, ifMissed?, turn?}',
  prompt: 'Start a turn, or queue one: "text", or {text, id?, from?, images?}',
  send: 'Steer the running turn, or else start one: "text", or {text, id?, from?}',
  editSteer: 'Change a pending steer: {id, text}',
  withdrawSteer: 'Take back a pending steer: "id"',
  interrupt: 'End the turn now and keep its work: nothing, or {turn?, text?} to start the next turn from a message',
  pause: 'Hold the thread before its next model request',
  unpause: 'Let a paused thread go on',
  approve: 'Let a call run: "call id", or {call, input?, from?}',
  deny: 'Refuse a call: "call id", or {call, reason?, from?}',
  answer: "Answer the agent's question: {call, text, from?}",
  close: 'Close the thread once its turn and its queued prompts are done',
};

export function deliver(run: Run, signal: SignalName, argument: unknown): void {
  receive(run, signal, argument);
  if (runningTurn(run.state)?.ending) abortInFlight(run);
}

export function setHandlers(run: Run): void {
  // Signals that arrived before this point are handed over name by name. Only a default handler gets them in order.
  setDefaultSignalHandler((signal, argument) => {
    if (isSignalName(signal)) deliver(run, signal, argument);
  });
  setDefaultSignalHandler(undefined);
  for (const [signal, description] of Object.entries(SIGNALS) as [SignalName, string][]) {
    setHandler(defineSignal<[unknown]>(signal), (argument) => deliver(run, signal, argument), { description });
  }

  const query = <Argument>(name: string, description: string, answer: (argument?: Argument) => unknown): void =>
    setHandler(defineQuery<unknown, [Argument?]>(name), answer, { description });
  query('pendingSteers', 'The steers that wait for a boundary, oldest first', () => pendingSteersOf(run));
  query('status', 'The phase, turn, step, open calls and usage', () => statusOf(run, run.activity));
  query<TranscriptQuery>('transcript', 'A page of the working transcript: nothing, or {from}', (page) =>
    pageOf(run.state.transcript, page ?? {}),
  );
  query('definition', "The agent's instructions, tools and limits, as pinned for the turn", () => run.state.definition);
  query(
    'latestEvents',
    'The events of the latest workflow task; used after a termination',
    () => run.latest?.facts ?? [],
  );
  query('state', 'The carried state, without transcript entries and definition; used by resume', () => ({
    ...run.state,
    definition: undefined,
    transcript: { ...run.state.transcript, entries: [] },
  }));
}
