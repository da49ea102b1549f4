import type { Span } from '@opentelemetry/api';
import { LRUCache } from 'lru-cache';
import { startInTurn, type TurnPlace, traceOf } from './spans.js';

const OPEN = { max: 10_000, ttl: 24 * 3_600_000, ttlAutopurge: true };

/** The spans of the turns that this worker began. If a turn ends on another worker, its span is ended on eviction. */
export class TurnSpans {
  readonly #open = new LRUCache<string, Span>({
    ...OPEN,
    dispose: (span, _trace, reason) => reason !== 'delete' && span.end(),
  });

  /** Starts a turn's span, and returns the trace by which its other spans go under it. */
  start(place: TurnPlace): string | undefined {
    const span = startSpan(place);
    const trace = traceOf(span);
    if (trace && span.isRecording()) this.#open.set(trace, span);
    return trace;
  }

  /** Takes the span of a turn that is ending. If another worker has that span, returns a new child of it. */
  take(place: TurnPlace, startTime: Date): Span {
    const span = this.#open.get(place.trace ?? '');
    this.#open.delete(place.trace ?? '');
    return span ?? startSpan(place, startTime);
  }

  endAll(): void {
    for (const span of this.#open.values()) span.end();
    this.#open.clear();
  }
}

function startSpan(place: TurnPlace, startTime?: Date): Span {
  const attributes = { 'gen_ai.operation.name': 'invoke_agent' };
  return startInTurn(place, `invoke_agent ${place.agent ?? ''}`.trim(), { attributes, startTime });
}
