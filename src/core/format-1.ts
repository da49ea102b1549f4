import type { Builtin } from '../protocol/definition.js';
import type { Fact } from '../protocol/events.js';
import { isObject } from '../protocol/json.js';
import type { SignalName } from '../protocol/operations.js';
import type { Usage } from '../protocol/result.js';
import { clip } from '../protocol/text.js';
import type { Entry } from '../protocol/transcript.js';
import { chooseWords, cutBeforeRecent, gainsNothing, listOfSteps, summaryBytesFor, wordsIn } from './compaction.js';
import { type Rules, record } from './execution.js';
import { inGroups } from './memo.js';
import { runningTurn, type ThreadState } from './state.js';
import { lastReply, lastReplyIndex, openCalls } from './transcript.js';
import { NO_USAGE } from './usage.js';

// The rules of release 0.1.0. Executions that it began are replayed by them, so they must never change. Its saved
// histories guard what is shared with the current rules, such as limits, parsing and sizes.

const SIGNALS: Partial<Record<SignalName, string[]>> = {
  steer: ['text', 'id', 'from', 'ifMissed', 'turn'],
  prompt: ['text', 'id', 'from', 'agent', 'images'],
  send: ['text', 'id', 'from', 'agent'],
  editSteer: ['id', 'text', 'from'],
  withdrawSteer: ['id', 'from'],
  interrupt: ['text', 'id', 'from', 'turn', 'close'],
  pause: ['id', 'from'],
  unpause: ['id', 'from'],
  approve: ['call', 'input', 'from', 'sentAt'],
  deny: ['call', 'reason', 'from'],
  answer: ['call', 'text', 'from'],
  close: ['from'],
};

/** The events that the workflow itself recorded, and all their fields. */
const EVENTS = listOf(`
  steer.queued steer.edited steer.kept steer.delivered steer.prompted steer.withdrawn steer.expired steer.rejected
  steer.undelivered prompt.queued prompt.rejected prompt.undelivered message.repeated turn.started turn.resumed
  turn.interrupted turn.finished tool.started tool.finished child.started output.invalid transcript.compacted
  approval.requested approval.decided question.asked question.answered thread.paused thread.unpaused thread.closing
  thread.closed signal.ignored`);
const EVENT_FIELDS = listOf(`
  type id from text ifMissed turn step idle reason preview images result call tool input status trusted threadId agent
  removed summary droppedSteers summarized usage approved question`);

const ENTRY_FIELDS = listOf('type id text images calls reasoning native call tool status trusted');

const FULL_SHARE = 0.8;
const TRANSCRIPT_BYTES = 4096 * 1024;
const MEMO_BYTES = 1024 * 1024;
const SMALLEST_WINDOW = 4000;

