import type { CompactInput, ModelWindow, Overflow } from '../protocol/activities.js';
import type { Fact, Trimmed } from '../protocol/events.js';
import type { ACTIVITIES } from '../protocol/names.js';
import type { SignalName } from '../protocol/operations.js';
import type { Usage } from '../protocol/result.js';
import { preview } from '../protocol/text.js';
import type { Entry } from '../protocol/transcript.js';
import type { Outage, PendingSteer } from '../protocol/workflow.js';
import type { Queues } from './queues.js';
import { type Conversation, type Ending, runningTurn, type ThreadState, taskOf } from './state.js';
import { applyFact, releaseArchived } from './transcript.js';
import { noteTrouble } from './trouble.js';
import { addUsage } from './usage.js';

/** A thread within one workflow execution. Every change to it is synchronous, so no signal can arrive halfway. */
export interface Execution extends Surroundings {
  state: ThreadState;
  /** The part of the transcript that arrived compressed, and is passed on without compressing it again. */
  packed?: Packed;
  /** Once this is set, change the state's steers and prompts only through it. */
  queues?: Queues;
  /**
   * A cache of the total text length of the journal's first `facts` events. Valid while the journal starts with
   * `first`.
   */
  journalText?: { first: Fact | undefined; facts: number; length: number };
  /** Loading the agent failed, so steers need not wait to learn the agent's `ifMissed`. */
  lacksAgent?: boolean;
  /** Events that history does not hold yet. */
  journal: Fact[];
  /** The events of the latest workflow task. If the thread was terminated, they may never have reached history. */
  latest?: { time: number; facts: Fact[] };
  /** The total size of the large decisions that the latest workflow task has accepted. */
  decided?: { time: number; bytes: number };
  /** The control being applied. The next recorded event takes these fields, and clears this. */
  echo?: { controlId: string; signal: SignalName };
  /** Steers that the running children are still to get. */
  forChildren?: PendingSteer[];
  /** The thread closes once its turn has ended, whatever is queued. */
  abandoned?: boolean;
  closed?: CloseReason;
  /** Set for a child agent, unless it was resumed by hand and so has no parent to report to. */
  parentId?: string;
  /** The current outages, by the name of the work that keeps failing. */
  outages?: Map<string, Outage>;
  /** Why a call cannot start. */
  blocked?: string;
  /** Why the workflow's own input cannot be run. */
  refusal?: Ending;
}

export type CloseReason = Extract<Fact, { type: 'thread.closed' }>['reason'];

export interface Packed {
  segments: Uint8Array[];
  /** How many entries the segments hold, and the number of compactions when they were packed. */
  length: number;
  compactions: number;
}

/** What only the workflow's runtime can tell. */
export interface Surroundings {
  now(): number;
  newId(): string;
  /** Call this each time: an execution of an earlier format switches to the current rules once its replay has ended. */
  rules(): Rules;
}

/** Every decision that differs between stored formats. A replay must decide as the history's format did. */
export interface Rules {
  activities: Record<keyof typeof ACTIVITIES, string>;
  /** The part of a signal's argument that this format knows. Undefined if the format has no such signal. */
  admit(signal: SignalName, argument: unknown): { argument: unknown } | undefined;
  /** The part of the workflow's input that this format knows, apart from the prompt. */
  admitInput(input: object): object;
  /** An event as this format stores it. Undefined if the format has no such event. */
  stored(fact: Fact): Fact | undefined;
  /** An entry as this format stores it. */
  held(entry: Entry): Entry;
  /** Whether a steer gets `steer.kept` even if the agent was not found. */
  keepsWithoutAgent: boolean;
  /** Whether the turn waits for the outcome of a request or a summary that it has given up. */
  awaitsAbandoned: boolean;
  decisionBytes: number;
  steersEndQuestions: boolean;
  /** Whether an interrupt with a message takes the pending steers along, and a resume with one marks them as kept. */
  steersOutliveTurns: boolean;
  /** Whether a child is left to run at a rollover, and looked for again afterwards. */
  childrenOutliveExecutions: boolean;
  /** Whether a call that is written as text is asked for again, and a turn ends whose calls keep failing. */
  watchesProgress: boolean;
  /** Whether refusals, outages, failures and what holds up a child are tracked, and shown in the search attributes. */
  showsTrouble: boolean;
  /** Whether the agent may be loaded without an ordinary activity of its own. */
  sparesLoads: boolean;
  childIdOf(parentId: string, call: string): string;
  /**
   * What the model is told of a call that left no result. A replay must reproduce the words that the model has read.
   */
  unknownOutcome(cause: 'stopped' | 'lost'): string;
  /** The values of the memo upserts that record these events. */
  memosOf(facts: Fact[]): unknown[];
  /** The tokens that the transcript may take, at four bytes each. */
  roomOf(state: ThreadState): number;
  needsCompaction(state: ThreadState): boolean;
  /** The input for the compaction's activity. Undefined if no compaction would help. */
  planCompaction(execution: Execution, why: Why): object | undefined;
  /** Takes the activity's result, which is undefined if it failed. */
  settleCompaction(execution: Execution, why: Why, plan: object, result: unknown): 'done' | 'nothing' | 'failed';
  /** False if it is not worth compressing the state to see whether it fits a payload. */
  mayFit(state: ThreadState): boolean;
  /**
   * Whether a summary is retried through an outage. If so, it must yield to urgent work, and a full history forces a
   * trim.
   */
  summariesWait: boolean;
  learn(execution: Execution, overflow: Overflow | undefined): void;
  /** The trim to try after an overflow. Undefined if there is nothing left to try. */
  trimUnread(state: ThreadState, overflow: Overflow | undefined, overflows: number): Trimmed | undefined;
}

