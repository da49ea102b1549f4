import { LRUCache } from 'lru-cache';
import type { Agent, AgentLimits } from '../agents/define-agent.js';
import { messageOf } from '../protocol/errors.js';
import type { Model } from '../protocol/model.js';
import type { Variant } from '../protocol/rerun.js';
import { ActivityError } from './attempts.js';

/**
 * How long a rerun retries provider faults. Someone is waiting for it, so it does not sit out an outage as a thread
 * does.
 */
const RETRY_FOR_MS = 2 * 60_000;

const models = new LRUCache<string, Model>({ max: 32 });

/** The agent for a rerun. Only its `model` hooks remain, since the others can have side effects. */
export async function agentForRerun(agent: Agent, { model, instructions }: Variant): Promise<Agent> {
  const { limits } = agent;
  return {
    ...agent,
    ...(model !== undefined && { model: await modelNamed(model), fallbacks: [] }),
    instructions: instructions ?? agent.instructions,
    limits: typeof limits === 'function' ? async (context) => impatient(await limits(context)) : impatient(limits),
    middleware: agent.middleware?.map((hooks) => ({ model: hooks.model?.bind(hooks) })),
  };
}

function impatient(limits: AgentLimits = {}): AgentLimits {
  return { ...limits, retryForMs: Math.min(RETRY_FOR_MS, limits.retryForMs ?? Infinity) };
}

async function modelNamed(name: string): Promise<Model> {
  const { modelFromName } = await import('../providers/by-name.js');
  try {
    const model = models.get(name) ?? modelFromName(name);
    models.set(name, model);
    return model;
  } catch (error) {
    throw new ActivityError('invalid-config', messageOf(error));
  }
}
