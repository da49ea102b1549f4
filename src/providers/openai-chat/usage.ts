import type { TokenUsage } from '../../protocol/model.js';
import { tokenCount } from '../wire/token-count.js';

export interface ChatUsage {
  prompt_tokens?: number;
  completion_tokens?: number;
  total_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number } | null;
  completion_tokens_details?: { reasoning_tokens?: number } | null;
  /** DeepSeek, Kimi and Mistral. */
  prompt_cache_hit_tokens?: number;
  cached_tokens?: number;
  num_cached_tokens?: number;
}

export function toTokenUsage(usage: ChatUsage): TokenUsage {
  const inputTokens = tokenCount(usage.prompt_tokens);
  const completion = tokenCount(usage.completion_tokens);
  // Gemini and xAI count reasoning in the total, but not in the completion.
  const uncounted = inputTokens && tokenCount(tokenCount(usage.total_tokens) - inputTokens - completion);
  return {
    inputTokens,
    outputTokens: completion + uncounted,
    cachedTokens: tokenCount(
      usage.prompt_tokens_details?.cached_tokens,
      usage.prompt_cache_hit_tokens,
      usage.cached_tokens,
      usage.num_cached_tokens,
    ),
    reasoningTokens: tokenCount(usage.completion_tokens_details?.reasoning_tokens, uncounted),
  };
}
