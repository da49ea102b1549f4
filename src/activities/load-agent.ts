import { createHash } from 'node:crypto';
import { Context } from '@temporalio/activity';
import { assertDistinctNames } from '../agents/checks.js';
import { type BuiltinTool, deliveryOf, modelsOf, type ResolvedAgent } from '../agents/define-agent.js';
import { jsonSchemaOf } from '../agents/define-tool.js';
import { codecGrowthOf } from '../connection/codecs.js';
import { portableSchema } from '../core/tool-schemas.js';
import { BYTES_PER_TOKEN } from '../core/transcript.js';
import type { LoadAgentInput, LoadAgentResult } from '../protocol/activities.js';
import type { Definition, ToolDefinition } from '../protocol/definition.js';
import type { JsonObject } from '../protocol/json.js';
import { DEFAULTS, LIMITS } from '../protocol/limits.js';
import { jsonBytes, kilobytes } from '../protocol/text.js';
import type { Tool } from '../protocol/tool.js';
import { needStore } from '../store/store.js';
import { READ_RESULT, readResultTool } from '../tools/read-result.js';
import { ActivityError, type Attempt, unlessAborted } from './attempts.js';
import { toolsOf } from './catalog.js';
import { hasHook } from './middleware.js';
import type { Services } from './services.js';

/** How long a local load may take. It is short because a local activity holds back its thread's signals and queries. */
const LOCAL_PATIENCE_MS = 100;

/**
 * Loads the agent's definition. As a local activity, which only a new thread uses, it returns null unless it succeeds
 * at once.
 */
export async function loadAgent(services: Services, attempt: Attempt, input: LoadAgentInput): Promise<LoadAgentResult> {
  const { threadId, runId, context } = attempt;
  // An agent's context functions are called once a turn, however often a request is retried.
  if (context.info.attempt === 1 && !input.isBegun) services.catalog.forget(threadId);
  const load = (): Promise<Definition> => currentDefinition(services, threadId, input);
  const definition = context.info.isLocal
    ? await unlessSlow(services, context, load).catch(() => undefined)
    : await load().catch(async (error: Error) => {
        // The failing turn has no definition, so the error carries what it needs to announce the failure.
        const searchable = await services.searchAttributes.exist(context.client);
        throw Object.assign(error, { detail: { notifies: services.notifies || undefined, searchable } });
      });
  if (!definition) return null;
  const { turn } = input;
  const trace = !input.rerun && turn && services.turnSpans.start({ threadId, runId, turn, agent: definition.name });
  const news = announced(services, definition, input);
  return trace ? { ...news, trace } : news;
}

/** Only the agent's own code is timed. What a worker finds out once in its life comes first. */
async function unlessSlow(
  services: Services,
  { client }: Context,
  load: () => Promise<Definition>,
): Promise<Definition | undefined> {
  await Promise.all([services.searchAttributes.exist(client), services.codecGrowth()]);
  return unlessAborted(load(), AbortSignal.timeout(LOCAL_PATIENCE_MS));
}

async function currentDefinition(services: Services, threadId: string, input: LoadAgentInput): Promise<Definition> {
  const agent = await services.catalog.resolve({ ...input, threadId });
  if (input.needsStore) needStore(services.store, 'This worker');
  const { hash: _hash, ...declared } = await definitionOf(services, agent, input);
  return hashed({
    ...declared,
    prefix: prefixOf(declared, input),
    models: modelsOf(agent).map(({ id, contextWindow }) => ({ id, contextWindow })),
    tokens: Math.ceil(jsonBytes([declared.instructions, declared.tools]) / BYTES_PER_TOKEN),
    store: services.store && true,
    heartbeatMs: services.heartbeatMs,
    wrapsRequests: hasHook(agent, 'model') || undefined,
    notifies: services.notifies || undefined,
    codecGrowth: await services.codecGrowth(),
  });
}

/**
 * The definition's `prefix`. Release 0.1.0 hashed `searchable` into it, so a thread keeps its current value when only
 * the search attributes change.
 */
function prefixOf(declared: Omit<Definition, 'hash'>, { prefix }: LoadAgentInput): string {
  const hashWith = (searchable: boolean): string => hashed({ ...declared, searchable }).hash;
  const usual = hashWith(true);
  return prefix && prefix !== usual && prefix === hashWith(false) ? prefix : usual;
}

