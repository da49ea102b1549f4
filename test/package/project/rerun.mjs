// Reruns a saved history on another script and on its own, and prints the first difference of each.
import { defineAgent, defineTool } from 'midcourse';
import { scriptedModel, scriptedModelFrom, startTestEnvironment } from 'midcourse/testing';
import { z } from 'zod';

const [file] = process.argv.slice(2);
const tools = ['work', 'look', 'peek'].map((name) =>
  defineTool({ name, description: name, input: z.looseObject({}), execute: () => process.exit(1) }),
);
const models = {
  other: scriptedModel([{ tool: 'work', input: { other: true } }]),
  same: await scriptedModelFrom(file),
};
const agents = Object.entries(models).map(([name, model]) => defineAgent({ name, model, tools }));
const env = await startTestEnvironment({ agents, address: process.env.TEMPORAL_ADDRESS });
const reports = await Promise.all(agents.map(({ name }) => env.rerun(file, { agent: name })));
await env.stop();
console.log(reports.map(({ differences }) => differences[0]?.kind ?? 'none').join(', '));
