import type { Carried } from '../core/carry.js';
import type { ThreadState } from '../core/state.js';
import { isMidcourseError, MidcourseError } from '../protocol/errors.js';
import type { Continuation, TurnInput } from '../protocol/workflow.js';
import { currentExecution } from './describe.js';
import { type Decoding, decode, decodeAll, type HistoryEvent, oneEventOf } from './history.js';
import type { Address } from './session.js';

/** How one of a thread's executions began. */
export interface Origin {
  runId: string;
  previousRunId: string | undefined;
  input: TurnInput & Partial<Continuation>;
  state(): Promise<ThreadState>;
}

/**
 * A thread's executions, newest first, through rollovers and resumes. Only this direction is sure to stay on the branch
 * that a reset left standing. It ends in a `history-expired` error where retention has removed the rest.
 */
export async function* originsOf(address: Address, newest?: string): AsyncGenerator<Origin> {
  let runId: string | undefined = newest ?? (await currentExecution(address)).runId;
  while (runId) {
    const origin: Origin = await originOf(address, runId, await oneEventOf(address, runId, 'first'));
    yield origin;
    runId = origin.previousRunId;
  }
}

export async function originOf(address: Decoding, runId: string, first: HistoryEvent): Promise<Origin> {
  const started = first.workflowExecutionStartedEventAttributes;
  const payloads = started?.input?.payloads;
  const input: Origin['input'] = (await decode<Origin['input']>(address, payloads)) ?? {};
  const state = async (): Promise<ThreadState> => {
    const [{ unpack }, { newState }] = await Promise.all([import('../core/carry.js'), import('../core/state.js')]);
    return input.version
      ? unpack(input as Continuation, (await decodeAll(address, payloads?.slice(1))) as Carried)
      : newState(input);
  };
  const previousRunId = input.version ? input.resumes || started?.continuedExecutionRunId || undefined : undefined;
  return { runId, previousRunId, input, state };
}

/** The ids of all executions, oldest first, and how the first began. Only `start` insists on all. */
export async function wholeLineage(
  address: Address,
  from: 'start' | 'oldest' | number,
): Promise<{ first: Origin; runIds: string[] }> {
  const runIds: string[] = [];
  let first: Origin | undefined;
  try {
    for await (const origin of originsOf(address)) {
      first = origin;
      runIds.push(origin.runId);
      if (typeof from === 'number' && runIds.length > from) break;
    }
  } catch (error) {
    if (from === 'start' || !first || !isMidcourseError(error, 'history-expired')) throw error;
  }
  return { first: first as Origin, runIds: runIds.reverse() };
}

/** The ids of the executions from `runId` to the current one. */
export async function lineageSince(address: Address, runId: string): Promise<string[]> {
  const newest = (await currentExecution(address)).runId;
  if (newest === runId) return [runId];
  const runIds: string[] = [];
  for await (const origin of originsOf(address, newest)) {
    runIds.push(origin.runId);
    if (origin.runId === runId) return runIds.reverse();
  }
  const message = `That point is not in the past of the thread ${JSON.stringify(address.threadId)}, as happens after a reset. Read it again from the start.`;
  throw new MidcourseError('thread-reset', message);
}
