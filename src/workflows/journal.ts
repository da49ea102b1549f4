import { upsertMemo, workflowInfo } from '@temporalio/workflow';
import type { Report } from '../protocol/activities.js';
import type { Fact } from '../protocol/events.js';
import { EVENTS_MEMO } from '../protocol/names.js';
import { isNotified } from '../protocol/notifications.js';
import { jsonBytes } from '../protocol/text.js';
import { sinks, type WorkflowExecution } from './execution.js';
import { takeOutcome } from './memo.js';

/**
 * Takes the unrecorded events for a command that is sent anyway, which costs no history event. If they exceed
 * `maxBytes`, they are flushed instead.
 */
export function takeJournal(execution: WorkflowExecution, maxBytes: number): Fact[] | undefined {
  if (execution.journal.length > 0 && jsonBytes(execution.journal) > maxBytes) flushJournal(execution);
  reportEvents(execution, execution.journal);
  return execution.journal.length > 0 ? execution.journal.splice(0) : undefined;
}

/** Records the events in history when no command is at hand to carry them. */
export function flushJournal(execution: WorkflowExecution): void {
  const { journal } = execution;
  if (journal.length === 0) return;
  reportEvents(execution, journal);
  for (const memo of execution.rules().memosOf(journal.splice(0))) upsertMemo({ [EVENTS_MEMO]: memo });
  // History keeps the upsert. Removing the field keeps conversation text out of the visibility store.
  upsertMemo({ [EVENTS_MEMO]: null, ...takeOutcome(execution) });
}

// Telemetry, from here on, only reads the thread. A sink call is not a command, so history is unaffected.

function beginningsOf(execution: WorkflowExecution): Map<string, number> {
  execution.beginnings ??= new Map(
    execution.state.steers.map(({ id, receivedAt }) => [`steer ${id}`, Date.parse(receivedAt)]),
  );
  return execution.beginnings;
}

/**
 * Notes a start time for a call whose start is not among this execution's own events: a deferred call, or one from
 * before a rollover.
 */
export function beginWait(execution: WorkflowExecution, call: string): void {
  const begun = beginningsOf(execution);
  if (!begun.has(`call ${call}`)) begun.set(`call ${call}`, execution.now());
}

/** Tells the worker about the turns, steers and built-in calls that these events end. */
function reportEvents(execution: WorkflowExecution, facts: Fact[]): void {
  const begun = beginningsOf(execution);
  execution.hasNews ||= facts.some(isNotified);
  const now = execution.now();
  const span = (key: string): Pick<Report, 'agent' | 'start' | 'end'> | undefined => {
    const start = begun.get(key);
    begun.delete(key);
    return start === undefined ? undefined : { agent: execution.state.definition?.name, start, end: now };
  };
  for (const fact of facts) {
    switch (fact.type) {
      case 'steer.queued':
        if (!begun.has(`steer ${fact.id}`)) begun.set(`steer ${fact.id}`, now);
        break;
      case 'steer.delivered':
      case 'steer.prompted':
      case 'steer.withdrawn':
      case 'steer.expired':
      case 'steer.undelivered': {
        const times = span(`steer ${fact.id}`);
        if (times) send({ type: 'steer', id: fact.id, outcome: fact.type.slice('steer.'.length), ...times });
        break;
      }
      case 'tool.started':
        begun.set(`call ${fact.call}`, now);
        break;
      case 'tool.finished': {
        const { turn, step, call, tool, status } = fact;
        const times = span(`call ${call}`);
        if (times) send({ type: 'call', turn, step, call, tool, status, trace: execution.state.turn?.trace, ...times });
        break;
      }
      case 'turn.finished': {
        const { status, steps, usage } = fact.result;
        execution.outcome = { status, costUsd: execution.state.usage.costUsd };
        reportTurn(execution, fact.turn, { status, steps, usage });
      }
    }
  }
}

function reportTurn(
  { state, now }: WorkflowExecution,
  turn: number,
  result: Extract<Report, { type: 'turn' }>['result'],
): void {
  // Use the definition's name: the thread's `agent` is a caller's unchecked text until a worker has confirmed it.
  send({
    type: 'turn',
    turn,
    result,
    agent: state.definition?.name,
    trace: state.turn?.trace,
    start: state.turn?.budgetFrom.time ?? now(),
    end: now(),
  });
}

function send(report: Report): void {
  // The SDK would also drop the call during replay, but a replay worker without our sink would log an error first.
  if (!workflowInfo().unsafe.isReplaying) sinks.report(report);
}
