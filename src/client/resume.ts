import { closedState } from './closed-state.js';
import { currentExecution, isOpen } from './describe.js';
import { type ReopenOptions, reopeningArguments } from './reopen.js';
import type { Address } from './session.js';
import { openError, startThread } from './signal.js';

export type ResumeOptions = ReopenOptions;

export async function resume(address: Address, options: ResumeOptions): Promise<void> {
  const closed = await currentExecution(address);
  if (isOpen(closed)) throw openError(address);
  const { state, unrecorded } = await closedState(address, closed);
  const args = reopeningArguments(state, options, { resumes: closed.runId, unrecorded });
  // If someone else has resumed it meanwhile, starting from this state would repeat their calls.
  if ((await currentExecution(address)).runId !== closed.runId) throw openError(address);
  await startThread({ ...address, taskQueue: options.taskQueue ?? closed.taskQueue }, args, 'closed');
}
