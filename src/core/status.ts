import type { TurnStatus } from '../protocol/result.js';
import { preview } from '../protocol/text.js';
import type { PlannedCall } from '../protocol/transcript.js';
import type { Hold, ListState, OpenCall, Outage, PendingSteer, Phase, Status } from '../protocol/workflow.js';
import { backgroundCall, hasBackground } from './background.js';
import type { Execution } from './execution.js';
import { type CallState, runningTurn, type ThreadState } from './state.js';
import { openCalls } from './transcript.js';

/** What the workflow is doing between batches, which the state does not tell. */
export type ModelPhase = 'model' | 'compacting' | undefined;

const HOLD_LENGTH = 300;

export function pendingSteersOf({ state, closed }: Execution): PendingSteer[] {
  return closed ? [] : state.steers.map(({ arrival: _arrival, kept: _kept, ...steer }) => steer);
}

export function phaseOf({ state, closed }: Execution, modelPhase: ModelPhase): Phase {
  const turn = runningTurn(state);
  if (closed) return 'closed';
  if (modelPhase) return modelPhase;
  if (!turn) return 'idle';
  const begun = Object.entries(turn.calls).flatMap(([call, each]) => (backgroundCall(turn, call) ? [] : each));
  if (begun.length > 0) return begun.some(awaitsPerson) ? 'waiting' : 'tools';
  if (state.paused) return 'paused';
  return hasBackground(turn) ? 'tools' : 'starting';
}

/** Coarser than the phase, so that an ordinary step changes nothing. */
export function coarsePhaseOf(execution: Execution, modelPhase: ModelPhase): ListState {
  const phase = phaseOf(execution, modelPhase);
  return phase === 'idle' || phase === 'waiting' || phase === 'paused' || phase === 'closed' ? phase : 'running';
}

export function listStateOf(execution: Execution, modelPhase: ModelPhase): ListState {
  const { state, closed, blocked, parentId } = execution;
  const phase = coarsePhaseOf(execution, modelPhase);
  if (phase === 'idle' || phase === 'closed') {
    // A child's failure is its parent's to deal with, and whoever cancels a thread has seen to it.
    return fellShort(outcomeOf(execution)?.status) && !parentId && closed !== 'cancelled' ? 'failed' : phase;
  }
  if (phase !== 'running') return phase;
  const holds = childHoldsOf(state);
  if (holds.some(({ cause }) => cause !== 'outage')) return 'waiting';
  return holds.length > 0 || blocked || outageOf(execution) ? 'retrying' : 'running';
}

export function fellShort(status: TurnStatus | undefined): boolean {
  return status !== undefined && status !== 'completed' && status !== 'interrupted';
}

function outcomeOf({ state: { turn }, refusal }: Execution): Status['outcome'] {
  const ending = refusal ?? (turn?.ended ? turn.ending : undefined);
  return ending && { status: ending.status, reason: ending.reason };
}

function outageOf({ outages }: Execution): Outage | undefined {
  return outages?.values().next().value;
}

function childHoldsOf(state: ThreadState): Hold[] {
  return Object.values(runningTurn(state)?.calls ?? {}).flatMap((call) => (call.state === 'child' && call.hold) || []);
}

/** What holds up this child, for its parent. A wait for a person takes priority over an outage. */
export function holdOf(execution: Execution, modelPhase: ModelPhase, threadId: string): Hold | undefined {
  const { state, blocked } = execution;
  const phase = phaseOf(execution, modelPhase);
  if (phase === 'paused') return { threadId, cause: 'paused' };
  const calls = phase === 'waiting' ? openCalls(state.transcript.entries).map((call) => describeCall(state, call)) : [];
  for (const { call, tool, state: cause, input } of calls) {
    if (!input || (cause !== 'approval' && cause !== 'question')) continue;
    const about = cause === 'question' ? String(input.question) : `${tool} ${JSON.stringify(input)}`;
    return { threadId, cause, call, about: preview(about, HOLD_LENGTH) };
  }
  const holds = childHoldsOf(state);
  const fault = outageOf(execution)?.reason ?? blocked;
  const own: Hold | undefined = fault ? { threadId, cause: 'outage', about: preview(fault, HOLD_LENGTH) } : undefined;
  return holds.find(({ cause }) => cause !== 'outage') ?? own ?? holds[0];
}

export function statusOf(execution: Execution, modelPhase: ModelPhase): Status {
  const { state } = execution;
  return {
    phase: phaseOf(execution, modelPhase),
    state: listStateOf(execution, modelPhase),
    turn: state.turn?.number ?? 0,
    step: (state.turn?.steps ?? 0) + (modelPhase === 'model' ? 1 : 0),
    agent: state.agent,
    nextAgent: state.nextAgent,
    labels: state.labels,
    keepOpen: state.keepOpen,
    paused: state.paused,
    model: state.route?.model,
    pendingSteers: execution.closed ? 0 : state.steers.length,
    queuedPrompts: state.prompts.length,
    calls: [
      ...openCalls(state.transcript.entries).map((call) => describeCall(state, call)),
      ...(state.turn?.background ?? []).map(({ call, tool, outcome }): OpenCall => {
        const described = describeCall(state, { id: call, name: tool, input: {} });
        return { ...described, state: outcome ? 'finished' : described.state, background: true };
      }),
    ],
    usage: state.usage,
    compactions: state.transcript.compactions,
    notes: state.notes,
    blocked: execution.blocked,
    outcome: outcomeOf(execution),
    outage: outageOf(execution),
    refusals: state.refusals,
    unknownCalls: state.unknownCalls,
  };
}

function awaitsPerson(call: CallState): boolean {
  return (call.state === 'approval' && !call.decision) || (call.state === 'question' && !call.answer);
}

function describeCall({ turn }: ThreadState, { id, name, input }: PlannedCall): OpenCall {
  const begun = turn?.calls[id];
  if (!begun || (begun.state === 'approval' && begun.decision)) return { call: id, tool: name, state: 'queued' };
  return {
    call: id,
    tool: name,
    state: begun.state,
    input: awaitsPerson(begun) ? input : undefined,
    until: 'until' in begun && begun.until ? new Date(begun.until).toISOString() : undefined,
    threadId: begun.state === 'child' ? begun.threadId : undefined,
    hold: begun.state === 'child' ? begun.hold : undefined,
    workflowId: begun.state === 'workflow' ? begun.workflowId : undefined,
  };
}
