import { condition } from '@temporalio/workflow';
import { backgroundCall, isAtWork, sendToBackground } from '../core/background.js';
import { resultBudget } from '../core/budget.js';
import type { BackgroundCall, TurnState } from '../core/state.js';
import { lastReply, openCalls } from '../core/transcript.js';
import { isHurried } from '../core/turn.js';
import type { ResultBudget } from '../protocol/activities.js';
import type { Definition, ToolDefinition } from '../protocol/definition.js';
import { LIMITS } from '../protocol/limits.js';
import type { CallOutcome, PlannedCall } from '../protocol/transcript.js';
import { cancelBackground, listBackground, steerBackground } from './background-tools.js';
import { type BatchCall, finish, isOpen, scheduleTool, skipped, writeNotes } from './calls.js';
import { startAgent, startWorkflow } from './children.js';
import { attend, isElsewhere } from './elsewhere.js';
import { canRollOver, type WorkflowExecution } from './execution.js';
import { awaitAnswer, awaitApproval, awaitSlot, sleepUntilDue } from './waits.js';

type Slots = (work: () => Promise<void>) => Promise<void>;

/**
 * The outcome of an inline call that has no result. Such a call leaves no trace until its workflow task ends, so a
 * worker that died may have run it.
 */
function unrecorded({ ending }: TurnState): CallOutcome {
  const text = ending
    ? 'The turn was stopped before this call had a result.'
    : 'An urgent message came before this call had a result. It is not running, but may have taken effect.';
  return { status: 'unknown', text, trusted: true };
}

/** Gives each open call a result. Only calls that are waiting, when the execution has to roll over, stay unfinished. */
export async function runBatch(execution: WorkflowExecution, turn: TurnState): Promise<'finished' | 'unfinished'> {
  // A safety check: every tool, child and approval starts here.
  if (execution.rerun) throw new Error('A rerun runs no call.');
  const { entries } = execution.state.transcript;
  const definition = execution.state.definition as Definition;
  const budget = resultBudget(execution, lastReply(entries)?.calls.length ?? 1);
  const slots = slotsFor(definition.concurrency);
  const calls = openCalls(entries).map((planned) => callOf(execution, turn, planned, budget));
  let isOver = false;
  const holders = (): BackgroundCall[] => slotHolders(turn, definition.concurrency);
  for (const held of holders()) void slots(() => condition(() => isOver || !holders().includes(held)));
  // The calls whose run has returned. A wait may return for a rollover, which a call that starts later can still delay.
  const left = new Set<BatchCall>();
  const run = (call: BatchCall): Promise<unknown> => runCall(call, slots).then(() => left.add(call));
  const running = runCalls(calls, run, definition.concurrency).then(() => {
    isOver = true;
  });
  // An urgent steer need not displace these: waits end by themselves, and an inline call counts as finished.
  const endsByItself = (call: BatchCall): boolean => {
    const state = turn.calls[call.ref.call];
    if (isAtWork(state)) return Boolean(toolOf(call)?.inline);
    return state !== undefined && !(state.state === 'approval' && state.decision?.approved);
  };
  const isEnding = (call: BatchCall): boolean => !left.has(call) && endsByItself(call);
  await Promise.race([running, condition(() => isOver || (isHurried(execution, turn) && !calls.some(isEnding)))]);
  if (!isOver) {
    await Promise.all(calls.filter(endsByItself).map(run));
    for (const call of calls.filter(isOpen)) makeWay(call);
  }
  return openCalls(entries).length > 0 ? 'unfinished' : 'finished';
}

async function runCalls(
  calls: BatchCall[],
  run: (call: BatchCall) => Promise<unknown>,
  concurrency: number,
): Promise<void> {
  if (concurrency > 1) return void (await Promise.all(calls.map(run)));
  for (const call of calls) {
    if (isOpen(call)) await run(call);
    if (isOpen(call)) return;
  }
}

function makeWay(call: BatchCall): void {
  if (isAtWork(call.turn.calls[call.ref.call])) sendToBackground(call.execution, call.turn, call, 'urgent');
  else finish(call, skipped(call));
}

function toolOf({ execution, planned }: BatchCall): ToolDefinition | undefined {
  return execution.state.definition?.tools.find(({ name }) => name === planned.name);
}

function callOf(execution: WorkflowExecution, turn: TurnState, planned: PlannedCall, budget: ResultBudget): BatchCall {
  const ref = { turn: turn.number, step: turn.steps, call: planned.id, tool: planned.name };
  return { execution, turn, ref, planned, input: planned.input, budget };
}

