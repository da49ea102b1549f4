import { type Config, defineAgent, defineTool } from 'midcourse';
import { modelFromName } from 'midcourse/providers';
import { z } from 'zod';

const ORDERS = new Map([['7', { item: 'Teapot', dollars: 40, state: 'delivered' }]]);

const lookUpOrder = defineTool({
  name: 'look_up_order',
  description: 'Find an order by its number.',
  input: z.object({ orderId: z.string() }),
  idempotent: true,
  execute: ({ orderId }) => ORDERS.get(orderId) ?? 'There is no such order.',
});

export default {
  taskQueue: 'support',
  agents: [
    defineAgent({
      name: 'support',
      instructions: 'Draft a reply to the customer. Look their order up first.',
      model: modelFromName(process.env.MIDCOURSE_MODEL ?? 'anthropic/claude-sonnet-5-6'),
      tools: [lookUpOrder],
      // A message that comes too late for this turn starts the next one, so none goes unanswered.
      steering: { ifMissed: 'prompt' },
    }),
  ],
} satisfies Config;
