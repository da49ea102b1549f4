import type { Definition } from './definition.js';
import type { Json, JsonObject } from './json.js';
import type { SentRequest } from './middleware.js';
import type { Delivery, ModelReply } from './model.js';
import type { Sender, SteerInput } from './operations.js';
import type { TurnResult, Usage } from './result.js';
import type {
  Archive,
  CallOutcome,
  Entry,
  Notes,
  Position,
  PromptEntry,
  ReplyEntry,
  SteerEntry,
  SummaryEntry,
  WholeResult,
} from './transcript.js';

/** What `events()` yields. Durable events have a `cursor`; live ones are not stored, and may be missed. */
export type ThreadEvent = DurableEvent | LiveEvent;

export type DurableEvent = Fact & {
  /** ISO 8601, by the server's clock. */
  time: string;
  /** Pass it as `after` to read on from the next event. */
  cursor: string;
  /** The workflow execution whose history holds the event. */
  runId: string;
};

/** An event as history holds it. */
export type Fact = (SteerFact | PromptFact | TurnFact | StepFact | ControlFact) & {
  /** `controlId` and `signal` are set on the one event that gives a control's outcome. */
  controlId?: string;
  signal?: string;
};

export interface SteerRef extends Sender {
  id: string;
}

export type SteerFact =
  | (SteerRef & Omit<SteerInput, 'images'> & { type: 'steer.queued'; idle: boolean })
  | (SteerRef & { type: 'steer.edited'; text: string })
  /** The steer missed a turn, or found none running, and is still pending. */
  | (SteerRef & { type: 'steer.kept'; reason: string })
  /** `step` is the request that carries the steer. */
  | (Omit<SteerEntry, 'type'> & Pick<Entry, 'apart'> & Position & { type: 'steer.delivered' })
  | (SteerRef & { type: `steer.${SteerEnd}`; reason: string });

export type SteerEnd = 'prompted' | 'withdrawn' | 'expired' | 'rejected' | 'undelivered';

export type PromptFact =
  /** Recorded only for a prompt that has to wait. */
  | (Sender & { type: 'prompt.queued'; id: string; preview: string })
  | (Sender & { type: 'prompt.rejected' | 'prompt.undelivered'; id: string; reason: string })
  /** A steer or a prompt whose id the thread had seen before. */
  | { type: 'message.repeated'; id: string };

export type TurnFact =
  | (Omit<PromptEntry, 'type'> & { type: 'turn.started'; turn: number })
  /** `resume` or `fork` took up a turn that had not completed. */
  | (Position & { type: 'turn.resumed' })
  /** The turn's calls keep failing, and the model is given this warning. */
  | (Position & { type: 'turn.stalled'; text: string })
  | { type: 'turn.finished'; turn: number; result: TurnResult }
  /** The thread's first definition, or one that differs from the previous turn's. */
  | { type: 'agent.changed'; definition: Definition }
  /** For a child agent, `parentId` is the thread that gets its result. */
  | { type: 'thread.closed'; reason: 'finished' | 'failed' | 'cancelled' | 'terminated'; parentId?: string };

export type StepFact =
  | ModelStarted
  | ModelFinished
  | ModelAbandoned
  | ToolStarted
  | ToolFinished
  | ToolDeferred
  /** The call moved to the background. `text` is the provisional result that its batch gets. */
  | (CallRef & { type: 'tool.backgrounded'; text: string })
  /** The model is given a background call's result. `step` is the request that carries it. */
  | (CallRef & CallOutcome & Pick<Entry, 'apart'> & { type: 'tool.reported' })
  | (CallRef & { type: 'workflow.started'; workflowId: string })
  /** A steer was passed on to a child, whose own events give its outcome. `reason` is set if it did not arrive. */
  | { type: 'child.steered'; id: string; threadId: string; reason?: string }
  | Compacted
  | Trimmed
  | (Position & { type: 'notes.changed'; notes: Notes })
  | (Position & { type: 'output.invalid'; text: string })
  | (CallRef & { type: 'child.started'; threadId: string; agent: string });

/** The request was scheduled. History does not record its individual attempts. */
export interface ModelStarted extends Position {
  type: 'model.started';
}

