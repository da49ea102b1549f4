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

// Where an activity's input or result has a `type`, it is itself an event, so history holds nothing twice for readers.

export interface ActivityInput {
  agent: string | undefined;
  context?: JsonObject;
  /** The turn's span, if its worker exports traces. */
  trace?: string;
  /** What has happened since the previous command. */
  events?: Fact[];
  /** A worker turned this down or handed it over before, so it is no new event. */
  rescheduled?: boolean;
  /** A worker that was stopping has handed it over, so it may have taken effect. */
  wasStarted?: boolean;
  /** Names it within its execution, for a stop. A tool's activity goes by its call instead. */
  work?: string;
  /** Set if it is for a rerun, and not for a thread. */
  rerun?: Variant;
}

/** What a worker needs to tell whether a thread's definition is still the current one. */
export interface Pinned {
  /** The hash of the definition that the thread has. */
  known: string | undefined;
  /** These two are of that definition. */
  prefix?: string;
  searchable?: Definition['searchable'];
  /** Absent while no turn is running. */
  turn?: number;
  /** The thread has content in a store, so a worker without one cannot go on with it. */
  needsStore?: boolean;
}

export interface LoadAgentInput extends ActivityInput, Pinned {
  /** A local activity has just tried, and what it has begun may still be of use. */
  isBegun?: boolean;
}

/** It has no type when the thread's definition is still the current one. */
export type LoadAgentResult =
  (({ type: 'agent.changed'; definition: Definition } | { type?: undefined }) & Pick<ActivityInput, 'trace'>) | null;

/** Lets a worker rebuild the transcript from its cache, so that history holds each entry a fixed number of times. */
export interface TranscriptDelta {
  length: number;
  compactions: number;
  /** Names the entries before these, where they end in a reply. */
  mark?: string;
  /** The last entries: what is new since the previous reply. Empty if they are too large to send. */
  entries: Entry[];
  /** Asks the request to add what is new to this archive. If that is not urgent, a failure is passed over. */
  archiving?: { onto: Archive; isUrgent: boolean };
}

export interface ModelWindow {
  id: string;
  contextWindow: number;
}

/** The limits that providers' refusals have shown, for each model. */
export type Learned = Record<string, Partial<Size>>;

/** In the details of a request's failure. */
export interface Overflow {
  model: ModelWindow;
  /** Absent if the model was not asked, since its window is known to be too small. */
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
  /** Why it waits for the store. */
  waitingFor?: string;
  /** By all its attempts so far. */
  spent?: Usage;
  /** Where its next attempt should go on. */
  progress?: unknown;
  /** A request has found that its thread's definition is the current one. */
  isChecked?: boolean;
}

/** Of an activity that keeps failing, and is tried again. */
export interface OutageReport {
  /** Its `work`, or its call. */
  name: string;
  reason: string;
  since: number;
}

export interface CallModelInput extends ModelActivityInput, ModelStarted {
  /** Calls are in the background, so an empty reply is a way to wait for them. */
  mayWait?: boolean;
  /** The turn has yet to load its agent. If that brings news, they are the result, and no request is made. */
  check?: Pinned;
}

export type CallModelResult = ModelFinished | NonNullable<LoadAgentResult>;

export interface CompactInput extends ModelActivityInput, Position {
  /** `recent` keeps the latest steps, and `unread` only what the model has yet to read. */
  keep: 'recent' | 'unread';
  /** The model whose window the transcript has to fit. */
  fitFor: ModelWindow;
  /** If the model will not write a summary, a list of what was done has to do. */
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
  /** In base64, for files that the result holds itself. */
  imageBytes: number;
  /** Set if there is a store: the size on disk of the files that go there. */
  fileBytes?: number;
}

export interface RunToolInput extends ActivityInput, ToolStarted {
  budget: ResultBudget;
  /** An approver replaced the model's input. */
  edited?: boolean;
  /** For an inline call: another worker may have died of it, since this one did not make the step's request. */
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

/** The type of the failure by which a worker says that it lacks an agent or a tool, and has started nothing. */
export const NOT_ON_THIS_WORKER = 'not-on-this-worker';

/** The type of the failure by which a worker says that it cannot use the store, and has started nothing. */
export const NO_STORE = 'store-unavailable';

/** The type of a request's failure whose details name the messages of earlier turns whose files were never stored. */
export const MISSING_FILES = 'missing-files';

/** The type of the failure by which a worker that stops leaves a call to another, which uses up no attempt. */
export const HANDED_OVER = 'handed-over';

/** The type of an inline call's failure when its workflow task has failed before. The call then runs as any other. */
export const NOT_INLINE = 'not-inline';

/** The type of a request's failure when its attempts have used up the turn's budget. */
export const OVER_BUDGET = 'over-budget';

/** Calls from the workflow into its own worker's process. */
export type WorkerSinks = {
  midcourse: {
    /** Stops these activities of this execution, here and on every worker that shares the live channel. */
    stop(names: string[]): void;
    report(report: Report): void;
    /** A command names the search attributes. `use` counts those of one execution. */
    useAttributes(use: number): void;
  };
};

/** What only the workflow knows, for its worker to export. It holds no content. Times are in ms since 1970. */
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
