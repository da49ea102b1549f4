import type { ModelFinished } from './events.js';
import type { JsonObject } from './json.js';
import type { TurnResult, TurnStatus, Usage } from './result.js';
import type { CallOutcome, Notes, PromptEntry, SteerEntry } from './transcript.js';

/** What a rerun's worker changes about the agent. */
export interface Variant {
  /** As `provider/name`, with the worker's keys. It replaces the fallbacks too. */
  model?: string;
  instructions?: string;
}

/**
 * An outside event of the recorded thread, such as a prompt, a steer or a tool result. A rerun is fed these as data.
 */
export type Cue =
  /** `along` are the steers that an interrupt's message took with it. */
  | { type: 'prompt'; prompt: Omit<PromptEntry, 'type'>; along: CuedSteer[] }
  /** The recording begins in the middle of a turn. */
  | { type: 'continue'; notice?: string }
  | { type: 'agent'; agent: string | undefined }
  | { type: 'objection'; objection: ModelFinished['objection'] }
  | { type: 'result'; call: string; tool: string; outcome: CallOutcome; notes?: Notes }
  /** `provisional` is absent if the conversation already has the provisional result. */
  | { type: 'background'; call: string; tool: string; provisional?: string }
  | { type: 'report'; call: string; tool: string; outcome: CallOutcome; apart?: boolean }
  | (CuedSteer & { type: 'steer' })
  | { type: 'resume' }
  | { type: 'end'; status: TurnStatus; reason?: string }
  | { type: 'close' };

export interface CuedSteer extends Omit<SteerEntry, 'type'> {
  urgent?: boolean;
  apart?: boolean;
}

/** The argument of the `cues` signal. Cues that belong together are split over several signals if they are large. */
export interface Cues {
  cues: Cue[];
  /** The id of the reply that these cues follow. Without it, they begin a turn or close the rerun. */
  reply?: string;
  isLast: boolean;
}

export interface RerunReport {
  /** The id of the recorded thread. */
  threadId: string;
  /** In step order, so the first difference is where the runs diverge. */
  differences: Difference[];
  recorded: RunOutline;
  rerun: RunOutline;
}

export interface Difference {
  kind: 'unrecorded-call' | 'missing-call' | 'order' | 'missed-steer' | 'status' | 'output' | 'answer';
  turn: number;
  /** The step's number in the rerun. */
  step: number;
  text: string;
}

export interface RunOutline {
  /** The agents that took part, in order. */
  agents: string[];
  models: string[];
  steps: number;
  /** The usage of the run's own requests and summaries, without child agents. */
  usage: Usage;
  turns: TurnOutline[];
}

export interface TurnOutline extends Pick<TurnResult, 'text' | 'output' | 'reason'> {
  turn: number;
  /** Absent if the recording begins later in the turn. */
  prompt?: string;
  /** `unfinished`: the recording ends, or the rerun stopped, before the turn did. */
  status: TurnStatus | 'unfinished';
  steps: StepOutline[];
}

export interface StepOutline {
  step: number;
  /** The steers that this step's request delivered. */
  steers: Pick<SteerEntry, 'id' | 'text' | 'role'>[];
  text: string;
  calls: { tool: string; input: JsonObject; problem?: string }[];
}
