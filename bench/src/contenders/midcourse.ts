import { z } from 'zod';
import { type Agent, agentTool, defineAgent, defineTool } from '../../../dist/index.js';
import { openaiChat } from '../../../dist/providers/index.js';
import { STEERED_AGENTS, STEERED_TOOLS, workOn } from '../steering/situations.js';
import { INSTRUCTIONS, MAX_STEPS, MODEL, readPage, TOOL } from '../workload.js';
import type { Contender } from './contender.js';

export const AGENT = 'reader';
/** The same, but another process has to complete its calls. */
export const DEFERRING_AGENT = 'deferring-reader';

function steeredAgents(model: ReturnType<typeof openaiChat>, baseURL: string): Agent[] {
  const common = { instructions: INSTRUCTIONS, model };
  const work = { description: 'Does a task', input: z.object({ task: z.string() }), execute: workOn(baseURL) };
  const child = defineAgent({ ...common, name: STEERED_AGENTS.child });
  const tools = [
    defineTool({ ...work, name: STEERED_TOOLS.plain }),
    defineTool({ ...work, name: STEERED_TOOLS.gated, needsApproval: true }),
    agentTool(child, { name: STEERED_TOOLS.child, description: work.description }),
  ];
  return [
    defineAgent({ ...common, name: STEERED_AGENTS.parallel, tools }),
    defineAgent({ ...common, name: STEERED_AGENTS.sequential, tools, toolExecution: 'sequential' }),
  ];
}

export function midcourse({ inline }: { inline: boolean }): Contender {
  return {
    async createWorker({ baseURL, address, namespace, taskQueue, options }) {
      const { createWorker } = await import('../../../dist/worker/index.js');
      const input = z.object({ ref: z.string() });
      // The peers never compact, so neither may this.
      const model = openaiChat({ model: MODEL, baseURL, apiKey: 'none', contextWindow: 10_000_000 });
      const agent = defineAgent({
        name: AGENT,
        instructions: INSTRUCTIONS,
        model,
        tools: [defineTool({ ...TOOL, input, inline, idempotent: true, execute: readPage })],
        limits: { maxSteps: MAX_STEPS },
      });
      const deferring = defineAgent({
        name: DEFERRING_AGENT,
        instructions: INSTRUCTIONS,
        model,
        tools: [defineTool({ ...TOOL, input, execute: async (_input, { defer }) => defer() })],
      });
      return createWorker({
        agents: [agent, deferring, ...steeredAgents(model, baseURL)],
        address,
        namespace,
        taskQueue,
        ...options,
      });
    },

    async connect(target) {
      const agents = await (await import('../../../dist/client/index.js')).connect(target);
      return {
        close: agents.close,
        async start({ id, prompt }) {
          const thread = await agents.start(AGENT, prompt, { id });
          return {
            answer: async () => (await thread.result()).text,
            async *text() {
              for await (const event of thread.events()) if (event.type === 'text.delta') yield event.text;
            },
          };
        },
      };
    },
  };
}
