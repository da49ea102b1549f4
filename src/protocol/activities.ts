import type { Allowance, Definition } from './definition.js';
import type {
  CallRef,
  Compacted,
  Fact,
  ModelFinished,
  ModelStarted,
  Route,
  Size,
  ToolDeferred,
  ToolFinished,
  ToolStarted,
} from './events.js';
import type { JsonObject } from './json.js';
import type { Variant } from './rerun.js';
import type { TurnResult, Usage } from './result.js';
import type { Archive, CallStatus, Entry, Notes, Position } from './transcript.js';

// An activity's input or result that has a `type` doubles as an event, so history does not store that event twice.

export interface ActivityInput {
  agent: string | undefined;
  context?: JsonObject;
  /** The turn's span, if its worker exports traces. */
  trace?: string;
  /** The events since the workflow's previous command. */
  events?: Fact[];
  /** A worker refused this activity or handed it over, so this repeat is not a new event. */
  rescheduled?: boolean;
  /** A stopping worker handed this activity over, so it may already have taken effect. */
  wasStarted?: boolean;
  /** Names the activity within its execution, so that it can be stopped. A tool's activity uses its call id instead. */
  work?: string;
  /** Set if the activity belongs to a rerun rather than a thread. */
  rerun?: Variant;
}

/** What a worker needs to tell whether a thread's definition is still the current one. */
export interface Pinned {
  /** The hash of the definition that the thread has. */
  known: string | undefined;
  /** `prefix` and `searchable` come from the definition that `known` names. */
  prefix?: string;
  searchable?: Definition['searchable'];
  /** Absent while no turn is running. */
  turn?: number;
  /** The thread has content in a store, so a worker without a store cannot serve the thread. */
  needsStore?: boolean;
}

export interface LoadAgentInput extends ActivityInput, Pinned {
  /** A local activity has just started loading the agent, and that load may be reused. */
  isBegun?: boolean;
  /** Loads nothing, and gives true if the worker has an `onEvent`. */
  asksIfNotifies?: boolean;
}

/** `type` is absent when the thread's definition is still current. */
export type LoadAgentResult =
  (({ type: 'agent.changed'; definition: Definition } | { type?: undefined }) & Pick<ActivityInput, 'trace'>) | null;

/** Lets a worker rebuild the transcript from its cache, so that history holds each entry a fixed number of times. */
export interface TranscriptDelta {
  length: number;
  compactions: number;
  /** Identifies the transcript before `entries`, if that part ends in a reply. See `markOf`. */
  mark?: string;
  /** The last entries: what is new since the previous reply. Empty if they are too large to send. */
  entries: Entry[];
  /** Asks the request's activity to add the new entries to this archive. A failure is ignored unless `isUrgent`. */
  archiving?: { onto: Archive; isUrgent: boolean };
}

export interface ModelWindow {
  id: string;
  contextWindow: number;
}

/** The limits that providers' refusals have shown, for each model. */
export type Learned = Record<string, Partial<Size>>;

/** Describes an input that was too large for the model. Sent in the details of the request's failure. */
export interface Overflow {
  model: ModelWindow;
  /**
   * The limits that the refusal revealed. Absent if the model was not asked, because its window was known to be too
   * small.
   */
  lesson?: Partial<Size>;
}

export interface ModelActivityInput extends ActivityInput {
  /** The hash of the pinned definition. */
  definition: string;
  transcript: TranscriptDelta;
  route: Route | undefined;
  learned?: Learned;
  /** The provider's last count for the request, plus an estimate for what was added since. */
  tokens?: number;
  /** What is left of the turn's budget. Attempts that fail are not repeated beyond it. */
  allowance?: Allowance;
}

/** Asks what a request or a summary had cost when it was given up. */
export interface SpentInput extends ActivityInput, Pick<ModelActivityInput, 'route' | 'tokens'> {
  turn: number;
}

