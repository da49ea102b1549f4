import { Agent } from '@openai/agents-core';
import { activityAsTool, TemporalOpenAIRunner } from '@temporalio/openai-agents/workflow';
import { WorkflowStream } from '@temporalio/workflow-streams/workflow';
import { INSTRUCTIONS, MAX_STEPS, MODEL, STREAM, TOOL, TOOL_SCHEMA } from '../workload.js';

export async function agent(prompt: string, stream: boolean, useLocalActivity = false): Promise<string | undefined> {
  const tools = [activityAsTool({ ...TOOL, parameters: TOOL_SCHEMA })];
  const reader = new Agent({ name: 'reader', instructions: INSTRUCTIONS, model: MODEL, tools });
  const runner = new TemporalOpenAIRunner({ defaultModelParams: stream ? STREAM : { useLocalActivity } });
  const options = { maxTurns: MAX_STEPS, runConfig: { tracingDisabled: true } };
  if (!stream) return (await runner.run(reader, prompt, options)).finalOutput;
  new WorkflowStream();
  const result = await runner.run(reader, prompt, { ...options, stream });
  for await (const _event of result);
  return result.finalOutput;
}

/** The model call is local. Tools stay ordinary activities, the only kind that `activityAsTool` makes. */
export function localAgent(prompt: string): Promise<string | undefined> {
  return agent(prompt, false, true);
}
