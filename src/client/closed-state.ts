import { openThread } from '../core/open.js';
import { isSignalName, UNREADABLE } from '../core/parse-input.js';
import { receive } from '../core/receive.js';
import type { ThreadState } from '../core/state.js';
import { pendingSteersOf } from '../core/status.js';
import type { Thread } from '../core/thread.js';
import type { Definition } from '../protocol/definition.js';
import type { Fact } from '../protocol/events.js';
import type { PendingSteer } from '../protocol/workflow.js';
import { startOf } from './cursor.js';
import { type Execution, wasTerminated } from './describe.js';
import { executionEvents } from './events.js';
import { decode, decodeAll, historyOf } from './history.js';
import { query, queryTranscript } from './query.js';
import type { Address } from './session.js';

/** A query replays the closed execution, which gives its exact state even if it was terminated in mid-call. */
export async function closedState(
  address: Address,
  execution: Execution,
): Promise<{ state: ThreadState; unrecorded: Fact[] }> {
  const unstarted = await unstartedThread(address, execution);
  if (unstarted) return { state: unstarted.state, unrecorded: unstarted.journal };
  const state = await query<ThreadState>(address, execution, 'state');
  state.definition = await query<Definition | undefined>(address, execution, 'definition');
  state.transcript.entries = await queryTranscript(address, execution);
  return { state, unrecorded: await unrecordedFacts(address, execution) };
}

export async function steersAtTermination(address: Address, execution: Execution): Promise<PendingSteer[]> {
  const unstarted = await unstartedThread(address, execution);
  if (unstarted) return pendingSteersOf(unstarted);
  const receivedAt = closedAt(execution).toISOString();
  // The workflow takes these for delivered, though no request was ever made with them.
  const stranded = (await unrecordedFacts(address, execution)).flatMap((fact) =>
    fact.type === 'steer.delivered' ? { id: fact.id, text: fact.text, from: fact.from, receivedAt } : [],
  );
  return [...stranded, ...(await query<PendingSteer[]>(address, execution, 'pendingSteers'))];
}

/**
 * To answer a query, a worker also applies the signals and results that came after a terminated execution's last
 * workflow task. What the workflow makes of them shows in its state, but never happened as far as history knows.
 */
async function unrecordedFacts(address: Address, execution: Execution): Promise<Fact[]> {
  if (!wasTerminated(execution)) return [];
  const recorded = new Set<string>();
  for await (const event of executionEvents(address, startOf(execution.runId))) {
    const { time: _time, cursor: _cursor, runId: _runId, ...fact } = event;
    recorded.add(JSON.stringify(fact));
  }
  const latest = await query<Fact[]>(address, execution, 'latestEvents');
  return latest.filter((fact) => !recorded.has(JSON.stringify(fact)));
}

/** Temporal refuses to query an execution that no worker ever ran. All that such a one holds is its input and signals. */
async function unstartedThread(address: Address, execution: Execution): Promise<Thread | undefined> {
  if (!wasTerminated(execution)) return undefined;
  let thread: Thread | undefined;
  let ids = 0;
  const clock = { now: () => closedAt(execution).getTime(), newId: () => `${execution.runId}-${++ids}` };
  for await (const event of historyOf(address, execution.runId)) {
    if (event.workflowTaskCompletedEventAttributes) return undefined;
    const input = event.workflowExecutionStartedEventAttributes?.input?.payloads;
    thread ??= openThread(await decodeAll(address, input), clock);
    const signal = event.workflowExecutionSignaledEventAttributes;
    const name = signal?.signalName ?? '';
    if (isSignalName(name))
      receive(thread, name, await decode(address, signal?.input?.payloads).catch(() => UNREADABLE));
  }
  return thread;
}

function closedAt({ closeTime, startTime }: Execution): Date {
  return closeTime ?? startTime;
}
