import type { ModelFinished } from '../protocol/events.js';
import { LIMITS } from '../protocol/limits.js';
import type { TurnResult } from '../protocol/result.js';
import { hasBackground } from './background.js';
import { limitReached, remaining } from './budget.js';
import { absorb, type Execution, record } from './execution.js';
import { settleMissed, takenAlong } from './inbox.js';
import type { Ending, ThreadState, TurnState } from './state.js';
import type { ModelPhase } from './status.js';
import { NO_USAGE } from './usage.js';

/** Whether the next request follows a batch or a wait of this turn, once no call is open. */
export function isAtBoundary({ transcript }: ThreadState, turn: TurnState): boolean {
  // The only other way for a turn to continue is a repair, so test for that. A compaction may have removed the batch,
  // and a fork has no record of a wait.
  const last = transcript.entries.at(-1);
  const isAnswered = (last?.type === 'notice' && !last.aside) || (last?.type === 'reply' && last.calls.length === 0);
  return (turn.steps > 0 && !isAnswered) || turn.answer !== undefined;
}

/**
 * Whether an urgent steer is pending and a request could deliver it now. If none could, the steer must not disturb
 * running work.
 */
export function isHurried(
  { state, modelPhase, now }: Execution & { modelPhase?: ModelPhase },
  turn: TurnState,
): boolean {
  if (!state.steers.some(({ urgent }) => urgent) || state.paused || turn.ending) return false;
  const steps = remaining(state, turn, 'maxSteps', now()) - (modelPhase === 'model' ? 1 : 0);
  return steps > 0 && !limitReached(state, turn, now());
}

export function acceptReply(execution: Execution, turn: TurnState, reply: ModelFinished): void {
  absorb(execution, reply);
  turn.steps += 1;
  turn.isAsked &&= undefined;
  turn.text = reply.text;
  turn.cuts = reply.stop === 'length' ? turn.cuts + 1 : 0;
  const isStray = reply.strayCall && execution.rules().watchesProgress;
  turn.strayCalls = isStray ? (turn.strayCalls ?? 0) + 1 : undefined;
  if (isStray) return askForRealCall(execution, turn);
  if (reply.calls.length > 0 && turn.cuts < LIMITS.cutReplies) return;
  if (reply.stop === 'end' && (hasBackground(turn) || isHurried(execution, turn))) {
    turn.answer = endingOf(reply);
    return;
  }
  if (reply.stop === 'end' && reply.outputProblem && turn.repairs < LIMITS.outputRepairs) {
    turn.repairs += 1;
    const text = `Your answer does not match the required JSON Schema: ${reply.outputProblem}\nAnswer again, with the JSON alone.`;
    return record(execution, { type: 'output.invalid', turn: turn.number, step: turn.steps, text });
  }
  if (reply.objection && !reply.objection.isFinal && (turn.retries ?? 0) < LIMITS.finishRetries) {
    turn.retries = (turn.retries ?? 0) + 1;
    const text = `Your answer was checked, and is not accepted yet. Go on working, and then answer again.\n${reply.objection.text}`;
    return record(execution, { type: 'output.invalid', turn: turn.number, step: turn.steps, text });
  }
  // A complete answer stands, even if an interrupt raced it.
  turn.ending = endingOf(reply);
}

function askForRealCall(execution: Execution, turn: TurnState): void {
  if ((turn.strayCalls ?? 0) < LIMITS.strayCalls) {
    const text =
      'You wrote a tool call in your text or your reasoning, so nothing was run. Make it again, as a real tool call. If you only meant to show one, say so and put it in a code block.';
    return record(execution, { type: 'output.invalid', turn: turn.number, step: turn.steps, text });
  }
  const headline = `The model wrote a tool call as text in ${LIMITS.strayCalls} replies in a row, and none was run`;
  const reason = `${headline}. Check that its server parses this model's calls, as its chat template and tool parser decide.`;
  turn.ending = { status: 'failed', headline, reason };
}

function endingOf({ stop, outputProblem, output, objection }: ModelFinished): Ending {
  if (stop === 'refusal') return { status: 'refused', reason: 'The model refused.' };
  if (stop === 'length') return { status: 'truncated', reason: 'The reply was cut at its length limit.' };
  if (objection) {
    const headline = objection.isFinal ? 'The check of the answer failed' : 'The answer was not accepted';
    return { status: 'failed', headline, reason: `${headline}: ${objection.text}` };
  }
  if (!outputProblem) return { status: 'completed', output };
  const headline = 'The answer does not match the output schema';
  return { status: 'failed', headline, reason: `${headline}: ${outputProblem}` };
}

export function endTurn(execution: Execution, turn: TurnState): void {
  turn.ended = true;
  settleMissed(execution, `turn ${turn.number} ended before another boundary`);
  turn.answer &&= undefined;
  record(execution, { type: 'turn.finished', turn: turn.number, result: resultOf(execution) });
}

/** The latest turn's result. */
export function resultOf(execution: Execution): TurnResult {
  const { state } = execution;
  const taken = new Set(takenAlong(execution));
  const { turn } = state;
  const { status = 'completed', reason, output } = turn?.ending ?? {};
  return {
    status,
    text: turn?.text ?? '',
    steps: turn?.steps ?? 0,
    // A parent pays for all its child's turns.
    usage: state.parent ? state.usage : (turn?.usage ?? NO_USAGE),
    undelivered: state.steers.filter((steer) => !taken.has(steer)).map(({ id, text }) => ({ id, text })),
    output,
    reason,
  };
}
