import { type Config, defineAgent, defineTool } from 'midcourse';
import { modelFromName } from 'midcourse/providers';
import { z } from 'zod';

const refund = defineTool({
  name: 'refund',
  description: 'Refund a customer.',
  input: z.object({ customer: z.string(), dollars: z.number().positive() }),
  needsApproval: ({ dollars }) => dollars > 100,
  approvalTimeoutMs: 3 * 24 * 3_600_000,
  // Not idempotent, so a call is started at most once. A real one would call your payment service.
  execute: ({ customer, dollars }) => `Refunded $${dollars} to ${customer}.`,
});

export default {
  taskQueue: 'refunds',
  agents: [
    defineAgent({
      name: 'cashier',
      instructions: 'Make the refunds that you are asked for, and report on each.',
      model: modelFromName(process.env.MIDCOURSE_MODEL ?? 'anthropic/claude-sonnet-5-6'),
      tools: [refund],
    }),
  ],
} satisfies Config;
