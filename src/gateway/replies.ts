import { z } from 'zod';
import type * as client from '../client/index.js';
import { HELD_STATES, HOLD_CAUSES } from '../protocol/workflow.js';
import { STATUSES } from './problem.js';

// These schemas only describe replies, and do not validate them. `satisfies` keeps them in step with the client's
// types.

/** Gives a schema its name in the OpenAPI document. */
function named<Schema extends z.ZodType>(id: string, schema: Schema): Schema {
  return schema.meta({ id });
}

const string = z.string();
const count = z.int().min(0);
const time = z.string().meta({ format: 'date-time' });
const json = z.unknown();
const position = { turn: count, step: count };

export const accepted = named('Accepted', z.object({ threadId: string }));

export const sent = named('Sent', z.object({ threadId: string, id: string }));

export const problem = named(
  'Problem',
  z.object({ title: string, status: count, code: z.enum(Object.keys(STATUSES)), detail: string }),
);

const usage = named(
  'Usage',
  z.object({
    inputTokens: count,
    outputTokens: count,
    cachedTokens: count,
    reasoningTokens: count,
    costUsd: z.number(),
  }),
) satisfies z.ZodType<client.Usage>;

export const turnResult = named(
  'TurnResult',
  z.object({
    status: z.enum(['completed', 'interrupted', 'limit', 'refused', 'truncated', 'failed']),
    text: string,
    steps: count,
    usage,
    undelivered: z.array(z.object({ id: string, text: string })),
    output: json.optional(),
    reason: string.optional(),
  }),
) satisfies z.ZodType<client.TurnResult<unknown>>;

const labels = z.record(string, string).optional();

export const threadSummary = named(
  'ThreadSummary',
  z.object({
    id: string,
    open: z.boolean(),
    state: string,
    agent: string.optional(),
    labels,
    outcome: turnResult.shape.status.optional(),
    costUsd: z.number().optional(),
    taskQueue: string,
    updatedAt: time,
  }),
) satisfies z.ZodType<client.ThreadSummary>;

export const description = named(
  'Thread',
  z.object({
    id: string,
    open: z.boolean(),
    runId: string,
    taskQueue: string,
    labels,
    awaitedQueues: z.array(string),
    stuck: string.optional(),
    url: string.optional(),
  }),
) satisfies z.ZodType<client.ThreadDescription>;

const openCall = z.object({
  call: string,
  tool: string,
  state: z.enum(['queued', 'running', 'approval', 'question', 'sleep', 'child', 'deferred', 'workflow', 'finished']),
  background: z.boolean().optional(),
  input: z.record(string, json).optional(),
  until: time.optional(),
  threadId: string.optional(),
  hold: z
    .object({ threadId: string, cause: z.enum(HOLD_CAUSES), call: string.optional(), about: string.optional() })
    .optional()
    .describe('What holds that child agent up.'),
  workflowId: string.optional(),
});

const notes = named(
  'Notes',
  z.object({
    todos: z.array(z.object({ text: string, status: z.enum(['pending', 'in_progress', 'done']) })),
    notes: string,
  }),
) satisfies z.ZodType<client.Notes>;

export const status = named(
  'Status',
  description.extend({
    ...position,
    phase: z.enum(['idle', 'starting', 'model', 'tools', 'waiting', 'compacting', 'paused', 'closed']),
    state: z.enum(['running', 'idle', 'closed', ...HELD_STATES]).describe('As lists and the Temporal UI show it.'),
    outcome: turnResult
      .pick({ status: true, reason: true })
      .optional()
      .describe('Of the latest turn, once that has ended.'),
    outage: z.object({ reason: string, since: time }).optional(),
    refusals: z.array(z.object({ signal: string, reason: string, from: string.optional(), time })).optional(),
    unknownCalls: z.array(z.object({ call: string, tool: string, step: count })).optional(),
    agent: string.optional(),
    nextAgent: string.optional(),
    keepOpen: z.boolean(),
    paused: z.boolean(),
    model: string.optional(),
    pendingSteers: count,
    queuedPrompts: count,
    calls: z.array(openCall),
    usage,
    compactions: count,
    notes: notes.optional(),
    blocked: string.optional().describe('Why a call cannot start.'),
    retrying: z.object({ attempt: count, reason: string, nextAt: time.optional() }).optional(),
  }),
) satisfies z.ZodType<Omit<client.ThreadStatus, 'calls'>>;

const ifMissed = z.enum(['keep', 'prompt', 'expire']);

const role = z.enum(['user', 'operator', 'event']).optional();

const steer = { id: string, from: string.optional(), receivedAt: time, role, urgent: z.boolean().optional() };

export const pendingSteer = named(
  'PendingSteer',
  z.object({
    ...steer,
    text: string,
    ifMissed: ifMissed.optional(),
    turn: count.optional(),
    key: string.optional(),
    children: z.boolean().optional(),
  }),
) satisfies z.ZodType<client.PendingSteer>;

export const steerOutcome = named(
  'SteerOutcome',
  z.union([
    z.object({ status: z.literal('delivered'), ...position }),
    z.object({
      status: z.enum(['pending', 'prompted', 'withdrawn', 'expired', 'rejected', 'undelivered']),
      reason: string,
    }),
  ]),
) satisfies z.ZodType<client.SteerOutcome>;

export const steerRecord = named(
  'Steer',
  z.object({
    ...steer,
    text: string.optional(),
    settledAt: time.optional(),
    outcome: steerOutcome,
    droppedAt: time.optional(),
    runId: string,
    url: string.optional(),
  }),
) satisfies z.ZodType<client.SteerRecord>;

const file = named(
  'File',
  z.union([
    z.object({ mediaType: string, ref: string, bytes: count }),
    z.object({ mediaType: string, data: string.describe('Base64') }),
  ]),
) satisfies z.ZodType<client.Attachment>;

const entry = named(
  'Entry',
  z
    .object({
      type: z.enum(['prompt', 'steer', 'reply', 'result', 'report', 'notice', 'summary']),
      text: string,
      turn: count.optional(),
      from: string.optional(),
      role,
      images: z.array(file).optional(),
    })
    .describe('Its other fields depend on its type.'),
);

export const entryPage = z.object({
  entries: z.array(entry),
  before: string.optional().describe('Gives the page before this one. Absent at the beginning.'),
  expired: z.boolean().optional().describe('Retention has removed the beginning.'),
});

export const event = named(
  'Event',
  z
    .object({
      type: string,
      time: time.optional(),
      cursor: string.optional(),
      runId: string.optional(),
      notes: notes.optional().describe('On notes.changed.'),
    })
    .describe('Its other fields depend on its type. Live events have no time, cursor or runId.'),
);

export const controlOutcome = named(
  'ControlOutcome',
  z.union([
    z.object({ status: z.literal('applied'), event }),
    z.object({ status: z.enum(['ignored', 'unknown']), reason: string }),
  ]),
);
