import type { Delivery, ToolSchema } from './model.js';
import type { IfMissed } from './operations.js';

/**
 * An agent as history records it: everything the workflow decides by, without code or secrets. Fixed ("pinned") for a
 * turn.
 */
export interface Definition {
  name: string;
  /** A hash of all the other fields. */
  hash: string;
  /** The hash without the optional fields, which do not affect a request. Release 0.1.0 recorded no optional fields. */
  prefix?: string;
  instructions: string;
  tools: ToolDefinition[];
  /** The smallest window among the agent's models, in tokens. */
  contextWindow: number;
  /** The agent's model and its fallbacks. */
  models?: { id: string; contextWindow: number }[];
  /** An estimate for the instructions and tool schemas. */
  tokens?: number;
  /** Whether large content goes to a store. */
  store?: boolean;
  /** The factor by which the worker's codecs enlarge a payload. Absent if they add little. */
  codecGrowth?: number;
  /** The time between the heartbeats of a request or a call. Absent where that is a second, as on the embedded server. */
  heartbeatMs?: number;
  /** The agent has middleware that may change its requests. */
  wrapsRequests?: boolean;
  /** The agent's workers have an `onEvent` handler. */
  notifies?: boolean;
  /** How many calls of a batch run at once; 1 is sequential. */
  concurrency: number;
  delivery: Delivery;
  ifMissed: IfMissed;
  limits: Budget;
  searchable: Searchable;
}

/** Budgets of one turn, with its child agents' tokens and cost included. */
export interface Budget {
  maxSteps: number;
  maxTokens?: number;
  maxCostUsd?: number;
  /** Wall-clock time, waits included. */
  maxDurationMs?: number;
}

export type Allowance = Pick<Budget, 'maxTokens' | 'maxCostUsd'>;

export interface ToolDefinition extends ToolSchema {
  /** Absent for a tool that runs as an activity. */
  builtin?: Builtin;
  timeoutMs: number;
  idempotent?: boolean;
  inline?: boolean;
  mayNeedApproval?: boolean;
  approvalTimeoutMs?: number;
  taskQueue?: string;
}

/** Tools that the workflow carries out itself, so that they wait without holding a worker. */
export type Builtin =
  | { kind: 'ask' | 'sleep' | 'notes' | 'listCalls' | 'cancelCall' | 'steerChild' }
  | { kind: 'agent'; agent: string }
  | { kind: 'workflow'; workflowType: string; taskQueue?: string };

/**
 * Whether the namespace has the search attributes for agent and state. `labels` means it also has the attribute for
 * labels.
 */
export type Searchable = boolean | 'labels';