/** What a running activity tells the server, for `status` and for its own next attempt. */
export interface Heartbeat {
  /** Why the activity is waiting for the store. */
  waitingFor?: string;
  /** The usage of all attempts so far. */
  spent?: Usage;
  /** Where the next attempt should continue. */
  progress?: unknown;
  /** A request has found that its thread's definition is the current one. */
  isChecked?: boolean;
}

/** Reports an activity that keeps failing and being retried. */
export interface OutageReport {
  /** The activity's `work` name, or its call id. */
  name: string;
  reason: string;
  since: number;
}

export interface CallModelInput extends ModelActivityInput, ModelStarted {
  /** Calls are in the background, so an empty reply is a way to wait for them. */
  mayWait?: boolean;
  /**
   * Set if the turn has not loaded its agent yet. If the load finds a change or starts a trace, the activity returns
   * that and makes no request.
   */
  check?: Pinned;
}

export type CallModelResult = ModelFinished | NonNullable<LoadAgentResult>;

export interface CompactInput extends ModelActivityInput, Position {
  /** `recent` keeps the latest steps, and `unread` only what the model has yet to read. */
  keep: 'recent' | 'unread';
  /** The model whose window the transcript has to fit. */
  fitFor: ModelWindow;
  /** If the model will not write a summary, use a list of the steps taken instead. */
  isLastResort: boolean;
  /** A turn is running, so its task's files still matter. */
  isRunning: boolean;
  notes?: Notes;
}

/** Empty if nothing could be removed. */
export type CompactResult = Compacted | { type?: undefined };

export interface KeepResultInput extends ActivityInput {
  call: string;
  text: string;
}

export interface ResultBudget {
  textBytes: number;
  /** The base64 size allowed for files that are inline in the result. */
  imageBytes: number;
  /** Set if there is a store: the size on disk of the files that go there. */
  fileBytes?: number;
}

export interface RunToolInput extends ActivityInput, ToolStarted {
  budget: ResultBudget;
  /** An approver replaced the model's input. */
  edited?: boolean;
  /**
   * For an inline call: this worker did not make the step's request, so the call may have killed the worker that did.
   */
  isSuspect?: boolean;
}

/** History keeps no input of a local activity, so an inline tool returns it. */
export type RunToolResult = (ToolFinished & { input?: JsonObject }) | ToolDeferred;

export interface AwaitWorkflowInput extends ActivityInput {
  workflowId: string;
}

export interface ShareFilesInput extends ActivityInput {
  to: string;
  refs: string[];
}

/** Failure type: the worker lacks the agent or the tool, and has started nothing. */
export const NOT_ON_THIS_WORKER = 'not-on-this-worker';

/** Failure type: the worker cannot use the store, and has started nothing. */
export const NO_STORE = 'store-unavailable';

/**
 * Failure type of a request: messages of earlier turns have files that were never stored. The details name the
 * messages.
 */
export const MISSING_FILES = 'missing-files';

/** Failure type: a stopping worker leaves the call to another worker. This does not count as an attempt. */
export const HANDED_OVER = 'handed-over';

/** Failure type of an inline call whose workflow task has failed before. The call then runs as an ordinary activity. */
export const NOT_INLINE = 'not-inline';

/** Failure type of a request whose attempts have used up the turn's budget. */
export const OVER_BUDGET = 'over-budget';

/** Calls from the workflow into its own worker's process. */
export type WorkerSinks = {
  midcourse: {
    /** Stops these activities of this execution, here and on every worker that shares the live channel. */
    stop(names: string[]): void;
    report(report: Report): void;
    /** Reports that a command names the search attributes. `use` numbers such commands within one execution. */
    useAttributes(use: number): void;
  };
};

/** Telemetry that only the workflow has, for its worker to export. It holds no content. Times are in ms since 1970. */
export type Report = { agent: string | undefined; trace?: string; start: number; end: number } & (
  | {
      type: 'turn';
      turn: number;
      result: Pick<TurnResult, 'status' | 'steps' | 'usage'>;
    }
  | { type: 'steer'; id: string; outcome: string }
  /** A tool that the workflow carries out itself. */
  | (CallRef & { type: 'call'; status: CallStatus })
);
