// Chats for two turns, and prints the first reply and all that Temporal has recorded.
import { createAnthropic } from '@ai-sdk/anthropic';
import { DefaultChatTransport, readUIMessageStream, tool } from 'ai';
import { defineAgent } from 'midcourse';
import { createChatHandler, fromAiSdkModel, fromAiSdkTools } from 'midcourse/ai-sdk';
import { connect } from 'midcourse/client';
import { createWorker } from 'midcourse/worker';
import { z } from 'zod';

const [baseURL, taskQueue] = process.argv.slice(2);
const weather = tool({ inputSchema: z.object({ city: z.string() }), execute: ({ city }) => ({ city, celsius: 21 }) });
const model = fromAiSdkModel(createAnthropic({ baseURL })('claude-sonnet-4-5'));
const guide = defineAgent({ name: 'guide', model, tools: fromAiSdkTools({ weather }) });
const worker = await createWorker({ taskQueue, agents: [guide] });
const agents = await connect({ taskQueue });
const handler = createChatHandler({ agents, authorize: ({ chatId }) => ({ threadId: chatId }) });
const transport = new DefaultChatTransport({
  fetch: (path, init) => handler(new Request(`http://localhost${path}`, init)),
});

async function say(text) {
  const messages = [{ id: text, role: 'user', parts: [{ type: 'text', text }] }];
  let reply;
  for await (reply of readUIMessageStream({ stream: await transport.sendMessages({ chatId: taskQueue, messages }) }));
  return reply;
}

const [reply] = await worker.runUntil(async () => [await say('Oslo?'), await say('Bergen?')]);
let history = '';
for await (const execution of agents.histories({ threadId: taskQueue })) {
  history += JSON.stringify(execution, function (key, value) {
    const isBytes = this[key] instanceof Uint8Array || (key === 'data' && typeof this[key] === 'string');
    return isBytes ? Buffer.from(this[key], 'base64').toString() : value;
  });
}
console.log(JSON.stringify({ reply, history }));
await agents.close();
