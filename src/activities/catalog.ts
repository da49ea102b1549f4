import { LRUCache } from 'lru-cache';
import { assertDistinctNames } from '../agents/checks.js';
import {
  type Agent,
  type BuiltinTool,
  defineAgent,
  fixed,
  isToolSource,
  type ResolvedAgent,
} from '../agents/define-agent.js';
import { type ActivityInput, NOT_ON_THIS_WORKER } from '../protocol/activities.js';
import { MidcourseError, messageOf } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import { isSourceMissing, type SourceMissing, type Tool, type ToolSource } from '../protocol/tool.js';
import { ActivityError } from './attempts.js';
import { agentForRerun } from './rerun-agent.js';

/** One turn of one thread. */
export interface TurnOf extends Pick<ActivityInput, 'agent' | 'context' | 'rerun'> {
  threadId: string;
  turn?: number;
}

const BY_CONTEXT = ['tools', 'model', 'fallbacks', 'limits'] as const;

/** What an agent's context functions returned for a turn. Each function is called only on the workers that need it. */
interface Resolution {
  turn: string;
  parts: Map<(typeof BY_CONTEXT)[number], Promise<unknown>>;
  sources: ToolSource[];
}

/**
 * The expiry cleans up after turns that end on another worker. It is longer than a call, so no call loses its tool
 * source.
 */
const RESOLUTIONS = { max: 10_000, ttl: 2 * 3_600_000, ttlAutopurge: true, updateAgeOnGet: true };

