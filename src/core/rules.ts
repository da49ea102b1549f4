import type { CompactInput } from '../protocol/activities.js';
import type { Definition } from '../protocol/definition.js';
import type { Compacted, Size } from '../protocol/events.js';
import { childIdOf } from '../protocol/ids.js';
import { LIMITS } from '../protocol/limits.js';
import { ACTIVITIES } from '../protocol/names.js';
import { UNCERTAIN } from '../protocol/text.js';
import type { Entry } from '../protocol/transcript.js';
import { gainsNothing } from './compaction.js';
import { absorb, type Execution, type Rules, type Why } from './execution.js';
import { memosOf } from './memo.js';
import { runningTurn } from './state.js';
import { lastReply, unreadFrom } from './transcript.js';
import { leastBytesOf, trimUnread } from './trim.js';
import { densityOf, keyOf, needsCompaction, nextCapacityOf, nextModelOf } from './window.js';

/** How many times an input may be shrunk for one request: by two compactions, and then by trims. */
const OVERFLOWS = 8;

/**
 * The rules of this release. To change a decision after a release, make it a rule, and keep the old behaviour in the
 * earlier format's rules.
 */
export const CURRENT_RULES: Rules = {
  activities: ACTIVITIES,
  admit: (_signal, argument) => ({ argument }),
  admitInput: (input) => input,
  stored: (fact) => fact,
  held: (entry) => entry,
  keepsWithoutAgent: true,
  awaitsAbandoned: false,
  decisionBytes: LIMITS.decisionBytes,
  steersEndQuestions: true,
  steersOutliveTurns: true,
  childrenOutliveExecutions: true,
  watchesProgress: true,
  showsTrouble: true,
  sparesLoads: true,
  childIdOf,
  unknownOutcome: (cause) =>
    `${cause === 'stopped' ? 'This call was stopped' : 'The worker that ran this call was lost'}, so its outcome is unknown. ${UNCERTAIN}`,
  memosOf,
  roomOf: (state) => nextCapacityOf(state).room / densityOf(state.definition as Definition, state.transcript),
  needsCompaction,
  planCompaction,
  settleCompaction,
  mayFit: ({ transcript }) => leastBytesOf(transcript.entries) <= LIMITS.carriedBytes,
  summariesWait: true,

  learn({ state }, overflow) {
    if (!overflow?.lesson) return;
    const key = keyOf(overflow.model);
    const known = { ...state.learned?.[key] };
    for (const [measure, limit] of Object.entries(overflow.lesson) as [keyof Size, number][]) {
      known[measure] = Math.min(limit, known[measure] ?? limit);
    }
    state.learned = { ...state.learned, [key]: known };
  },

  trimUnread: (state, overflow, overflows) => (overflows <= OVERFLOWS ? trimUnread(state, overflow) : undefined),
};

/** The activity chooses the cut, since only it has every entry. */
function planCompaction({ state }: Execution, { cause, keep, model }: Why): Partial<CompactInput> | undefined {
  const { entries, offset = 0 } = state.transcript;
  if (!offset && gainsNothing(entries, unreadFrom(entries))) return undefined;
  // With a store, only unread entries can make the state large, and a summary does not remove those.
  if (cause === 'payload' && state.definition?.store) return undefined;
  // If the model has answered since a summary last failed, the summary request itself is at fault, and waiting will not
  // help.
  const hasFailedBefore = (state.summaryFailedAfter ?? lastReplyId(entries)) !== lastReplyId(entries);
  return {
    keep,
    fitFor: model ?? nextModelOf(state),
    isLastResort: cause === 'overflow' || hasFailedBefore,
    isRunning: Boolean(runningTurn(state)),
    notes: state.notes,
  };
}

function settleCompaction(
  execution: Execution,
  _why: Why,
  _plan: unknown,
  result: unknown,
): 'done' | 'nothing' | 'failed' {
  const { state } = execution;
  if (result === undefined) {
    state.summaryFailedAfter ??= lastReplyId(state.transcript.entries);
    return 'failed';
  }
  const compacted = result as Compacted | { type?: undefined };
  if (compacted.type) absorb(execution, compacted);
  state.compactedTo = { tokens: state.transcript.tokens, bytes: state.transcript.bytes };
  return compacted.type ? 'done' : 'nothing';
}

function lastReplyId(entries: Entry[]): string {
  return lastReply(entries)?.id ?? '';
}
