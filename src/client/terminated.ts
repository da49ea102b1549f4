import type { Fact } from '../protocol/events.js';
import type { PendingSteer } from '../protocol/workflow.js';
import { startOf } from './cursor.js';
import type { Execution } from './describe.js';
import { executionEvents } from './events.js';
import { query } from './query.js';
import type { Address } from './session.js';

/**
 * To answer a query, a worker also applies the signals and results that came after a terminated execution's last
 * workflow task. What the workflow makes of them shows in its state, but never happened as far as history knows.
 */
export async function unrecordedFacts(address: Address, execution: Execution): Promise<Fact[]> {
  if (!['TERMINATED', 'TIMED_OUT'].includes(execution.status.name)) return [];
  const recorded = new Set<string>();
  for await (const event of executionEvents(address, startOf(execution.runId))) {
    const { time: _time, cursor: _cursor, runId: _runId, ...fact } = event;
    recorded.add(JSON.stringify(fact));
  }
  const latest = await query<Fact[]>(address, execution, 'latestEvents');
  return latest.filter((fact) => !recorded.has(JSON.stringify(fact)));
}

/** Steers that such a workflow takes for delivered, though no request was ever made with them. */
export async function strandedSteers(address: Address, execution: Execution): Promise<PendingSteer[]> {
  const receivedAt = (execution.closeTime ?? execution.startTime).toISOString();
  return (await unrecordedFacts(address, execution)).flatMap((fact) =>
    fact.type === 'steer.delivered' ? { id: fact.id, text: fact.text, from: fact.from, receivedAt } : [],
  );
}
