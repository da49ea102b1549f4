import type { Span } from '../wire/reply-text.js';

/** A reply's items in their order. The calls among them stand for the message's calls, one for one. */
export type NativeItem =
  | { type: 'reasoning'; id?: string; encrypted: string; summary: Span[] }
  | { type: 'message'; id?: string; span: Span; phase?: string }
  | { type: 'function_call'; id?: string };