/** Why a transcript is compacted: it has grown, the provider has refused it, or the state does not fit a payload. */
export interface Why extends Pick<CompactInput, 'keep'> {
  cause: 'growth' | 'overflow' | 'payload';
  model?: ModelWindow;
}

/** Applies an event that the workflow itself decided on, and adds it to the journal. */
export function record(execution: Execution, decided: Fact): void {
  const { echo } = execution;
  execution.echo = undefined;
  const fact = execution.rules().stored(echo ? { ...decided, ...echo } : decided);
  if (!fact) return;
  const time = execution.now();
  if (execution.latest?.time !== time) execution.latest = { time, facts: [] };
  execution.latest.facts.push(fact);
  execution.journal.push(fact);
  absorb(execution, fact);
}

/** Applies an event to the state without journaling it, as when history already holds it as an activity's result. */
export function absorb({ state, rules, now }: Execution, fact: Fact): void {
  follow(state, fact, rules().held);
  if (rules().showsTrouble) noteTrouble(state, fact, now());
  if ('usage' in fact) spend(state, fact.usage);
  if (fact.type === 'model.finished' && fact.wasted) spend(state, fact.wasted);
  if ('archive' in fact && fact.archive) {
    state.task = preview(taskOf(state) ?? '', 300);
    releaseArchived(state.transcript);
  }
  // The provider's count replaces the estimated size after a compaction. With a PDF, the estimate can be far off.
  if (fact.type === 'model.finished' && !fact.multiPass && state.compactedTo && !state.compactedTo.isCounted) {
    state.compactedTo = { ...state.compactedTo, tokens: fact.usage.inputTokens, isCounted: true };
  }
  if (fact.type === 'transcript.compacted') state.summaryFailedAfter = undefined;
  if (fact.type === 'steer.rejected' || fact.type === 'prompt.rejected') state.hasUnlistedIds = true;
  if (fact.type !== 'tool.finished') return;
  delete state.turn?.calls[fact.call];
  const { status, text, images, whole } = fact;
  const waiting = state.turn?.background?.find(({ call }) => call === fact.call);
  if (waiting) waiting.outcome = { status, text, images, whole };
}

/** Applies one event to a conversation. The workflow and every reader of history share this function. */
export function follow(conversation: Conversation, fact: Fact, held?: Rules['held']): void {
  applyFact(conversation.transcript, fact, held);
  const { route } = conversation;
  // The provider refused the old summary's files. The new summary has different files, so show them.
  if (fact.type === 'transcript.compacted' && route?.hiddenImages?.includes('summary')) {
    conversation.route = { ...route, hiddenImages: route.hiddenImages.filter((name) => name !== 'summary') };
  }
  if (fact.type === 'notes.changed') conversation.notes = fact.notes;
  if (fact.type === 'model.finished') conversation.route = fact.route;
  if (fact.type === 'agent.changed') {
    const [before, after] = [conversation.definition, fact.definition].map((each) => each?.prefix ?? each?.hash);
    conversation.definition = fact.definition;
    conversation.agent = fact.definition.name;
    // What was learned about the model held for the old prefix.
    if (before !== after) conversation.route = undefined;
  }
}

export function spend(state: ThreadState, usage: Usage): void {
  state.usage = addUsage(state.usage, usage);
  const turn = runningTurn(state);
  if (turn) turn.usage = addUsage(turn.usage, usage);
}
