import { parseSignal, parseTurnInput } from '../core/parse-input.js';
import { MidcourseError, messageOf } from '../protocol/errors.js';
import { WORKFLOW_TYPE } from '../protocol/names.js';
import type { SignalName, Signals } from '../protocol/signals.js';
import type { TurnInput } from '../protocol/workflow.js';
import { type Cursor, endOf, startOf } from './cursor.js';
import { closedError, currentExecution, findExecution, isOpen } from './describe.js';
import { isNamed, rpc } from './rpc.js';
import type { Address } from './session.js';

/** Refuses before sending what the workflow would reject. */
export function checked<T>(what: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new MidcourseError('invalid-input', `Invalid ${what}: ${messageOf(error)}.`);
  }
}

/**
 * Resolves once the signal is durable, to a point in history from before it. With `start`, an unknown thread is started;
 * a closed one never is.
 */
export async function sendSignal<Name extends SignalName>(
  address: Address,
  signal: Name,
  argument: Signals[Name],
  start?: TurnInput,
): Promise<Cursor> {
  const { client, threadId, taskQueue } = address;
  const input = checked(signal, () => parseSignal(signal, argument));
  const startInput = start && checked('thread options', () => parseTurnInput(start));
  const execution = await (start ? findExecution(address) : currentExecution(address));
  if (execution && !isOpen(execution)) throw closedError(address);
  try {
    if (execution) {
      await rpc(address, () => client.workflow.getHandle(threadId).signal(signal, input));
      return endOf(execution);
    }
    const options = { workflowId: threadId, taskQueue, args: [startInput], signal, signalArgs: [input] };
    const started = await rpc(address, () =>
      client.workflow.signalWithStart(WORKFLOW_TYPE, { ...options, workflowIdReusePolicy: 'REJECT_DUPLICATE' }),
    );
    return startOf(started.signaledRunId);
  } catch (error) {
    const hasJustClosed =
      isNamed(error, 'WorkflowNotFoundError') || isNamed(error, 'WorkflowExecutionAlreadyStartedError');
    throw hasJustClosed ? closedError(address) : error;
  }
}

/** Starts a thread under an id that has never been used, or, for `resume`, the next execution of a closed one. */
export async function startThread(address: Address, args: unknown[], id: 'new' | 'closed'): Promise<void> {
  const { client, threadId, taskQueue } = address;
  const workflowIdReusePolicy = id === 'new' ? 'REJECT_DUPLICATE' : 'ALLOW_DUPLICATE';
  try {
    await rpc(address, () =>
      client.workflow.start(WORKFLOW_TYPE, { workflowId: threadId, taskQueue, args, workflowIdReusePolicy }),
    );
  } catch (error) {
    if (!isNamed(error, 'WorkflowExecutionAlreadyStartedError')) throw error;
    throw id === 'new'
      ? new MidcourseError('thread-exists', `The id ${JSON.stringify(threadId)} is taken.`)
      : openError(address);
  }
}

export function openError({ threadId }: Address): MidcourseError {
  return new MidcourseError(
    'thread-open',
    `The thread ${JSON.stringify(threadId)} is open, so there is nothing to resume: send it a prompt.`,
  );
}
