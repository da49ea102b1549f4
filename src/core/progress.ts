import { shortDigestOf } from '../protocol/ids.js';
import { isObject, type JsonObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import { preview } from '../protocol/text.js';
import type { CallStatus, ReportEntry, ResultEntry } from '../protocol/transcript.js';
import { type Execution, record } from './execution.js';
import type { BackgroundCall, Stall, ThreadState, TurnState } from './state.js';
import { isOutput, lastReply, lastReplyIndex } from './transcript.js';

// Ends a turn whose calls keep failing while nothing new succeeds. A turn whose calls all succeed is never ended here.

const FAILURES: CallStatus[] = ['error', 'denied', 'timeout', 'unknown'];

/** These bound the size of the state that a turn carries. */
const REMEMBERED_RESULTS = 64;
const FAILURES_A_STEP = 16;

/** After this many steps in a row without a failure, as in long polling, earlier failures are forgotten. */
const CLEAN_STEPS = 10;

/** A model that sleeps this long between tries is waiting, and not stuck. */
const PATIENT_SECONDS = 60;

interface Outcome {
  entry: ResultEntry | ReportEntry;
  /** Digests of the call, and of the call with its result. */
  call: string;
  result: string;
  hasFailed: boolean;
  /**
   * The result can count as progress: the call succeeded, or it is a command that may have done work before it failed.
   */
  hasRun: boolean;
  hasWaited: boolean;
}

/**
 * Judges the results that the next request is about to carry, once for each step. It warns the model at half of a
 * limit, and ends the turn at the limit. `background` lists the background calls as they were before their results were
 * delivered.
 */
export function watchProgress(execution: Execution, turn: TurnState, background: BackgroundCall[] = []): void {
  const outcomes = latestOutcomes(execution.state, turn, background);
  if (outcomes.length === 0 || !execution.rules().watchesProgress) return;
  turn.stall ??= { steps: 0, failedAt: turn.steps, failures: {}, results: [] };
  const { stall } = turn;
  const hasRecovered = turn.steps - stall.failedAt > CLEAN_STEPS;
  if (hasRecovered || outcomes.some((outcome) => isProgress(outcome, stall)))
    Object.assign(stall, { steps: 0, failures: {} });
  const results = outcomes.filter(({ hasRun }) => hasRun).map(({ result }) => result);
  stall.results = [...new Set([...results, ...stall.results])].slice(0, REMEMBERED_RESULTS);

  const failures = new Map(outcomes.filter(({ hasFailed }) => hasFailed).map((each) => [each.call, each]));
  let worst: { entry: Outcome['entry']; times: number } | undefined;
  for (const { entry, call, result } of [...failures.values()].slice(0, FAILURES_A_STEP)) {
    const before = stall.failures[call];
    const times = before?.result === result ? before.times + 1 : 1;
    stall.failures[call] = { result, times };
    if (times > (worst?.times ?? 0)) worst = { entry, times };
  }
  if (!worst) return;
  stall.steps += 1;
  stall.failedAt = turn.steps;
  act(execution, turn, worst, stall.steps);
}

/** Progress is a new result, a success of a call that failed before, or a wait for a person or a long sleep. */
function isProgress({ call, result, hasFailed, hasRun, hasWaited }: Outcome, { failures, results }: Stall): boolean {
  return hasWaited || (hasRun && !results.includes(result)) || (!hasFailed && call in failures);
}

function act(
  execution: Execution,
  turn: TurnState,
  { entry, times }: { entry: Outcome['entry']; times: number },
  steps: number,
): void {
  const isRepeating = times / LIMITS.sameFailures >= steps / LIMITS.failingSteps;
  const [count, limit] = isRepeating ? [times, LIMITS.sameFailures] : [steps, LIMITS.failingSteps];
  if (count >= limit) {
    const how = isRepeating
      ? `the same call of ${entry.tool} failed ${count} times in the same way`
      : `calls failed in ${count} steps, last one of ${entry.tool}`;
    const reason = `The turn made no progress: ${how}, and nothing new succeeded. The result was: ${preview(entry.text, 200)}`;
    turn.ending ??= { status: 'limit', reason };
  } else if (count >= limit / 2) {
    const how = isRepeating
      ? `One of these calls has now failed ${count} times in the same way.`
      : `Calls have now failed in ${count} steps, and nothing new has succeeded.`;
    const text = `${how} The turn ends if that reaches ${limit}. Read the error and take another way, or answer now and say what stops you. If you are waiting for something, sleep for a minute or more between tries.`;
    record(execution, { type: 'turn.stalled', turn: turn.number, step: turn.steps, text });
  }
}

/**
 * The outcomes of the latest step's calls. Empty until a call has failed, so a healthy turn computes and carries
 * nothing.
 */
function latestOutcomes(
  { transcript, definition }: ThreadState,
  turn: TurnState,
  background: BackgroundCall[],
): Outcome[] {
  const { entries } = transcript;
  const outputs = entries
    .slice(lastReplyIndex(entries) + 1)
    .filter(isOutput)
    .filter(({ status }) => status === 'ok' || FAILURES.includes(status));
  if (!turn.stall && outputs.every((entry) => entry.status === 'ok' && !isFailedCommand(entry))) return [];
  const inputs = new Map<string, JsonObject>([
    ...background.map(({ call, about }): [string, JsonObject] => [call, { about }]),
    ...(lastReply(entries)?.calls ?? []).map(({ id, input }): [string, JsonObject] => [id, input]),
  ]);
  return outputs.map((entry) => {
    const { tool, status, text, images } = entry;
    const input = inputs.get(entry.call) ?? {};
    const call = shortDigestOf(JSON.stringify([tool, input], inOrder));
    // A clipped result contains its call id, which would make equal results differ.
    const result = shortDigestOf(JSON.stringify([call, status, text.replaceAll(entry.call, ''), images]));
    const kind = definition?.tools.find(({ name }) => name === tool)?.builtin?.kind;
    const hasRun = status === 'ok';
    const hasWaited = hasRun && (kind === 'ask' || secondsSlept(kind, tool, input) >= PATIENT_SECONDS);
    return { entry, call, result, hasFailed: !hasRun || isFailedCommand(entry), hasRun, hasWaited };
  });
}

/** The workspace's `shell` reports any exit code as a result. */
function isFailedCommand({ tool, text }: Outcome['entry']): boolean {
  return tool === 'shell' && /\[Exit code [1-9]\d*\]$/.test(text.slice(-20));
}

function secondsSlept(kind: string | undefined, tool: string, { seconds, command }: JsonObject): number {
  if (kind === 'sleep') return Number(seconds);
  const [, amount, unit] =
    (tool === 'shell' && typeof command === 'string' && /\bsleep (\d+)([mh])?/.exec(command)) || [];
  return Number(amount ?? 0) * (unit ? 60 : 1);
}

function inOrder(_key: string, value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}
