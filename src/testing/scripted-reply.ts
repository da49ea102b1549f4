import type { ModelReply, TokenUsage } from '../protocol/model.js';

export interface ScriptedCall {
  tool: string;
  input?: unknown;
}

export interface FullReply {
  text?: string;
  reasoning?: string;
  calls?: ScriptedCall[];
  stop?: ModelReply['stop'];
  usage?: Partial<TokenUsage>;
}

/** A final answer, one tool call, or any reply in full. */
export type ScriptedReply = string | ScriptedCall | FullReply;

export function toModelReply(reply: ScriptedReply): ModelReply {
  if (typeof reply === 'string') return toModelReply({ text: reply });
  if (reply && 'tool' in reply) return toModelReply({ calls: [reply] });
  const { text, reasoning, calls = [], stop, usage } = reply ?? {};
  if ((text === undefined && !stop && calls.length === 0) || calls.some(({ tool }) => typeof tool !== 'string')) {
    throw new TypeError(`${JSON.stringify(reply)} is not a reply. Give text, { tool, input } or { text, calls }.`);
  }
  return {
    text: text ?? '',
    reasoning,
    calls: calls.map(({ tool, input = {} }) => ({ name: tool, arguments: JSON.stringify(input) })),
    stop: stop ?? 'end',
    usage: { inputTokens: 0, outputTokens: 0, cachedTokens: 0, reasoningTokens: 0, ...usage },
  };
}
