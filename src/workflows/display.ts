import { condition, setCurrentDetails } from '@temporalio/workflow';
import { taskOf } from '../core/state.js';
import { noteRefusal } from '../core/trouble.js';
import type { OutageReport } from '../protocol/activities.js';
import { messageOf } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import { operationOf, type SignalName } from '../protocol/operations.js';
import { preview } from '../protocol/text.js';
import { detailsOf } from './details.js';
import type { WorkflowExecution } from './execution.js';
import { flushJournal } from './journal.js';
import { upsertAttributes } from './search-attributes.js';

/** Records the events that no command has taken by the time that the workflow is about to wait. */
export async function keepPublishing(execution: WorkflowExecution): Promise<never> {
  for (;;) {
    await condition(() => execution.journal.length > 0 && !execution.holdsJournal);
    flushJournal(execution);
    display(execution);
  }
}

/** Brings the Temporal UI up to date. */
export function display(execution: WorkflowExecution): void {
  showDetails(execution);
  upsertAttributes(execution);
}

export function showDetails(execution: WorkflowExecution): void {
  // Deferred and done once, since each call of a batch asks and the details list all calls. Setting details is not a
  // command, so the delay is safe.
  execution.dueDetails ??= Promise.resolve().then(() => {
    execution.dueDetails = undefined;
    try {
      setCurrentDetails(detailsOf(execution));
    } catch (error) {
      setCurrentDetails(`The details cannot be shown. Use the query \`status\`.\n\n    ${preview(messageOf(error))}`);
    }
  });
}

/** Notes an outage until the failing work ends. Anyone can send this signal, so a malformed one must do nothing. */
export function hearOutage(execution: WorkflowExecution, argument: unknown): void {
  const { name, reason, since } = (argument ?? {}) as Partial<OutageReport>;
  if (typeof name !== 'string' || typeof reason !== 'string' || typeof since !== 'number') return;
  if (![...execution.inFlight.values()].includes(name) || !execution.rules().showsTrouble) return;
  const began = new Date(Math.max(0, Math.min(since, execution.now())));
  execution.outages ??= new Map();
  execution.outages.set(name, { reason: preview(reason, 1000), since: began.toISOString() });
  display(execution);
}

/** Notes an unknown signal as a refusal. No event is recorded, since the signal may be meant for a later release. */
export function hearUnknown(execution: WorkflowExecution, signal: string): void {
  if (!execution.rules().showsTrouble) return;
  noteRefusal(execution.state, { signal, reason: 'there is no such signal' }, execution.now());
  showDetails(execution);
}

/** Waits on a labelled timer, even with no deadline, since only that puts the wait on the UI's timeline. */
export async function waitVisibly(
  execution: WorkflowExecution,
  summary: string,
  isOver: () => boolean,
  until?: number,
): Promise<boolean> {
  display(execution);
  return isOver() || condition(isOver, until ? Math.max(1, until - execution.now()) : '3650 days', { summary });
}

/** What the UI says of a signal's handler. */
export function describeSignal(signal: SignalName): string {
  const { summary, fields } = operationOf(signal);
  const names = Object.entries(fields).map(([name, { optional }]) => (optional ? `${name}?` : name));
  const [first = '', ...rest] = names;
  const short = first.endsWith('?')
    ? 'nothing, or '
    : rest.every((name) => name.endsWith('?'))
      ? `"${first}", or `
      : '';
  return `${summary}: ${short}{${names.join(', ')}}`;
}

export function loadSummary({ state }: WorkflowExecution): string {
  const task = taskOf(state);
  return task === undefined ? 'Load the agent' : `Turn ${state.turn?.number}: ${preview(task, 48)}`;
}

export function modelSummary(step: number, steers: { text: string }[]): string {
  const [first] = steers;
  if (!first) return `Step ${step}`;
  return `Step ${step}, delivers ${steers.length === 1 ? 'a steer' : `${steers.length} steers`}: ${preview(first.text, 48)}`;
}

export function toolSummary(input: JsonObject): string | undefined {
  const values = Object.values(input).map((value) => (typeof value === 'string' ? value : JSON.stringify(value)));
  return preview(values.join(', '), 48) || undefined;
}
