import { messageOf } from '../protocol/errors.js';
import type { Continuation } from '../protocol/workflow.js';
import { type Carried, unpack } from './carry.js';
import { reopen } from './lifecycle.js';
import { parseTurnInput } from './parse-input.js';
import { startNextTurn } from './prompts.js';
import { receive } from './receive.js';
import { newState, type ThreadState } from './state.js';
import type { Thread } from './thread.js';

const START_FIELDS = ['agent', 'prompt', 'keepOpen', 'context', 'parent'];

/** The thread as an execution's arguments give it, before any signal. */
export function openThread([input, ...carried]: unknown[], clock: Pick<Thread, 'now' | 'newId'>): Thread {
  const continuation = input as Continuation | undefined;
  if (continuation?.version && carried.length > 0)
    return goOn({ ...clock, journal: [], state: unpack(continuation, carried as Carried) }, continuation);
  try {
    const start = parseTurnInput(input);
    const stray = Object.keys(input ?? {}).find((field) => !START_FIELDS.includes(field));
    // A misspelt or misplaced prompt would otherwise give a job that completes without doing anything.
    if (stray || carried.length > 0)
      throw new Error('expected one object, with no fields but agent, prompt, keepOpen and context');
    return goOn({ ...clock, journal: [], state: newState(start) }, start);
  } catch (error) {
    // Signals may have come with the start, so the thread opens all the same, to return them.
    const reason = `The workflow's input is not valid: ${messageOf(error)}.`;
    const state: ThreadState = newState({});
    return { ...clock, journal: [], state, abandoned: true, refusal: { status: 'failed', headline: reason, reason } };
  }
}

function goOn(thread: Thread, { prompt, reopened, unrecorded = [] }: Partial<Continuation>): Thread {
  thread.journal.push(...unrecorded);
  if (reopened) reopen(thread, { withPrompt: prompt !== undefined });
  if (prompt) receive(thread, 'prompt', prompt);
  startNextTurn(thread);
  return thread;
}
