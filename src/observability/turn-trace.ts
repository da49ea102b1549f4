import { createHash } from 'node:crypto';
import {
  type Attributes,
  context,
  ROOT_CONTEXT,
  type Span,
  type SpanContext,
  type SpanOptions,
  TraceFlags,
  trace,
} from '@opentelemetry/api';

/** What every worker knows of a turn without being told, and from which its trace's ids are therefore derived. */
export interface Place {
  namespace: string;
  threadId: string;
  runId: string;
  turn: number | undefined;
  agent: string | undefined;
}

export const SCOPE = 'midcourse';

/** Starts a span under the turn's span, which whichever worker ends the turn exports later. */
export function startInTurn(place: Place, name: string, { attributes, ...options }: SpanOptions): Span {
  const parent = place.turn === undefined ? ROOT_CONTEXT : trace.setSpanContext(context.active(), idsOf(place));
  const all: Attributes = {
    'gen_ai.conversation.id': place.threadId,
    'gen_ai.agent.name': place.agent,
    'midcourse.run_id': place.runId,
    'midcourse.turn': place.turn,
    ...attributes,
  };
  return trace.getTracer(SCOPE).startSpan(name, { ...options, attributes: all }, parent);
}

/**
 * The API cannot choose a span's id. So the span starts as a child of its derived self, which gives it the trace and its
 * children's sampling decision, and then takes that parent's place. A tracer that ignores this keeps it as their sibling.
 */
export function startTurnSpan(place: Place, name: string, options: SpanOptions): Span {
  const span = startInTurn(place, name, options);
  if (!span.isRecording()) return span;
  Reflect.set(span.spanContext(), 'spanId', idsOf(place).spanId);
  // The field's name in version 2 of the SDK, and in version 1.
  for (const field of ['parentSpanContext', 'parentSpanId']) if (field in span) Reflect.set(span, field, undefined);
  return span;
}

/** The span's id also depends on the execution, since a turn that is resumed or reset ends more than once. */
function idsOf({ namespace, threadId, runId, turn }: Place): SpanContext {
  const hash = (...parts: unknown[]): string => createHash('sha256').update(JSON.stringify(parts)).digest('hex');
  return {
    traceId: hash(namespace, threadId, turn).slice(0, 32),
    spanId: hash(runId, turn).slice(0, 16),
    traceFlags: TraceFlags.SAMPLED,
    isRemote: true,
  };
}