export interface ModelFinished extends Position, Omit<ReplyEntry, 'type'> {
  type: 'model.finished';
  stop: ModelReply['stop'];
  rawStop?: string;
  usage: Usage;
  /** `usage` adds up several passes over the input. */
  multiPass?: boolean;
  /** What this step's earlier attempts have cost, beside `usage`. */
  wasted?: Usage;
  /** How the request was made. A change from the previous step starts a new prefix (see `prefixOf`). */
  route: Route;
  output?: Json;
  /** Why a final answer does not match the agent's output schema. */
  outputProblem?: string;
  /** The model wrote a call in its text or reasoning instead of making it, so the reply does not count as an answer. */
  strayCall?: boolean;
  /**
   * Why a `finish` hook rejected the final answer. `isFinal` means that the hook threw, which fails the turn at once.
   */
  objection?: { text: string; isFinal?: boolean };
  /** Set if middleware changed the request. */
  sent?: SentRequest;
  /** Set if the request also moved entries to the store. */
  archive?: Archive;
}

/** A request or a summary was given up, or has failed, after it had cost something. The usage is an estimate. */
export interface ModelAbandoned extends Position {
  type: 'model.abandoned';
  usage: Usage;
}

/** How a thread's requests are made: the model, and the workarounds learned from the provider's refusals. */
export interface Route {
  model: string;
  delivery: Delivery;
  /** Goes up each time the provider refuses its own signed data, an image, a role or a schema. */
  generation: number;
  /** The generation that began when the provider last refused its own reasoning. */
  staleAt?: number;
  /** Messages and calls whose files the provider has refused. */
  hiddenImages?: string[];
  /** The provider has refused an operator's message in a role of its own. */
  operatorAsUser?: boolean;
  /** The provider has refused the tools' schemas, and gets them in their plainest form. */
  plainSchemas?: boolean;
}

export interface CallRef extends Position {
  call: string;
  tool: string;
}

/** The call was scheduled. A call that is invalid, denied or skipped finishes without this event. */
export interface ToolStarted extends CallRef {
  type: 'tool.started';
  input: JsonObject;
}

export interface ToolFinished extends CallRef, CallOutcome {
  type: 'tool.finished';
  /** The call was in the background, so the model gets its result at a later boundary. */
  background?: boolean;
}

/** The tool returned `defer()`, so the call waits for the signal `complete`. */
export interface ToolDeferred extends CallRef {
  type: 'tool.deferred';
  timeoutMs: number;
}

export interface Compacted extends Position {
  type: 'transcript.compacted';
  /** How many entries, from the first, the summary replaces. */
  removed: number;
  summary: Omit<SummaryEntry, 'type'>;
  /** The delivered steers for which the summary's `kept` had no room. */
  droppedSteers: string[];
  /** False if the model gave no summary. */
  summarized: boolean;
  usage: Usage;
  freed?: Size;
  /** With a store: the segments that hold the summary and the settled entries after it. */
  archive?: Archive;
}

export interface Size {
  bytes: number;
  tokens: number;
}

/** Entries were shortened because no summary could make room. Each carries a note that tells the model so. */
export interface Trimmed {
  type: 'transcript.trimmed';
  reason: string;
  /** The messages, by id, and the results, by call, whose files are left out. */
  files: string[];
  /** The messages and results whose text is cut to `maxBytes`. */
  texts: string[];
  maxBytes: number;
  /** The results in `texts` that were first saved whole in the store, by call id. */
  kept?: Record<string, WholeResult>;
}

export type ControlFact =
  | (Sender & { type: 'turn.interrupted'; turn: number })
  | (Sender & { type: 'thread.paused' | 'thread.unpaused' | 'thread.closing' })
  /** `agent` takes over the thread from the next turn on. */
  | (Sender & { type: 'thread.reassigned'; agent: string })
  /** The thread closes once its turn has ended, without running its queued prompts. */
  | (Sender & { type: 'thread.abandoned' })
  | (CallRef & { type: 'approval.requested'; input: JsonObject })
  | (CallRef & Sender & { type: 'approval.decided'; approved: boolean; input?: JsonObject; reason?: string })
  | (CallRef & { type: 'question.asked'; question: string })
  | (CallRef & Sender & { type: 'question.answered'; text: string })
  /** A `complete` or a `cancelCall` was accepted. The call's `tool.finished` follows. */
  | (CallRef & Sender & { type: 'tool.completed' | 'tool.cancelled' })
  /** A control that was malformed, repeated or stale. */
  | (Sender & { type: 'signal.ignored'; signal: string; reason: string; repeated?: boolean });

export type LiveEvent =
  | (RequestRef & { type: 'text.delta' | 'reasoning.delta'; text: string })
  /** The request is being made again, so discard this step's deltas so far. */
  | (Position & { type: 'model.retrying'; reason: string; delayMs?: number })
  | (CallRef & { type: 'tool.progress'; text: string });

export interface RequestRef extends Position {
  /** Differs for each request to the provider. */
  attempt: string;
}
