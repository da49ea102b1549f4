import { defineAgent, defineTool } from 'midcourse';
import { openaiChat } from 'midcourse/providers';
import { z } from 'zod';

const lookUp = defineTool({
  name: 'look_up',
  description: 'Find an order',
  input: z.object({ orderId: z.string() }),
  execute: ({ orderId }) => `Order ${orderId} is a teapot`,
});

export const support = defineAgent({ name: 'support', model: openaiChat({ model: 'some-model' }), tools: [lookUp] });
