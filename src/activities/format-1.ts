import type { BuiltinTool } from '../agents/define-agent.js';
import { summaryBytesFor } from '../core/compaction.js';
import { type Format1Plan, type Format1Summary, suitsFormat1 } from '../core/format-1.js';
import type { LoadAgentInput, LoadAgentResult, ModelActivityInput } from '../protocol/activities.js';
import { clip } from '../protocol/text.js';
import type { Attempt } from './attempts.js';
import { announced, definitionOf } from './load-agent.js';
import type { Services } from './services.js';
import { summarize } from './summarize.js';

// Serves the activities that release 0.1.0 has scheduled. Their results keep its form, since its workflow may read
// them.

export async function loadAgentForFormat1(
  services: Services,
  { threadId }: Attempt,
  input: LoadAgentInput,
): Promise<LoadAgentResult> {
  const agent = await services.catalog.resolve({ ...input, threadId });
  const tools = agent.tools?.filter((tool) => suitsFormat1((tool as Partial<BuiltinTool>).builtin));
  return announced(services, await definitionOf({ ...services, store: undefined }, { ...agent, tools }, input), input);
}

export async function summarizeForFormat1(
  services: Services,
  attempt: Attempt,
  input: ModelActivityInput & Format1Plan,
): Promise<Format1Summary> {
  const { contextWindow } = await services.cache.definition(attempt, input.definition);
  const { entries } = await services.cache.transcript(attempt, input.transcript);
  const maxBytes = summaryBytesFor(contextWindow);
  const { text, usage } = await summarize(services, attempt, input, {
    entries,
    removed: input.removed,
    maxBytes,
    open: [],
  });
  return { text: clip(text, maxBytes), usage };
}
