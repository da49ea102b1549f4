import type { Price, Rates, ReportedUsage, TokenUsage } from '../protocol/model.js';
import type { Usage } from '../protocol/result.js';

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, cachedTokens: 0, reasoningTokens: 0, costUsd: 0 };

export function addUsage(a: Usage, b: Usage, times = 1): Usage {
  return {
    inputTokens: a.inputTokens + b.inputTokens * times,
    outputTokens: a.outputTokens + b.outputTokens * times,
    cachedTokens: a.cachedTokens + b.cachedTokens * times,
    reasoningTokens: a.reasoningTokens + b.reasoningTokens * times,
    costUsd: a.costUsd + b.costUsd * times,
  };
}

/** `total` minus `part`. Undefined if no tokens remain. */
export function usageBeyond(total: Usage, part: Usage): Usage | undefined {
  const rest = addUsage(total, part, -1);
  return totalTokens(rest) > 0 ? rest : undefined;
}

export function totalTokens(usage: TokenUsage): number {
  return usage.inputTokens + usage.outputTokens;
}

export function priced(reported: Partial<ReportedUsage> | undefined, price: Price | undefined): Usage {
  // One NaN from a provider would otherwise switch off every budget for good.
  const count = (field: keyof ReportedUsage): number => {
    const value = reported?.[field];
    return typeof value === 'number' && Number.isFinite(value) && value > 0 ? value : 0;
  };
  const [inputTokens, outputTokens, cachedTokens] = [
    count('inputTokens'),
    count('outputTokens'),
    count('cachedTokens'),
  ];
  const { input, output, ...cache } = ratesFor(inputTokens, price);
  const forAnHour = count('hourCacheWriteTokens');
  const written = Math.max(count('cacheWriteTokens'), forAnHour);
  const perMillion =
    Math.max(0, inputTokens - cachedTokens - written) * input +
    cachedTokens * (cache.cachedInput ?? input) +
    (written - forAnHour) * (cache.cacheWrite ?? input * 1.25) +
    forAnHour * (cache.hourCacheWrite ?? input * 2) +
    outputTokens * output;
  return {
    inputTokens,
    outputTokens,
    cachedTokens,
    reasoningTokens: count('reasoningTokens'),
    // Gateways report 0 for a model whose price they do not know.
    costUsd: count('costUsd') || perMillion / 1e6,
  };
}

function ratesFor(inputTokens: number, price: Price | undefined): Rates {
  const reached = price?.tiers?.filter(({ above }) => inputTokens > above).sort((a, b) => b.above - a.above);
  return reached?.[0] ?? price ?? { input: 0, output: 0 };
}
