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

/** Something that happened to the recorded thread from outside. A rerun is told of it in place of living through it. */
export type Cue =
  /** `along` are the steers that an interrupt's message took with it. */
  | { type: 'prompt'; prompt: Omit<PromptEntry, 'type'>; along: CuedSteer[] }
  /** The recording begins in the middle of a turn. */
  | { type: 'continue'; notice?: string }
  | { type: 'agent'; agent: string | undefined }
  | { type: 'objection'; objection: ModelFinished['objection'] }
  | { type: 'result'; call: string; tool: string; outcome: CallOutcome; notes?: Notes }
  /** Without a provisional result, the conversation has that already. */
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

/** The signal's argument. The cues for one moment come in as many pieces as their size takes. */
export interface Cues {
  cues: Cue[];
  /** The reply that they follow. Without one they begin a turn, or close the rerun. */
  reply?: string;
  isLast: boolean;
}

export interface RerunReport {
  /** The recorded thread's. */
  threadId: string;
  /** In the order of their steps, so the first is where the runs part. */
  differences: Difference[];
  recorded: RunOutline;
  rerun: RunOutline;
}

export interface Difference {
  kind: 'unrecorded-call' | 'missing-call' | 'order' | 'missed-steer' | 'status' | 'output' | 'answer';
  turn: number;
  /** The rerun's. */
  step: number;
  text: string;
}

export interface RunOutline {
  /** Those that took part, in order. */
  agents: string[];
  models: string[];
  steps: number;
  /** Of its own requests and summaries, without child agents. */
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
  /** Those that its request delivered. */
  steers: Pick<SteerEntry, 'id' | 'text' | 'role'>[];
  text: string;
  calls: { tool: string; input: JsonObject; problem?: string }[];
}
