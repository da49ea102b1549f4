import { senderOf } from '../core/parse-input.js';
import type { TurnInput } from '../protocol/workflow.js';
import type { Cursor } from './cursor.js';
import { currentExecution } from './describe.js';
import { decode, type HistoryEvent, historyOf } from './history.js';
import type { Address } from './session.js';

const TASK_STARTED = 2;

/** Where the current execution was last sent a message with this id. Until a worker has seen it, no event tells. */
export async function findSignal(address: Address, id: string, signal?: AbortSignal): Promise<Cursor | undefined> {
  const { runId, historyLength, raw } = await currentExecution(address);
  const found = await findInHistory(address, runId, id);
  if (found || raw.pendingWorkflowTask?.state !== TASK_STARTED) return found;
  // The server keeps a signal out of history until the workflow task that is under way has ended.
  for await (const event of historyOf(address, runId, { follow: true, signal })) {
    if (Number(event.eventId) > historyLength) break;
  }
  return findInHistory(address, runId, id);
}

async function findInHistory(address: Address, runId: string, id: string): Promise<Cursor | undefined> {
  let found: Cursor | undefined;
  for await (const event of historyOf(address, runId)) {
    // Anyone can send a payload that does not decode.
    const message = await messageIn(address, event).catch(() => undefined);
    if (senderOf(message).id === id) found = { runId, eventId: Number(event.eventId), index: 0 };
  }
  return found;
}

async function messageIn(address: Address, event: HistoryEvent): Promise<unknown> {
  const started = event.workflowExecutionStartedEventAttributes;
  if (started) return (await decode<TurnInput>(address, started.input?.payloads)).prompt;
  const signal = event.workflowExecutionSignaledEventAttributes;
  const isMessage = ['steer', 'prompt', 'send'].includes(signal?.signalName ?? '');
  return isMessage ? decode(address, signal?.input?.payloads) : undefined;
}
