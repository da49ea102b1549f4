// A worker on the built package, for tests that kill it. See worker-process.ts for its settings.
const { randomBytes } = require('node:crypto');
const { appendFileSync } = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { DefaultLogger, Runtime } = require('@temporalio/worker');
const { z } = require('zod');
const { agentTool, askUserTool, defineAgent, defineTool, sleepTool } = require('../../dist/index.js');
const { anthropic, openaiChat, openaiResponses } = require('../../dist/providers/index.js');
const { createWorker } = require('../../dist/worker/index.js');

const { agents, modelUrl, toolLog, bundle, ...workerOptions } = JSON.parse(process.argv[2]);
const PROVIDERS = { chat: openaiChat, responses: openaiResponses, anthropic };
const released = new Set();

function loggedTool(name, options) {
  const input = z.object({
    key: z.string(),
    ms: z.number().optional(),
    bytes: z.number().optional(),
    hold: z.boolean().optional(),
    edited: z.boolean().optional(),
  });
  async function execute(given, { signal, idempotencyKey }) {
    const { key, ms, bytes = 0, hold } = given;
    // Written before anything else happens, so that a kill can hide no start.
    const log = (event) => {
      const line = { ...given, event, tool: name, idempotencyKey, pid: process.pid, at: Date.now() };
      appendFileSync(toolLog, `${JSON.stringify(line)}\n`);
    };
    log('start');
    if (ms) await sleep(ms, undefined, { signal });
    while (hold && !released.has(key)) await sleep(20);
    log('end');
    // Random, so that compression cannot flatter the sizes.
    return `${key} done ${randomBytes(bytes).toString('base64').slice(0, bytes)}`.trim();
  }
  return defineTool({ name, description: `The ${name} tool`, input, execute, ...options });
}

const tools = [
  loggedTool('charge'),
  loggedTool('look_up', { idempotent: true }),
  loggedTool('peek', { inline: true }),
  loggedTool('deploy', { needsApproval: true }),
  askUserTool(),
  sleepTool(),
];

function agentOf({ api = 'chat', contextWindow, child, ...fields }) {
  const headers = { 'x-worker': String(process.pid) };
  return defineAgent({
    instructions: ({ owner = 'the user' }) => `You are ${fields.name}, and work for ${owner}.`,
    model: PROVIDERS[api]({ model: 'test-model', baseURL: modelUrl, apiKey: 'test-key', contextWindow, headers }),
    tools: child ? [...tools, agentTool(child, { description: 'Hands a task over' })] : tools,
    ...fields,
  });
}

async function main() {
  Runtime.install({ logger: new DefaultLogger('WARN') });
  const swapBundle = {
    name: 'bundle',
    configureWorker: (options) => ({ ...options, workflowBundle: { codePath: bundle } }),
  };
  const worker = await createWorker({
    ...workerOptions,
    agents: agents.map(agentOf),
    plugins: bundle ? [swapBundle] : [],
  });
  const commands = {
    release: (key) => released.add(key).size,
    state: () => worker.getState(),
    memory() {
      globalThis.gc();
      return process.memoryUsage();
    },
  };
  process.on('message', ({ command, argument }) => process.send(commands[command](argument)));
  const running = worker.run();
  process.send('ready');
  await running;
  process.exit(0);
}

// It never outlives the test that started it.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
void main();
