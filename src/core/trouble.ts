import type { Fact } from '../protocol/events.js';
import { preview } from '../protocol/text.js';
import type { Refusal, Troubles } from '../protocol/workflow.js';

// These lists are part of the carried state, so they are short.

const KEPT = { refusals: 5, unknownCalls: 20 };

/** Refusals older than this are dropped when a turn starts. */
const REFUSALS_MS = 3_600_000;

/**
 * Tracks refusals and calls with an unknown outcome. Shared by the workflow and the reader of a closed thread's
 * history.
 */
export function noteTrouble(troubles: Troubles, fact: Fact, time: number): void {
  switch (fact.type) {
    case 'steer.rejected':
    case 'steer.expired':
      return noteRefusal(troubles, { ...fact, signal: 'steer' }, time);
    case 'prompt.rejected':
      return noteRefusal(troubles, { ...fact, signal: 'prompt' }, time);
    case 'signal.ignored':
      return fact.repeated ? undefined : noteRefusal(troubles, fact, time);
    case 'tool.finished': {
      if (fact.status !== 'unknown' && fact.status !== 'timeout') return;
      const { call, tool, step } = fact;
      troubles.unknownCalls = [...(troubles.unknownCalls ?? []), { call, tool, step }].slice(-KEPT.unknownCalls);
      return;
    }
    case 'turn.started': {
      const recent = troubles.refusals?.filter((refusal) => time - Date.parse(refusal.time) < REFUSALS_MS);
      troubles.refusals = recent?.length ? recent : undefined;
      troubles.unknownCalls = undefined;
    }
  }
}

export function noteRefusal(troubles: Troubles, { signal, reason, from }: Omit<Refusal, 'time'>, time: number): void {
  const refusal = {
    signal: preview(signal, 64),
    reason: preview(reason, 300),
    from,
    time: new Date(time).toISOString(),
  };
  troubles.refusals = [...(troubles.refusals ?? []), refusal].slice(-KEPT.refusals);
}
