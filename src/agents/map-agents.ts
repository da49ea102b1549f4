import type { BuiltinTool } from './builtin-tools.js';
import type { Agent } from './define-agent.js';

/** Changed copies of agents and of their children. An agent that appears twice stays one agent. */
export function mapAgents(agents: Agent[], change: (agent: Agent) => Partial<Agent>): Agent[] {
  const copies = new Map<Agent, Agent>();
  const copyOf = (agent: Agent): Agent => {
    const known = copies.get(agent);
    if (known) return known;
    const copy = { ...agent, ...change(agent) };
    copies.set(agent, copy);
    copy.tools = copy.tools?.map((tool) => {
      const { child } = tool as BuiltinTool;
      return child ? { ...tool, child: copyOf(child) } : tool;
    });
    return copy;
  };
  return agents.map(copyOf);
}
