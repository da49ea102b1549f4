import type { Span } from '../wire/reply-text.js';

/** A signed reply's blocks in their order. The calls among them stand for the message's calls, one for one. */
export type NativeBlock =
  | { type: 'thinking'; signature: string; span?: Span }
  | { type: 'redacted_thinking'; data: string }
  | { type: 'text'; span: Span }
  | { type: 'tool_use'; id: string };
