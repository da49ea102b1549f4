import {
  type ApplicationFailure,
  type ChildWorkflowOptions,
  condition,
  getExternalWorkflowHandle,
  ParentClosePolicy,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import { countChild, stateOf } from '../core/background.js';
import { childAllowance } from '../core/budget.js';
import { record } from '../core/execution.js';
import { receive } from '../core/signals.js';
import { runningTurn } from '../core/state.js';
import { holdOf } from '../core/status.js';
import { lastReply } from '../core/transcript.js';
import { addUsage, NO_USAGE } from '../core/usage.js';
import type { ShareFilesInput } from '../protocol/activities.js';
import type { Builtin, ToolDefinition } from '../protocol/definition.js';
import type { Fact } from '../protocol/events.js';
import { choiceField, optional, parseFields, required, textField } from '../protocol/fields.js';
import { isStored } from '../protocol/files.js';
import type { JsonObject } from '../protocol/json.js';
import { labelledStart } from '../protocol/labels.js';
import { LIMITS } from '../protocol/limits.js';
import { CHILD_SPENT, SHARE_FILES, WORKFLOW_TYPE } from '../protocol/names.js';
import type { SteerInput } from '../protocol/operations.js';
import type { Usage } from '../protocol/result.js';
import { jsonBytes } from '../protocol/text.js';
import { type ChildSpent, HOLD_CAUSES, type Hold, type TurnInput } from '../protocol/workflow.js';
import { endOfFailure, type WorkflowEnd } from '../protocol/workflow-end.js';
import { announce, type BatchCall, finish, setToWork } from './calls.js';
import { display } from './display.js';
import { attend } from './elsewhere.js';
import { abortUnwanted, type WorkflowExecution } from './execution.js';
import { runChildOfFormat1 } from './format-1.js';
import { awaitRoom, perform, uninterrupted } from './perform.js';

/** Starts a child agent as a job of its own, which can be steered at its own thread id. */
export function startAgent(call: BatchCall, agent: string): Promise<void> | undefined {
  const { execution, turn, ref, input, planned } = call;
  const { state } = execution;
  const parent = childAllowance(state, turn, countChildCalls(call));
  if (parent.depth > LIMITS.childDepth) {
    const text = `Agents can be nested at most ${LIMITS.childDepth} deep. Do this task yourself.`;
    return void finish(call, { status: 'error', text, trusted: true });
  }
  const threadId = execution.rules().childIdOf(workflowInfo().workflowId, ref.call);
  const job = {
    agent,
    prompt: String(((planned.argument as JsonObject | undefined) ?? input).task),
    context: state.context,
    labels: state.labels,
    parent,
  };
  const { memo } = labelledStart(state.labels);
  const options = { workflowId: threadId, staticSummary: `Child agent ${ref.tool}`, memo };
  setToWork(call, { state: 'child', threadId });
  announce(call);
  if (!execution.rules().childrenOutliveExecutions) return runChildOfFormat1(call, options, job);
  const argument: TurnInput = { ...job, parent: { ...parent, call: ref.call } };
  return start(
    call,
    WORKFLOW_TYPE,
    { ...options, args: [argument] },
    { type: 'child.started', ...ref, threadId, agent },
  );
}

export function startWorkflow(call: BatchCall, { builtin, timeoutMs }: ToolDefinition): Promise<void> {
  const { execution, ref, input, planned } = call;
  const { workflowType, taskQueue } = builtin as Extract<Builtin, { kind: 'workflow' }>;
  const workflowId = execution.rules().childIdOf(workflowInfo().workflowId, ref.call);
  setToWork(call, { state: 'workflow', workflowId, until: execution.now() + timeoutMs });
  announce(call);
  const options = { workflowId, taskQueue, args: [planned.argument ?? input] };
  return start(call, workflowType, options, { type: 'workflow.started', ...ref, workflowId });
}

/** Starts a child workflow. A rollover waits only for the start, not for the result. */
function start(
  call: BatchCall,
  type: string,
  options: ChildWorkflowOptions & { args: unknown[] },
  started: Fact,
): Promise<void> {
  const { execution, ref } = call;
  const starting = uninterrupted(execution, async () => {
    let ending: Promise<WorkflowEnd>;
    try {
      const child = await startChild(type, { ...options, parentClosePolicy: ParentClosePolicy.ABANDON });
      record(execution, started);
      ending = child.result().then((value): WorkflowEnd => ({ how: 'completed', value }), endOfFailure);
    } catch (error) {
      ending = Promise.resolve(endOfFailure(error));
    }
    attend(call, ending);
  });
  execution.childMail.set(ref.call, starting);
  return starting;
}

function countChildCalls({ execution: { state } }: BatchCall): number {
  const agents = new Set(
    state.definition?.tools.filter((tool) => tool.builtin?.kind === 'agent').map((tool) => tool.name),
  );
  const calls = lastReply(state.transcript.entries)?.calls.filter((call) => agents.has(call.name));
  const areSideBySide = state.definition?.concurrency !== 1 || calls?.some(({ background }) => background);
  return areSideBySide ? (calls?.length ?? 1) : 1;
}

/** Gives every running child the steers that are meant for them too. */
export function passOnSteers(execution: WorkflowExecution): void {
  for (const { id, text, from, images, urgent, role, key } of execution.forChildren?.splice(0) ?? []) {
    for (const [call, state] of Object.entries(runningTurn(execution.state)?.calls ?? {})) {
      if (state.state !== 'child') continue;
      void steerChild(execution, call, state.threadId, { id, text, from, images, urgent, role, key, children: true });
    }
  }
}

/** Sends a steer to a child, after its start and any earlier steers. Returns the reason if the steer did not arrive. */
export function steerChild(
  execution: WorkflowExecution,
  call: string,
  threadId: string,
  steer: SteerInput & { id: string },
): Promise<string | undefined> {
  const send = async (): Promise<string | undefined> => {
    const refs = steer.images?.filter(isStored).map(({ ref }) => ref) ?? [];
    if (refs.length > 0) {
      const options = { startToCloseTimeout: '10m', heartbeatTimeout: '40s' } as const;
      const { result } = await perform<ShareFilesInput, true | null>(
        execution,
        SHARE_FILES,
        { to: threadId, refs },
        options,
      );
      if (!result) return 'its files could not be passed on';
    }
    await awaitRoom(execution, jsonBytes(steer));
    const sending = getExternalWorkflowHandle(threadId).signal('steer', steer);
    return sending.then(
      () => undefined,
      (error: unknown) => (isGone(error) ? 'the child had ended' : 'the child takes no more signals'),
    );
  };
  const before = execution.childMail.get(call);
  const sending = uninterrupted(execution, async () => {
    if (before) await before;
    const reason = await send();
    record(execution, { type: 'child.steered', id: steer.id, threadId, reason });
    return reason;
  });
  execution.childMail.set(call, sending);
  return sending;
}

function isGone(error: unknown): boolean {
  return (error as ApplicationFailure).type === 'ExternalWorkflowExecutionNotFound';
}

/**
 * In a child: reports its spending and what holds it up to the parent. A failed report is how the child learns that the
 * parent was terminated.
 */
export async function keepParentTold(execution: WorkflowExecution): Promise<void> {
  const { state, parentId } = execution;
  const call = state.parent?.call;
  if (!call || !parentId) return;
  const hold = (): Hold | undefined => holdOf(execution, execution.modelPhase, workflowInfo().workflowId);
  for (let told: ChildSpent = { call, usage: NO_USAGE }; !execution.abandoned; ) {
    const hasNews = (): boolean => state.usage !== told.usage || !isSameHold(hold(), told.hold);
    // A worker of an earlier format may have begun this child, though its parent asked to be told.
    await condition(() => hasNews() && execution.rules().childrenOutliveExecutions);
    told = { call, usage: state.usage, hold: hold() };
    const isOrphan = await getExternalWorkflowHandle(parentId)
      .signal(CHILD_SPENT, told)
      .then(() => false, isGone);
    if (!isOrphan) continue;
    receive(execution, 'interrupt', { close: true, from: 'the end of its parent' });
    abortUnwanted(execution);
  }
}

function isSameHold(one: Hold | undefined, other: Hold | undefined): boolean {
  return one?.threadId === other?.threadId && one?.cause === other?.cause && one?.call === other?.call;
}

const HOLD_TEXT = textField(2048);
const HOLD_FIELDS = {
  threadId: required(HOLD_TEXT, 'The thread that is held up.'),
  cause: required(choiceField(...HOLD_CAUSES), 'By what.'),
  call: optional(HOLD_TEXT, 'The call that waits.'),
  about: optional(HOLD_TEXT, 'In short.'),
};

function holdIn(given: unknown): Hold | undefined {
  try {
    return given ? parseFields(HOLD_FIELDS, given) : undefined;
  } catch {
    return undefined;
  }
}

/** Handles a child's report in the parent. Anyone can send this signal, so a malformed one must do nothing. */
export function hearChild(execution: WorkflowExecution, argument: unknown): void {
  const { call, usage, hold } = (argument ?? {}) as Partial<ChildSpent>;
  const isCount = (field: string): boolean =>
    Number.isFinite(usage?.[field as keyof Usage]) && Number(usage?.[field as keyof Usage]) >= 0;
  if (typeof call !== 'string' || !usage || !Object.keys(NO_USAGE).every(isCount)) return;
  countChild(execution, call, addUsage(NO_USAGE, usage));
  abortUnwanted(execution);
  const [child, held] = [stateOf(runningTurn(execution.state), call), holdIn(hold)];
  if (child?.state !== 'child' || isSameHold(child.hold, held) || !execution.rules().showsTrouble) return;
  child.hold = held;
  display(execution);
}
