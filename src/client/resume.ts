import type { ThreadState } from '../core/state.js';
import type { Definition } from '../protocol/definition.js';
import { currentExecution, isOpen } from './describe.js';
import { query, queryTranscript } from './query.js';
import { type ReopenOptions, reopeningArguments } from './reopen.js';
import type { Address } from './session.js';
import { openError, startThread } from './signal.js';
import { unrecordedFacts } from './terminated.js';

export type ResumeOptions = ReopenOptions;

/** A query replays the closed execution, which gives its exact state even if it was terminated in mid-call. */
export async function resume(address: Address, options: ResumeOptions): Promise<void> {
  const closed = await currentExecution(address);
  if (isOpen(closed)) throw openError(address);
  const state = await query<ThreadState>(address, closed, 'state');
  state.definition = await query<Definition | undefined>(address, closed, 'definition');
  state.transcript.entries = await queryTranscript(address, closed);
  const args = reopeningArguments(state, options, {
    resumes: closed.runId,
    unrecorded: await unrecordedFacts(address, closed),
  });
  // If someone else has resumed it meanwhile, starting from this state would repeat their calls.
  if ((await currentExecution(address)).runId !== closed.runId) throw openError(address);
  await startThread({ ...address, taskQueue: options.taskQueue ?? closed.taskQueue }, args, 'closed');
}
