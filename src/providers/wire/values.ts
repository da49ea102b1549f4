import type { Json, JsonObject } from '../../protocol/json.js';
import type { ReportedUsage, ToolSchema } from '../../protocol/model.js';

/** Some servers refuse `$schema`, and others an object without `properties`. */
export function describeTool(tool: ToolSchema, schemaField: 'parameters' | 'input_schema'): JsonObject {
  const { $schema: _, ...schema } = tool.inputSchema;
  return wellFormed({
    name: tool.name,
    description: tool.description,
    [schemaField]: { type: 'object', properties: {}, ...schema },
  });
}

/** The agent's tools, and then the provider's own that `body` names, such as its web search. */
export function withServerTools(tools: JsonObject[], body: Record<string, unknown> | undefined): JsonObject[] {
  return [...tools, ...((body?.tools ?? []) as JsonObject[]).map((tool) => ({ ...tool }))];
}

/**
 * The cache mark for Claude, which caches only up to a mark. `body.cache_control` sets the mark, and is not sent as a
 * field.
 */
export function cacheMarkOf({ cache_control: mark = { type: 'ephemeral' } }: Record<string, unknown> = {}): unknown {
  return mark ?? undefined;
}

/** Replaces half characters (lone surrogates): one of them makes a server refuse the whole request. */
export function wellFormed<Value extends Json>(value: Value): Value;
export function wellFormed(value: Json): Json {
  if (typeof value === 'string') return value.toWellFormed();
  if (Array.isArray(value)) return value.map(wellFormed);
  if (value === null || typeof value !== 'object') return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key.toWellFormed(), wellFormed(item)]));
}

/** Gives `undefined` for what is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The first of a server's figures that is a real count, or 0. */
export function tokenCount(...figures: unknown[]): number {
  return figures.find((figure): figure is number => Number.isSafeInteger(figure) && (figure as number) > 0) ?? 0;
}

const XAI_TICKS_A_DOLLAR = 1e10;

/** The cache writes and the server's own cost, if there are any. `usage` is as the server sent it. */
export function chargesOf(usage: unknown, written: unknown, writtenForAnHour?: unknown): Partial<ReportedUsage> {
  const { cost, cost_details: details, is_byok: hasOwnKey, cost_in_usd_ticks: ticks, estimated_cost } = Object(usage);
  // With the user's own key, OpenRouter's cost is only its fee. Perplexity's is an object.
  const stated = hasOwnKey ? cost + (details?.upstream_inference_cost ?? Number.NaN) : (cost?.total_cost ?? cost);
  const charges = {
    cacheWriteTokens: tokenCount(written),
    hourCacheWriteTokens: tokenCount(writtenForAnHour),
    costUsd: [stated, ticks / XAI_TICKS_A_DOLLAR, estimated_cost].find(Number.isFinite),
  };
  return Object.fromEntries(Object.entries(charges).filter(([, amount]) => amount > 0));
}
