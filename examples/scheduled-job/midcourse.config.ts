import { type Config, defineAgent } from 'midcourse';
import { modelFromName } from 'midcourse/providers';
import { workspaceTools } from 'midcourse/tools';
import { z } from 'zod';

export default {
  taskQueue: 'reviews',
  agents: [
    defineAgent({
      name: 'reviewer',
      instructions: 'Nobody is watching, so ask no questions. Report only what you found in the files.',
      model: modelFromName(process.env.MIDCOURSE_MODEL ?? 'anthropic/claude-sonnet-5-6'),
      // Read-only, so no call waits for an approval.
      tools: workspaceTools(),
      limits: { maxSteps: 30, maxTokens: 500_000, maxDurationMs: 15 * 60_000 },
      output: z.object({ problems: z.array(z.object({ file: z.string(), problem: z.string() })) }),
    }),
  ],
} satisfies Config;
