import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { createServer, type IncomingMessage, request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { INSTRUCTIONS, MODEL, readPage, TOOL } from '../workload.js';
import type { Contender, Destination } from './contender.js';

// It runs inside its user's process. Here that is a worker's, whose CPU time can be read, and each job is one request.

const PROVIDER = 'loopback';

/** Relative to the folder in which workers run. */
const socketOf = ({ namespace }: Destination): string => `${namespace}.sock`;

/** Gives a function that answers a prompt in a conversation of its own. */
async function openHarness(baseUrl: string): Promise<(prompt: string) => Promise<string>> {
  const { BACKGROUND_CONTEXT: context } = await import('@earendil-works/chord/context');
  const { openAICompletionsApi } = await import('@earendil-works/pi-ai/api/openai-completions.lazy');
  const { createModels, createProvider } = await import('@earendil-works/pi-ai/models');
  const pi = await import('@earendil-works/pi-durable');
  const { openNodeSqliteStorage } = await import('@earendil-works/pi-durable/storage/sqlite/node');
  const { obj, str } = await import('@earendil-works/pi-schema');

  const models = createModels();
  models.setProvider(
    createProvider({
      id: PROVIDER,
      auth: { apiKey: { name: PROVIDER, resolve: async () => ({ auth: { apiKey: 'none' } }) } },
      api: openAICompletionsApi(),
      models: [
        {
          id: MODEL,
          name: MODEL,
          api: 'openai-completions',
          provider: PROVIDER,
          baseUrl,
          reasoning: false,
          input: ['text'],
          cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
          // Nobody compacts.
          contextWindow: 10_000_000,
          maxTokens: 4096,
        },
      ],
    }),
  );
  const tool = pi.defineTool({
    ...TOOL,
    parameters: obj({ ref: str() }),
    replay: 'safe',
    execute: async (input) => ({ output: [{ type: 'text', text: await readPage(input) }] }),
  });
  const registry = pi.createRegistry();
  registry.install(pi.defineExtension({ name: 'pages', tools: [tool] }));
  const storage = await openNodeSqliteStorage(join(mkdtempSync('pi-durable-'), 'db'));
  const harness = await pi.Harness.open(storage, { models, registry }, context);

  return async (content) => {
    const agent = { model: { provider: PROVIDER, modelId: MODEL }, instructions: INSTRUCTIONS };
    const conversation = await harness.createConversation({ ownership: { kind: 'ownerless' }, agent }, context);
    const settled = await (await conversation.submit({ type: 'input', content }, context)).wait(context);
    if (settled.status !== 'done' || settled.type !== 'input') return JSON.stringify(settled);
    const answer = await conversation.commit((tx) => tx.entry(pi.AssistantEntry, settled.answer), context);
    const parts = answer?.model?.flatMap((message) => (message.role === 'assistant' ? message.content : [])) ?? [];
    return parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
  };
}

export const piDurable: Contender = {
  async createWorker(setup) {
    const answer = await openHarness(setup.baseURL);
    const server = createServer(async (prompt, response) => response.end(await answer(await text(prompt))));
    await once(server.listen(socketOf(setup)), 'listening');
    return { run: async () => void (await once(process, 'SIGTERM')) };
  },

  async connect(target) {
    const socketPath = join((await import('../rig/program.js')).SCRATCH, socketOf(target));
    return {
      close: async () => {},
      async start({ prompt }) {
        const answered = once(request({ socketPath, method: 'POST' }).end(prompt), 'response');
        return {
          answer: async () => text((await answered)[0] as IncomingMessage),
          text() {
            throw new Error('Tokens are not read from pi-durable.');
          },
        };
      },
    };
  },
};
