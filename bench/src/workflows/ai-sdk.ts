import { TemporalProvider } from '@temporalio/ai-sdk/workflow';
import { proxyActivities } from '@temporalio/workflow';
import { WorkflowStream } from '@temporalio/workflow-streams/workflow';
import { generateText, jsonSchema, stepCountIs, streamText, tool } from 'ai';
import { INSTRUCTIONS, MAX_STEPS, MODEL, type readPage, STREAM, TOOL, TOOL_SCHEMA } from '../workload.js';

const { read_page } = proxyActivities<{ read_page: typeof readPage }>({ startToCloseTimeout: '10m' });

export async function agent(prompt: string, stream: boolean): Promise<string> {
  const inputSchema = jsonSchema<{ ref: string }>(TOOL_SCHEMA);
  const options = {
    model: new TemporalProvider(stream ? { languageModel: STREAM } : {}).languageModel(MODEL),
    instructions: INSTRUCTIONS,
    prompt,
    tools: { [TOOL.name]: tool({ description: TOOL.description, inputSchema, execute: (input) => read_page(input) }) },
    stopWhen: stepCountIs(MAX_STEPS),
  };
  if (!stream) return (await generateText(options)).text;
  new WorkflowStream();
  return streamText(options).text;
}