/**
 * The part of a definition whose hash is its `prefix`. Adding a field here makes every open thread lose its signed
 * reasoning once.
 */
export async function definitionOf(
  services: Services,
  agent: ResolvedAgent,
  input: LoadAgentInput,
): Promise<Definition> {
  const described = await describe(agent, input.context ?? {}, services.store !== undefined);
  const bytes = jsonBytes(described);
  if (bytes > LIMITS.definitionBytes) {
    const sizes = `${kilobytes(bytes)}; the limit is ${kilobytes(LIMITS.definitionBytes)}`;
    throw new ActivityError('invalid-config', `The instructions and tool schemas of "${agent.name}" are ${sizes}.`);
  }
  const searchable =
    !input.rerun && ((await services.searchAttributes.exist(Context.current().client)) ?? input.searchable ?? false);
  return { ...hashed({ ...described, searchable: Boolean(searchable) }), searchable };
}

export function announced({ cache }: Services, definition: Definition, input: LoadAgentInput): LoadAgentResult {
  cache.keepDefinition(definition);
  // Compare `searchable` too: a thread whose attributes were refused has changed it without changing the hash.
  const { known, searchable = definition.searchable } = input;
  return definition.hash === known && definition.searchable === searchable
    ? null
    : { type: 'agent.changed', definition };
}

function hashed(fields: Omit<Definition, 'hash'>): Definition {
  return { ...fields, hash: createHash('sha256').update(JSON.stringify(fields)).digest('base64url').slice(0, 16) };
}

async function describe(
  agent: ResolvedAgent,
  context: JsonObject,
  hasStore: boolean,
): Promise<Omit<Definition, 'hash' | 'searchable'>> {
  const { maxSteps = DEFAULTS.maxSteps, maxTokens, maxCostUsd, maxDurationMs } = agent.limits ?? {};
  const { tools, missing } = await toolsOf(agent);
  for (const { message } of missing) Context.current().log.warn(`The turn goes on without some tools. ${message}`);
  assertDistinctNames('tools', tools);
  if (hasStore && tools.length > 0 && !tools.some(({ name }) => name === READ_RESULT))
    tools.push(readResultTool(async () => undefined));
  const instructions =
    typeof agent.instructions === 'function' ? await agent.instructions(context) : agent.instructions;
  const answerFormat =
    agent.output &&
    `Your final answer must be one JSON value, and nothing else, that matches this JSON Schema:\n${JSON.stringify(jsonSchemaOf(agent.output))}`;
  return {
    name: agent.name,
    instructions: [instructions, ...missing.map(({ notice }) => notice), answerFormat]
      .filter(Boolean)
      .join('\n\n')
      .toWellFormed(),
    tools: tools.map(describeTool),
    contextWindow: Math.min(...modelsOf(agent).map((model) => model.contextWindow)),
    concurrency:
      agent.toolExecution === 'sequential' ? 1 : Math.ceil(agent.limits?.toolConcurrency ?? DEFAULTS.toolConcurrency),
    delivery: deliveryOf(agent),
    ifMissed: agent.steering?.ifMissed ?? 'keep',
    limits: { maxSteps, maxTokens, maxCostUsd, maxDurationMs },
  };
}

export function timeoutOf({ timeoutMs, inline }: Tool): number {
  return timeoutMs ?? (inline ? DEFAULTS.inlineToolTimeoutMs : DEFAULTS.toolTimeoutMs);
}

function describeTool(tool: Tool): ToolDefinition {
  const { name, description, input, inline, approvalTimeoutMs, taskQueue } = tool;
  return {
    name,
    description,
    inputSchema: portableSchema(jsonSchemaOf(input)),
    builtin: (tool as BuiltinTool).builtin,
    timeoutMs: timeoutOf(tool),
    idempotent: tool.idempotent || inline || undefined,
    inline: inline || undefined,
    mayNeedApproval: Boolean(tool.needsApproval) || undefined,
    approvalTimeoutMs,
    taskQueue,
  };
}

/** Measures the codecs' growth once for each worker. A failed measurement is tried again. */
export function codecGrowthProbe(): Services['codecGrowth'] {
  let growth: Promise<number | undefined> | undefined;
  return () => {
    const { client, info } = Context.current();
    growth ??= codecGrowthOf(client, info.workflowExecution?.workflowId ?? '').catch((error: unknown) => {
      growth = undefined;
      throw error;
    });
    return growth;
  };
}
