import { type Attributes, type Histogram, type Span, SpanStatusCode } from '@opentelemetry/api';

/** A span, and the histogram that its duration goes to. */
export interface Operation {
  span: Span;
  histogram: Histogram;
  /** Of low cardinality, since they go on the metric. */
  labels: Attributes;
}

export interface Ending {
  durationMs: number;
  /** A kind, never a message: those can quote the conversation. */
  errorType: string | undefined;
  /** Now, by default. */
  time?: Date;
}

export function endOperation({ span, histogram, labels }: Operation, { durationMs, errorType, time }: Ending): void {
  if (errorType) span.setAttribute('error.type', errorType).setStatus({ code: SpanStatusCode.ERROR });
  span.end(time);
  histogram.record(durationMs / 1000, errorType ? { ...labels, 'error.type': errorType } : labels);
}
