import type { OnDelta } from './api.js';

type Channel = 'text' | 'reasoning';

/** Where a part lies in a reply's text or reasoning. `native` holds these, so that history has each word once. */
export type Span = [start: number, end: number];

/** Gathers a reply's text and reasoning, and passes each piece on as it comes. */
export class ReplyText {
  text = '';
  reasoning = '';

  constructor(private readonly onDelta: OnDelta) {}

  add(type: Channel, piece: unknown): void {
    if (typeof piece !== 'string' || !piece) return;
    this[type] += piece;
    this.onDelta({ type, text: piece });
  }

  /** Adds to a part, or starts one after `separator`, and returns the part's new span. */
  extend(type: Channel, span: Span | undefined, piece: unknown, separator = ''): Span | undefined {
    if (typeof piece !== 'string' || !piece) return span;
    if (!span && this[type]) this.add(type, separator);
    const start = span?.[0] ?? this[type].length;
    this.add(type, piece);
    return [start, this[type].length];
  }
}

export function spanOf(whole: string | undefined, span: Span | undefined): string {
  return span && whole ? whole.slice(...span).toWellFormed() : '';
}
