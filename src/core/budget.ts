import type { ResultBudget } from '../protocol/activities.js';
import type { Allowance } from '../protocol/definition.js';
import { LIMITS } from '../protocol/limits.js';
import type { Parent } from '../protocol/workflow.js';
import type { Execution } from './execution.js';
import type { Ending, ThreadState, TurnState } from './state.js';
import { BYTES_PER_TOKEN } from './transcript.js';
import { totalTokens } from './usage.js';

const NAMES = ['maxSteps', 'maxTokens', 'maxCostUsd', 'maxDurationMs'] as const;
type BudgetName = (typeof NAMES)[number];

function limitOf({ definition, parent }: ThreadState, name: BudgetName): number {
  const inherited = name === 'maxTokens' || name === 'maxCostUsd' ? parent?.budget[name] : undefined;
  return Math.min(definition?.limits[name] ?? Infinity, inherited ?? Infinity);
}

/** What is left of one budget. Infinite where no limit is set. */
export function remaining(state: ThreadState, turn: TurnState, name: BudgetName, now: number): number {
  const from = turn.budgetFrom;
  const spent = {
    maxSteps: turn.steps - from.steps + (turn.givenUp ?? 0),
    maxTokens: totalTokens(turn.usage) - totalTokens(from.usage),
    maxCostUsd: turn.usage.costUsd - from.usage.costUsd,
    maxDurationMs: now - from.time,
  };
  return limitOf(state, name) - spent[name];
}

export function limitReached(
  state: ThreadState,
  turn: TurnState,
  now: number,
  among: readonly BudgetName[] = NAMES,
): Ending | undefined {
  const name = among.find((budget) => remaining(state, turn, budget, now) <= 0);
  return name && { status: 'limit', reason: `The turn reached its limit: ${name} is ${limitOf(state, name)}.` };
}

/** What is left of the budget, divided among `shares` that spend it concurrently. */
export function allowanceOf(state: ThreadState, turn: TurnState, shares = 1): Allowance {
  const share = (name: BudgetName): number | undefined => {
    const left = remaining(state, turn, name, 0);
    return Number.isFinite(left) ? left / shares : undefined;
  };
  return { maxTokens: share('maxTokens'), maxCostUsd: share('maxCostUsd') };
}

export function childAllowance(state: ThreadState, turn: TurnState, siblings: number): Parent {
  return { depth: (state.parent?.depth ?? 0) + 1, budget: allowanceOf(state, turn, siblings) };
}

/**
 * Each call's share of the room for results. Fixed up front, so that no batch outgrows a payload or about a third of
 * the model's window.
 */
export function resultBudget({ state, rules }: Execution, calls: number): ResultBudget {
  const batchBytes = Math.min(LIMITS.batchTextBytes, (rules().roomOf(state) * BYTES_PER_TOKEN) / 3);
  return {
    textBytes: Math.floor(Math.max(400, Math.min(LIMITS.resultBytes, batchBytes / calls))),
    imageBytes: Math.floor(LIMITS.batchImageBytes / calls),
    fileBytes: state.definition?.store ? Math.floor(LIMITS.fileBytes / calls) : undefined,
  };
}
