import type { DataConverter } from '@temporalio/common';
import type { Budget, Builtin } from '../protocol/definition.js';
import { choiceField, NAME } from '../protocol/fields.js';
import type { JsonObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { Middleware } from '../protocol/middleware.js';
import type { Delivery, Model } from '../protocol/model.js';
import type { OnEvent } from '../protocol/notifications.js';
import { IF_MISSED, type IfMissed } from '../protocol/operations.js';
import {
  applyRules,
  CHECKED_LATER,
  FUNCTION,
  LIST,
  nested,
  orFunction,
  POSITIVE,
  type Rules,
  rule,
} from '../protocol/options.js';
import type { Schema, Tool, ToolSource } from '../protocol/tool.js';
import { assertDistinctNames, checkDeclaration, must } from './checks.js';
import { defineTool, jsonSchemaOf } from './define-tool.js';

/**
 * A value, or a function of the thread's context. The function is called at the start of each turn, and again by any
 * other worker that serves the turn, so it should give the same for the same context. If it throws five times, the turn
 * fails. A child agent that only such a function names must also be listed in `agents`. A tool source that it gives is
 * closed once no turn uses it, which can take two hours.
 */
export type ByContext<Value> = Value | ((context: JsonObject) => Value | Promise<Value>);

export interface Agent<Output = unknown> {
  /** What callers ask for. They may leave it out where the workers have a single agent. */
  name: string;
  instructions?: ByContext<string>;
  model: ByContext<Model>;
  /**
   * Tried in order: at once after a permanent fault, or while a rate limit has more than 3 s left, and otherwise from
   * the third attempt. The model that answers keeps the turn, and the next turn starts with `model` again.
   */
  fallbacks?: ByContext<Model[]>;
  tools?: ByContext<(Tool | ToolSource)[]>;
  /** Whether the calls of a batch run side by side, which is the default, or one after another. */
  toolExecution?: 'parallel' | 'sequential';
  steering?: { delivery?: Delivery; ifMissed?: IfMissed };
  limits?: ByContext<AgentLimits>;
  /**
   * The final answer is parsed and validated against this, and returned as the result's `output`. The schema is added
   * to the instructions, so it works with every provider. `output` travels as JSON, so a date arrives as a string.
   */
  output?: Schema<Output>;
  middleware?: Middleware[];
}

/** An agent for one context. */
export interface ResolvedAgent extends Agent {
  model: Model;
  fallbacks?: Model[];
  tools?: (Tool | ToolSource)[];
  limits?: AgentLimits;
}

export interface AgentLimits extends Partial<Budget> {
  /** How many calls of a parallel batch run at once: 16 by default, and at most 64. */
  toolConcurrency?: number;
  /** How long transient provider faults are retried before the turn fails: 12 hours by default. */
  retryForMs?: number;
}

/** A tool that the workflow carries out itself. */
export interface BuiltinTool extends Tool {
  builtin: Builtin;
  /** An agent that a worker has to serve for this tool's sake. */
  child?: Agent;
}

/** The default export of `midcourse.config.ts`. */
export interface Config {
  agents: Agent[];
  taskQueue?: string;
  /** Payload codecs, for the worker and for every command that reads or writes a thread. */
  dataConverter?: DataConverter;
  /** Where large content lies: `file:///folder` or `s3://bucket/prefix`. Defaults to `MIDCOURSE_STORE`. */
  store?: string;
  /** Hears of finished turns, approvals, questions, steer outcomes and closed threads. */
  onEvent?: OnEvent;
}

const RULES: Rules<Agent> = {
  name: CHECKED_LATER,
  instructions: rule('a string or a function', (value) => ['string', 'function'].includes(typeof value)),
  model: CHECKED_LATER,
  fallbacks: orFunction(LIST),
  tools: CHECKED_LATER,
  toolExecution: choiceField('parallel', 'sequential'),
  steering: nested<NonNullable<Agent['steering']>>({
    delivery: choiceField('user-turn', 'tool-marker'),
    ifMissed: IF_MISSED,
  }),
  limits: orFunction(
    nested<AgentLimits>({
      maxSteps: POSITIVE,
      maxTokens: POSITIVE,
      maxCostUsd: POSITIVE,
      maxDurationMs: POSITIVE,
      toolConcurrency: POSITIVE,
      retryForMs: POSITIVE,
    }),
  ),
  output: CHECKED_LATER,
  middleware: LIST,
};

const HOOKS = nested<Middleware>({ model: FUNCTION, tool: FUNCTION, finish: FUNCTION });

/** Declares an agent. Throws if the declaration cannot work, rather than leaving that to the first turn. */
export function defineAgent<Output = undefined>(agent: Agent<Output>): Agent<Output> {
  checkDeclaration('Agent', agent, () => check(agent));
  return agent;
}

/** The agent's model and fallbacks, except those that are functions of a context. */
export function modelsOf({ model, fallbacks }: Agent): Model[] {
  return [...fixed(typeof model === 'function' ? model : [model]), ...fixed(fallbacks)];
}

/** The list, or an empty list if it is a function of a context. */
export function fixed<Item>(list: Item[] | ((context: JsonObject) => unknown) | undefined): Item[] {
  return Array.isArray(list) ? list : [];
}

export function isToolSource(tool: Tool | ToolSource): tool is ToolSource {
  return typeof (tool as ToolSource | undefined)?.tools === 'function';
}

function check(agent: Agent): void {
  const { tools = [] } = agent;
  const limits = typeof agent.limits === 'function' ? {} : (agent.limits ?? {});
  // Temporal's SQL visibility store cannot find a keyword that holds one of these.
  must(
    !/['"\\\p{Cc}]/u.test(NAME.parse(agent.name, 'name')),
    'a name has no quotes, backslashes or control characters.',
  );
  applyRules(agent, RULES);
  for (const [index, hooks] of (agent.middleware ?? []).entries()) HOOKS.parse(hooks, `middleware[${index}]`);
  for (const model of modelsOf(agent)) {
    must(typeof model?.generate === 'function', 'a model comes from midcourse/providers, as in openaiChat({ model }).');
    must(model.contextWindow >= 1000, `${model.id} needs a contextWindow of at least 1,000 tokens.`);
    must(limits.maxCostUsd === undefined || model.price, `maxCostUsd needs a "price" on ${model.id}.`);
  }
  must(
    typeof tools === 'function' || (Array.isArray(tools) && !tools.some(Array.isArray)),
    '"tools" must be one flat list: spread lists into it with "...".',
  );
  assertDistinctNames(
    'tools',
    fixed(tools)
      .filter((tool): tool is Tool => !isToolSource(tool))
      .map(defineTool),
  );
  must(
    (limits.toolConcurrency ?? 1) <= LIMITS.toolConcurrency,
    `limits.toolConcurrency is at most ${LIMITS.toolConcurrency}.`,
  );
  if (agent.output !== undefined) jsonSchemaOf(agent.output);
}

/** Changed copies of agents and of their children. An agent that appears twice stays one agent. */
export function mapAgents(agents: Agent[], change: (agent: Agent) => Partial<Agent>): Agent[] {
  const copies = new Map<Agent, Agent>();
  const copyOf = (agent: Agent): Agent => {
    const known = copies.get(agent);
    if (known) return known;
    const copy = { ...agent, ...change(agent) };
    copies.set(agent, copy);
    copy.tools = mapTools(copy.tools, (tool) => {
      const { child } = tool as BuiltinTool;
      return child ? { ...tool, child: copyOf(child) } : tool;
    });
    return copy;
  };
  return agents.map(copyOf);
}

export function mapTools(
  tools: Agent['tools'],
  change: (tool: Tool | ToolSource) => Tool | ToolSource,
): Agent['tools'] {
  return typeof tools === 'function' ? async (context) => (await tools(context)).map(change) : tools?.map(change);
}

/** The agent's own choice, else the one that suits the model. */
export function deliveryOf(agent: ResolvedAgent, model: Model = agent.model): Delivery {
  return agent.steering?.delivery ?? model.delivery ?? 'user-turn';
}
