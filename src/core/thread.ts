import type { Fact } from '../protocol/events.js';
import type { Usage } from '../protocol/result.js';
import { type Ending, runningTurn, type ThreadState } from './state.js';
import { applyFact } from './transcript.js';
import { addUsage } from './usage.js';

/** A thread within one execution. All that changes it is synchronous, so no signal can arrive halfway. */
export interface Thread {
  state: ThreadState;
  /** Events that history does not hold yet. */
  journal: Fact[];
  /** The events of the latest workflow task. A terminated thread's may never have reached history. */
  latest?: { time: number; facts: Fact[] };
  /** The thread closes once its turn has ended, whatever is queued. */
  abandoned?: boolean;
  closed?: boolean;
  /** Why the workflow's own input cannot be run. */
  refusal?: Ending;
  now(): number;
  newId(): string;
}

/** For an event that the workflow itself decided on. */
export function record(thread: Thread, fact: Fact): void {
  const time = thread.now();
  if (thread.latest?.time !== time) thread.latest = { time, facts: [] };
  thread.latest.facts.push(fact);
  thread.journal.push(fact);
  absorb(thread, fact);
}

/** For an event that history already holds, as an activity's result. */
export function absorb({ state }: Pick<Thread, 'state'>, fact: Fact): void {
  applyFact(state.transcript, fact);
  if (fact.type === 'model.finished' || fact.type === 'transcript.compacted') spend(state, fact.usage);
  if (fact.type === 'model.finished') state.route = fact.route;
  if (fact.type === 'transcript.compacted') state.summaryFailedAfter = undefined;
  if (fact.type === 'tool.finished') delete state.turn?.calls[fact.call];
  if (fact.type === 'agent.changed') {
    state.definition = fact.definition;
    state.agent = fact.definition.name;
    // What was learned about the model held for the old prefix.
    state.route = undefined;
  }
}

export function spend(state: ThreadState, usage: Usage): void {
  state.usage = addUsage(state.usage, usage);
  const turn = runningTurn(state);
  if (turn) turn.usage = addUsage(turn.usage, usage);
}
