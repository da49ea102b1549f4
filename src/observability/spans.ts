import {
  type Attributes,
  context,
  type Histogram,
  ROOT_CONTEXT,
  type Span,
  type SpanContext,
  type SpanOptions,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import type { TokenUsage } from '../protocol/model.js';

export interface TurnPlace {
  threadId: string;
  runId: string;
  turn: number | undefined;
  agent: string | undefined;
  /** The turn's span, as `traceOf` writes it. */
  trace?: string;
}

export const SCOPE = 'midcourse';

/** Starts a span under the turn's span, or else as the root of a trace. */
export function startInTurn(place: TurnPlace, name: string, { attributes, ...options }: SpanOptions): Span {
  const parent = place.trace ? trace.setSpanContext(context.active(), contextOf(place.trace)) : ROOT_CONTEXT;
  const all: Attributes = {
    'gen_ai.conversation.id': place.threadId,
    'gen_ai.agent.name': place.agent,
    'midcourse.run_id': place.runId,
    'midcourse.turn': place.turn,
    ...attributes,
  };
  return trace.getTracer(SCOPE).startSpan(name, { ...options, attributes: all }, parent);
}

/** Undefined if no SDK is registered. */
export function traceOf(span: Span): string | undefined {
  const ids = span.spanContext();
  return trace.isSpanContextValid(ids) ? `${ids.traceId}-${ids.spanId}-${ids.traceFlags}` : undefined;
}

function contextOf(written: string): SpanContext {
  const [traceId = '', spanId = '', flags] = written.split('-');
  return { traceId, spanId, traceFlags: Number(flags), isRemote: true };
}

/** A span, and the histogram that its duration goes to. */
export interface TimedSpan {
  span: Span;
  histogram: Histogram;
  /** The attributes for the metric, which must be of low cardinality. */
  labels: Attributes;
}

export interface SpanEnd {
  durationMs: number;
  /** The kind of error. Never its message, which can quote the conversation. */
  errorType: string | undefined;
  /** Now, by default. */
  time?: Date;
}

export function endTimedSpan({ span, histogram, labels }: TimedSpan, { durationMs, errorType, time }: SpanEnd): void {
  if (errorType) span.setAttribute('error.type', errorType).setStatus({ code: SpanStatusCode.ERROR });
  span.end(time);
  histogram.record(durationMs / 1000, errorType ? { ...labels, 'error.type': errorType } : labels);
}

export function usageAttributes(usage: TokenUsage): Attributes {
  return {
    'gen_ai.usage.input_tokens': usage.inputTokens,
    'gen_ai.usage.output_tokens': usage.outputTokens,
    'gen_ai.usage.cache_read.input_tokens': usage.cachedTokens,
    'gen_ai.usage.reasoning.output_tokens': usage.reasoningTokens,
  };
}
