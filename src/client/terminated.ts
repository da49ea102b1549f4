import type { Execution } from '../core/execution.js';
import { openThread } from '../core/lifecycle.js';
import { CURRENT_RULES } from '../core/rules.js';
import { receive } from '../core/signals.js';
import { pendingSteersOf } from '../core/status.js';
import type { Fact } from '../protocol/events.js';
import { UNREADABLE } from '../protocol/fields.js';
import { isSignalName } from '../protocol/operations.js';
import type { PendingSteer } from '../protocol/workflow.js';
import { startOf } from './history/cursor.js';
import { executionEvents } from './history/events.js';
import { decode, decodeAll, historyOf } from './history/pages.js';
import { query } from './queries.js';
import { type ExecutionInfo, type ThreadSession, wasTerminated } from './session.js';

// Recovers what a terminated execution held, which it had no chance to record.

export async function steersAtTermination(session: ThreadSession, execution: ExecutionInfo): Promise<PendingSteer[]> {
  const unstarted = await unstartedThread(session, execution);
  if (unstarted) return pendingSteersOf(unstarted);
  const receivedAt = closedAt(execution).toISOString();
  // The workflow counts these steers as delivered, though no request was ever made with them.
  const stranded = (await unrecordedFacts(session, execution)).flatMap((fact) =>
    fact.type === 'steer.delivered'
      ? { id: fact.id, text: fact.text, from: fact.from, images: fact.images, role: fact.role, receivedAt }
      : [],
  );
  return [...stranded, ...(await query<PendingSteer[]>(session, execution, 'pendingSteers'))];
}

/**
 * The events that a terminated execution's state reflects but its history lacks. They arise because a worker, to answer
 * a query, also applies the signals and results that came after the last workflow task.
 */
export async function unrecordedFacts(session: ThreadSession, execution: ExecutionInfo): Promise<Fact[]> {
  if (!wasTerminated(execution)) return [];
  const recorded = new Set<string>();
  for await (const event of executionEvents(session, startOf(execution.runId))) {
    const { time: _time, cursor: _cursor, runId: _runId, ...fact } = event;
    recorded.add(JSON.stringify(fact));
  }
  const latest = await query<Fact[]>(session, execution, 'latestEvents');
  return latest.filter((fact) => !recorded.has(JSON.stringify(fact)));
}

/**
 * Rebuilds a terminated execution that no worker ever ran, from its input and signals. Temporal refuses to query such
 * an execution.
 */
export async function unstartedThread(
  session: ThreadSession,
  execution: ExecutionInfo,
): Promise<Execution | undefined> {
  if (!wasTerminated(execution)) return undefined;
  let thread: Execution | undefined;
  let ids = 0;
  const surroundings = {
    now: () => closedAt(execution).getTime(),
    newId: () => `${execution.runId}-${++ids}`,
    rules: () => CURRENT_RULES,
  };
  for await (const event of historyOf(session, execution.runId)) {
    if (event.workflowTaskCompletedEventAttributes) return undefined;
    const input = event.workflowExecutionStartedEventAttributes?.input?.payloads;
    thread ??= openThread(await decodeAll(session, input), surroundings);
    const signal = event.workflowExecutionSignaledEventAttributes;
    const name = signal?.signalName ?? '';
    if (isSignalName(name))
      receive(thread, name, await decode(session, signal?.input?.payloads).catch(() => UNREADABLE));
  }
  return thread;
}

function closedAt({ closeTime, startTime }: ExecutionInfo): Date {
  return closeTime ?? startTime;
}
