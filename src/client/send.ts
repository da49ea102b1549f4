import { GRPC, grpcCodeOf, reasonOf } from '../connection/failures.js';
import type { Sending } from '../embedded/ledger.js';
import { isMidcourseError, MidcourseError, messageOf } from '../protocol/errors.js';
import { IMAGES, parseFields, refuse } from '../protocol/fields.js';
import { isObject } from '../protocol/json.js';
import { labelledStart } from '../protocol/labels.js';
import { LIMITS } from '../protocol/limits.js';
import { WORKFLOW_TYPE } from '../protocol/names.js';
import { parseSignal, type SignalName, type Signals, START_FIELDS } from '../protocol/operations.js';
import { jsonBytes } from '../protocol/text.js';
import type { TurnInput } from '../protocol/workflow.js';
import { assertSameServer, vouchFor } from './embedded.js';
import { type Cursor, endOf, startOf } from './history/cursor.js';
import { admit, fullError } from './room.js';
import { rpc } from './rpc.js';
import {
  closedError,
  currentExecution,
  type ExecutionInfo,
  findExecution,
  isNamed,
  isOpen,
  type ThreadSession,
} from './session.js';

/** Refuses before sending what the workflow would reject. */
export function checked<T>(what: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new MidcourseError('invalid-input', `Invalid ${what}: ${messageOf(error)}.`);
  }
}

/**
 * Checks a signal's argument at once, and returns a function that puts its files in the store, if there is one. If the
 * store is down, files that fit a payload are sent inline.
 */
export function checkedMessage<Name extends SignalName>(
  { store, threadId }: ThreadSession,
  signal: Name,
  argument: unknown,
): () => Promise<Signals[Name]> {
  const parse = (given: unknown): Signals[Name] => checked(signal, () => parseSignal(signal, given));
  const given = isObject(argument) ? argument.images : undefined;
  if (!store || !given) {
    const input = parse(argument);
    return async () => input;
  }
  const input = parse({ ...(argument as object), images: [] });
  const files = checked(signal, () => IMAGES.parse(given, 'images'));
  if (files.length > LIMITS.filesPerMessage)
    refuse(`Invalid ${signal}: it has more than ${LIMITS.filesPerMessage} files.`);
  return async () => {
    try {
      return parse({ ...input, images: await Promise.all(files.map((file) => store.of(threadId).putFile(file))) });
    } catch (error) {
      if (isMidcourseError(error, 'store-unavailable') && jsonBytes(argument) <= LIMITS.promptBytes)
        return parse(argument);
      throw error;
    }
  };
}

/**
 * Resolves once the signal is durable, to a point in history from before it. With `start`, an unknown thread is started;
 * a closed one never is.
 */
export async function sendSignal<Name extends SignalName>(
  session: ThreadSession,
  signal: Name,
  argument: Signals[Name],
  start?: TurnInput,
): Promise<Cursor> {
  const { client, threadId, taskQueue } = session;
  const withFiles = checkedMessage(session, signal, argument);
  const startInput = start && checked('thread options', () => parseFields(START_FIELDS, start));
  await assertSameServer(session);
  const look = async (): Promise<ExecutionInfo | undefined> => {
    const execution = await (start ? findExecution(session) : currentExecution(session));
    if (execution && !isOpen(execution)) throw closedError(session);
    return execution;
  };
  // Check the thread first, so that no file is stored for a thread that refuses the message.
  if (session.store && 'images' in argument && argument.images) await look();
  const input = await withFiles();
  const send = async (execution: ExecutionInfo | undefined): Promise<Cursor> => {
    const approves = signal === 'approve' ? (input as Signals['approve']) : undefined;
    await vouchFor(
      { ...session, taskQueue: execution?.taskQueue ?? taskQueue },
      { ...(input as Sending), approves, isEdit: signal === 'editSteer', context: startInput?.context },
    );
    if (execution) {
      await rpc(session, () => client.workflow.getHandle(threadId).signal(signal, input));
      return endOf(execution);
    }
    const options = { workflowId: threadId, taskQueue, args: [startInput], signal, signalArgs: [input] };
    const started = await rpc(session, () =>
      client.workflow.signalWithStart(WORKFLOW_TYPE, {
        ...options,
        ...labelledStart(startInput?.labels),
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
      }),
    );
    return startOf(started.signaledRunId);
  };
  try {
    return await admit(session, signal, input, look, send);
  } catch (error) {
    if (grpcCodeOf(error) === GRPC.invalidArgument && /limit for signal events/.test(reasonOf(error)))
      throw fullError(
        session,
        'its execution has had all the signals that Temporal allows. Wait for its calls to finish, or cancel its workflow',
      );
    const hasJustClosed =
      isNamed(error, 'WorkflowNotFoundError') || isNamed(error, 'WorkflowExecutionAlreadyStartedError');
    throw hasJustClosed ? closedError(session) : error;
  }
}

/** Starts a thread under an id that has never been used, or, for `resume`, the next execution of a closed one. */
export async function startThread(
  session: ThreadSession,
  args: unknown[],
  id: 'new' | 'closed',
  { memo, priority }: Partial<Pick<ExecutionInfo, 'memo' | 'priority'>> = labelledStart((args[0] as TurnInput).labels),
): Promise<void> {
  const { client, threadId, taskQueue } = session;
  const workflowIdReusePolicy = id === 'new' ? 'REJECT_DUPLICATE' : 'ALLOW_DUPLICATE';
  const [{ prompt, context }] = args as [{ prompt?: Sending } & Sending];
  await assertSameServer(session);
  await vouchFor(session, { ...prompt, context });
  try {
    await rpc(session, () =>
      client.workflow.start(WORKFLOW_TYPE, {
        workflowId: threadId,
        taskQueue,
        args,
        workflowIdReusePolicy,
        memo,
        priority,
      }),
    );
  } catch (error) {
    if (!isNamed(error, 'WorkflowExecutionAlreadyStartedError')) throw error;
    throw id === 'new' ? takenError(session) : openError(session);
  }
}

export function takenError({ threadId }: ThreadSession): MidcourseError {
  return new MidcourseError('thread-exists', `The id ${JSON.stringify(threadId)} is taken.`);
}

export function openError({ threadId }: ThreadSession): MidcourseError {
  return new MidcourseError(
    'thread-open',
    `The thread ${JSON.stringify(threadId)} is open, so there is nothing to resume: send it a prompt.`,
  );
}