export const FORMAT_1_RULES: Rules = {
  activities: { loadAgent: 'midcourse:agent', callModel: 'midcourse:model', compact: 'midcourse:compact' },

  // Unknown fields were dropped, where now they are refused.
  admit(signal, argument) {
    const fields = SIGNALS[signal];
    if (!fields || !isObject(argument)) return fields && { argument };
    const known = pick(argument, fields);
    if (Array.isArray(known.images)) {
      known.images = known.images.map(admitImage);
    }
    return { argument: known };
  },

  admitInput: (input) => pick(input, ['agent', 'keepOpen', 'context', 'parent']),

  // An event that no other command carries becomes a memo upsert, so a newer kind of event would break replay.
  stored(fact) {
    const fields = fact.type === 'signal.ignored' ? [...EVENT_FIELDS, 'signal'] : EVENT_FIELDS;
    return EVENTS.includes(fact.type) ? (pick(fact, fields) as Fact) : undefined;
  },

  // Entry sizes decided when to compact, so newer fields must be left out.
  held: (entry) => pick(entry, ENTRY_FIELDS) as unknown as Entry,

  keepsWithoutAgent: false,
  awaitsAbandoned: true,
  decisionBytes: Infinity,
  steersEndQuestions: false,
  steersOutliveTurns: false,
  childrenOutliveExecutions: false,
  watchesProgress: false,
  showsTrouble: false,
  sparesLoads: false,
  childIdOf: (parentId, call) => `${parentId}.${call}`,
  unknownOutcome: (cause) =>
    `${cause === 'stopped' ? 'The turn was stopped' : 'The worker that ran this call was lost'}, so its outcome is unknown. It may or may not have taken effect: check before repeating it.`,
  memosOf: (facts) => inGroups(facts, MEMO_BYTES),
  roomOf: windowOf,

  needsCompaction: (state) =>
    state.transcript.tokens > windowOf(state) * FULL_SHARE || state.transcript.bytes > TRANSCRIPT_BYTES,

  planCompaction({ state }, { keep }): Format1Plan | undefined {
    const { entries } = state.transcript;
    const latest = runningTurn(state) ? unansweredFrom(entries) : entries.length;
    const room = { tokens: windowOf(state), bytes: TRANSCRIPT_BYTES };
    const removed = keep === 'recent' ? cutBeforeRecent(entries, latest, room) : latest;
    return gainsNothing(entries, removed) ? undefined : { removed };
  },

  // The activity gave only a text, and the workflow did the rest.
  settleCompaction(execution, { cause }, plan, result) {
    const { state } = execution;
    const summary = result as Format1Summary | undefined;
    if (!summary && cause === 'growth') {
      const reply = lastReply(state.transcript.entries)?.id ?? '';
      state.summaryFailedAfter ??= reply;
      if (state.summaryFailedAfter === reply) return 'done';
    }
    const { removed } = plan as Format1Plan;
    const entries = state.transcript.entries.slice(0, removed);
    const words = wordsIn(entries).map(({ type, id, text }) => ({ type, id, text }));
    const { kept, droppedSteers } = chooseWords(words, windowOf(state));
    record(execution, {
      type: 'transcript.compacted',
      turn: state.turn?.number ?? 0,
      step: state.turn?.steps ?? 0,
      removed,
      summary: { text: clip(summary?.text ?? listOfSteps(entries), summaryBytesFor(windowOf(state))), kept },
      droppedSteers,
      summarized: summary !== undefined,
      usage: summary?.usage ?? NO_USAGE,
    });
    return 'done';
  },

  mayFit: () => true,
  summariesWait: false,

  learn({ state }) {
    const narrowed = Math.floor(Math.min(windowOf(state), state.transcript.tokens) * FULL_SHARE);
    if (state.turn) state.turn.window = Math.max(SMALLEST_WINDOW, narrowed);
  },

  trimUnread: () => undefined,
};

/** The input of format 1's summary activity. `Format1Summary` is its result. */
export interface Format1Plan {
  removed: number;
}

export interface Format1Summary {
  text: string;
  usage: Usage;
}

/**
 * Whether format 1 can run this tool. Its workflow has no store, and mistakes any newer built-in tool for a child
 * agent.
 */
export function suitsFormat1(builtin: Builtin | undefined): boolean {
  return !builtin || ['ask', 'sleep', 'agent'].includes(builtin.kind);
}

/** Format 1 accepted no PDF and no reference to a stored file. */
function admitImage(image: unknown): unknown {
  if (!isObject(image)) return image;
  return image.mediaType === 'application/pdf' ? {} : pick(image, ['mediaType', 'data']);
}

function windowOf({ definition, turn }: ThreadState): number {
  return Math.min(definition?.contextWindow ?? Infinity, turn?.window ?? Infinity);
}

/** Where the open batch begins, or else the newest messages. */
function unansweredFrom(entries: Entry[]): number {
  if (openCalls(entries).length > 0) return lastReplyIndex(entries);
  const last = entries.at(-1)?.type;
  if (last === 'prompt' || last === 'notice') return entries.length - 1;
  return entries.findLastIndex((entry) => entry.type !== 'steer') + 1;
}

function listOf(text: string): string[] {
  return text.trim().split(/\s+/);
}

function pick(object: object, fields: string[]): Record<string, unknown> {
  return Object.fromEntries(Object.entries(object).filter(([field]) => fields.includes(field)));
}