async function runCall(call: BatchCall, slots: Slots): Promise<void> {
  const { execution, turn, planned } = call;
  const begun = turn.calls[planned.id];
  // Begun by an earlier execution. A deferred call has given its slot back.
  if (isElsewhere(call)) return begun?.state === 'deferred' ? awaitEnd(call) : slots(() => awaitEnd(call));
  const tool = toolOf(call);
  if (planned.problem || !tool) {
    return finish(call, { status: 'error', text: planned.problem ?? 'This tool no longer exists.' });
  }
  const isUnwanted = (): boolean => Boolean(turn.ending) || isHurried(execution, turn);
  const skip = (): void => finish(call, tool.inline ? unrecorded(turn) : skipped(call));
  if (isUnwanted() && !begun) return skip();
  // Waiting takes no slot, so the rest of a parallel batch goes on meanwhile.
  const isPastApproval = (begun?.state ?? 'approval') !== 'approval';
  if (planned.needsApproval && !isPastApproval && !((await awaitApproval(call, tool)) && isOpen(call))) return;
  const kind = tool.builtin?.kind;
  if (kind === 'ask') return awaitAnswer(call);
  if (kind === 'notes') return writeNotes(call);
  if (kind === 'sleep') return sleepUntilDue(call);
  if (kind === 'listCalls') return listBackground(call);
  if (kind === 'cancelCall') return cancelBackground(call);
  if (kind === 'steerChild') return steerBackground(call);
  if (!hasSlot(call) && !(await awaitSlot(call, () => hasSlot(call)))) return;
  if (planned.background) return isUnwanted() ? skip() : startInBackground(call, tool);
  await slots(async () => {
    if (!isOpen(call)) return;
    if (isUnwanted()) return skip();
    // The child that had this slot released it only for a rollover, and is still running.
    if (
      canRollOver(execution) &&
      Object.values(turn.calls).some(({ state }) => state === 'child' || state === 'workflow')
    )
      return;
    await start(call, tool);
    if (tool.builtin && isElsewhere(call)) await awaitEnd(call);
  });
  if (turn.calls[planned.id]?.state === 'deferred') await awaitEnd(call);
}

function start(call: BatchCall, tool: ToolDefinition): Promise<void> | undefined {
  if (tool.builtin?.kind === 'agent') return startAgent(call, tool.builtin.agent);
  return tool.builtin ? startWorkflow(call, tool) : scheduleTool(call, tool);
}

/** Calls that an urgent steer sent to the background keep their slots, so a sequential agent stays sequential. */
function slotHolders({ background = [], calls }: TurnState, concurrency: number): BackgroundCall[] {
  const displaced = background.filter(({ holdsSlot, outcome }) => holdsSlot && !outcome);
  // A deferred call of a parallel batch has given its slot back, but the number of such calls still needs a bound.
  const keepsAll = concurrency === 1 || displaced.length >= LIMITS.callsPerBatch;
  return keepsAll ? displaced : displaced.filter(({ call }) => calls[call]?.state !== 'deferred');
}

/**
 * Whether the displaced calls leave a slot for the batch. A wait for a slot must end for a rollover or an urgent steer.
 */
function hasSlot({ execution, turn }: BatchCall): boolean {
  const concurrency = execution.state.definition?.concurrency ?? 1;
  return slotHolders(turn, concurrency).length < concurrency;
}

function startInBackground(call: BatchCall, tool: ToolDefinition): void {
  const { execution, turn } = call;
  const asked = turn.background?.filter(({ holdsSlot }) => !holdsSlot) ?? [];
  if (asked.length >= LIMITS.backgroundCalls) {
    const text = `Not run: ${asked.length} calls are in the background, which is the limit. Wait for one, or cancel one.`;
    return finish(call, { status: 'error', text, trusted: true });
  }
  void start(call, tool)?.then(() => attend(call));
  if (isOpen(call)) sendToBackground(execution, turn, call, 'asked');
}

/** Waits until the call has finished or gone to the background, or the execution has to roll over. */
async function awaitEnd(call: BatchCall): Promise<void> {
  const { execution, turn, ref } = call;
  attend(call);
  const isSettled = (): boolean => !turn.calls[ref.call] || Boolean(backgroundCall(turn, ref.call));
  await condition(() => isSettled() || (!turn.ending && canRollOver(execution)));
}

function slotsFor(size: number): Slots {
  const waiting: (() => void)[] = [];
  let free = size;
  return async (work) => {
    if (free > 0) free -= 1;
    else await new Promise<void>((resolve) => waiting.push(resolve));
    await work();
    const next = waiting.shift();
    if (next) next();
    else free += 1;
  };
}
