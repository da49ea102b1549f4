import { type Config, defineAgent, sleepTool } from 'midcourse';
import { modelFromName } from 'midcourse/providers';

export default {
  taskQueue: 'poems',
  agents: [
    defineAgent({
      name: 'poet',
      model: modelFromName(process.env.MIDCOURSE_MODEL ?? 'anthropic/claude-sonnet-5-6'),
      tools: [sleepTool()],
    }),
  ],
} satisfies Config;