/** The agents that a worker serves: those it was given, and their children. */
export class Catalog {
  readonly agents: Agent[];
  readonly #only: Agent | undefined;
  readonly #resolutions = new LRUCache<string, Resolution>({
    ...RESOLUTIONS,
    dispose: ({ sources }) => this.#release(sources),
  });
  /** How many turns use each tool source that a context function returned. */
  readonly #users = new Map<ToolSource, number>();

  constructor(listed: Agent[]) {
    if (!Array.isArray(listed) || listed.length === 0) {
      throw new MidcourseError('invalid-config', '"agents" must list at least one agent.');
    }
    const agents = new Set(listed);
    for (const agent of agents) {
      for (const tool of fixed(defineAgent(agent).tools)) {
        const { child } = tool as BuiltinTool;
        if (child) agents.add(child);
      }
    }
    this.agents = [...agents];
    this.#only = listed.length === 1 ? listed[0] : undefined;
    assertDistinctNames('agents', this.agents);
  }

  find(name: string | undefined): Agent {
    const agent = name === undefined ? this.#only : this.agents.find((candidate) => candidate.name === name);
    if (agent) return agent;
    const served = `This worker serves: ${this.agents.map((candidate) => candidate.name).join(', ')}.`;
    if (name === undefined) throw new ActivityError('invalid-config', `The thread names no agent. ${served}`);
    throw new ActivityError(NOT_ON_THIS_WORKER, `No worker has the agent "${name}". ${served}`);
  }

  /** The agent for a turn. A tool's worker asks for the tools alone, and so needs no tenant's key. */
  async resolve(of: TurnOf, parts: readonly (typeof BY_CONTEXT)[number][] = BY_CONTEXT): Promise<ResolvedAgent> {
    const agent = of.rerun ? await agentForRerun(this.find(of.agent), of.rerun) : this.find(of.agent);
    const asked = parts.filter((part) => typeof agent[part] === 'function');
    if (asked.length === 0) return agent as ResolvedAgent;
    const turn = JSON.stringify([agent.name, of.turn, of.context]);
    let resolution = this.#resolutions.get(of.threadId);
    if (resolution?.turn !== turn) {
      resolution = { turn, parts: new Map(), sources: [] };
      this.#resolutions.set(of.threadId, resolution);
    }
    const resolved = { ...agent };
    for (const part of asked) {
      const value = resolution.parts.get(part) ?? this.#ask(agent, part, of.context ?? {}, resolution);
      resolution.parts.set(part, value);
      Object.assign(resolved, { [part]: await value });
    }
    return checked(resolved) as ResolvedAgent;
  }

  /** Drops what was resolved for a thread's turn, so that the agent's functions are called again. */
  forget(threadId: string): void {
    this.#resolutions.delete(threadId);
  }

  async #ask(
    agent: Agent,
    part: (typeof BY_CONTEXT)[number],
    context: JsonObject,
    resolution: Resolution,
  ): Promise<unknown> {
    let value: unknown;
    try {
      value = await (agent[part] as (context: JsonObject) => unknown)(context);
    } catch (error) {
      resolution.parts.delete(part);
      throw new Error(`The function "${part}" of the agent "${agent.name}" threw: ${messageOf(error)}`);
    }
    if (typeof value !== 'object' || value === null) {
      throw new ActivityError(
        'invalid-config',
        `The function "${part}" of the agent "${agent.name}" gave nothing that it can use.`,
      );
    }
    if (part === 'tools') this.#adopt(checked({ ...agent, tools: value as Tool[] }), resolution);
    return value;
  }

  #adopt({ tools }: Agent, { sources }: Resolution): void {
    // A child agent must be listed: another worker may have to run it, and would not know it otherwise.
    const unlisted = fixed(tools)
      .map((tool) => (tool as BuiltinTool).child)
      .find((child) => child && !this.agents.some(({ name }) => name === child.name));
    if (unlisted) throw new ActivityError('invalid-config', `List the child agent "${unlisted.name}" in "agents".`);
    for (const source of fixed(tools).filter(isToolSource)) {
      sources.push(source);
      this.#users.set(source, (this.#users.get(source) ?? 0) + 1);
    }
  }

  /**
   * Closes the sources that no turn uses any more. A function may make a source for each turn, whose process would
   * otherwise keep running.
   */
  #release(sources: ToolSource[]): void {
    for (const source of sources) {
      const users = (this.#users.get(source) ?? 1) - 1;
      if (users > 0) this.#users.set(source, users);
      else if (this.#users.delete(source) && !this.#ownSources().includes(source)) source.close?.().catch(() => {});
    }
  }

  #ownSources(): ToolSource[] {
    return this.agents.flatMap((agent) => fixed(agent.tools).filter(isToolSource));
  }

  async close(): Promise<void> {
    const sources = new Set([...this.#ownSources(), ...this.#users.keys()]);
    this.#users.clear();
    this.#resolutions.clear();
    await Promise.allSettled([...sources].map((source) => source.close?.()));
  }
}

function checked(agent: Agent): Agent {
  try {
    return defineAgent(agent);
  } catch (error) {
    throw new ActivityError('invalid-config', messageOf(error));
  }
}

export async function toolsOf({ tools = [] }: ResolvedAgent): Promise<{ tools: Tool[]; missing: SourceMissing[] }> {
  const lists = await Promise.all(
    tools.map(async (tool) => {
      try {
        return { tools: isToolSource(tool) ? await tool.tools() : [tool], missing: [] };
      } catch (error) {
        if (!isSourceMissing(error)) throw error;
        return { tools: [], missing: [error] };
      }
    }),
  );
  return { tools: lists.flatMap((list) => list.tools), missing: lists.flatMap((list) => list.missing) };
}

/** Finds a tool by name. A source that is down or hangs does not affect the other sources' tools. */
export async function findTool({ tools = [] }: ResolvedAgent, name: string): Promise<Tool | undefined> {
  const own = tools.find((tool): tool is Tool => !isToolSource(tool) && tool.name === name);
  if (own) return own;
  const findIn = async (source: ToolSource): Promise<Tool> =>
    (await source.tools()).find((tool) => tool.name === name) ?? Promise.reject();
  return Promise.any(tools.filter(isToolSource).map(findIn)).catch(() => undefined);
}
