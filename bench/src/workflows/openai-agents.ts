import { Agent, type Tool, tool } from '@openai/agents-core';
import { activityAsTool, TemporalOpenAIRunner } from '@temporalio/openai-agents/workflow';
import { proxyLocalActivities } from '@temporalio/workflow';
import { WorkflowStream } from '@temporalio/workflow-streams/workflow';
import { INSTRUCTIONS, MAX_STEPS, MODEL, type readPage, STREAM, TOOL, TOOL_SCHEMA } from '../workload.js';

const { read_page } = proxyLocalActivities<{ read_page: typeof readPage }>({ startToCloseTimeout: '10m' });
const definition = { ...TOOL, parameters: TOOL_SCHEMA };

export async function agent(
  prompt: string,
  stream: boolean,
  useLocalActivity = false,
  tools: Tool[] = [activityAsTool(definition)],
): Promise<string | undefined> {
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

export function allLocalAgent(prompt: string): Promise<string | undefined> {
  return agent(prompt, false, true, [tool({ ...definition, execute: (input) => read_page(input as { ref: string }) })]);
}
