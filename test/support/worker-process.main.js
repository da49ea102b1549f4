// A worker on a build of the package, for tests that kill it. See worker-process.ts for its settings.
const { randomBytes } = require('node:crypto');
const { appendFileSync, existsSync } = require('node:fs');
const { dirname, join } = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { CURRENT, requireIn } = require('./builds.js');
const { photosOf, textOf } = require('./worker-process.content.js');

const { build = CURRENT, agents, modelUrl, toolLog, ...workerOptions } = JSON.parse(process.argv[2]);
const load = requireIn(build);
const { DefaultLogger, Runtime } = load('@temporalio/worker');
const { activityInfo } = load('@temporalio/activity');
const { z } = load('zod');
const { agentTool, askUserTool, backgroundTools, defineAgent, defineTool, sleepTool, withImages, workflowTool } =
  load('midcourse');
const { anthropic, openaiChat, openaiResponses } = load('midcourse/providers');
const { createWorker } = load('midcourse/worker');

const PROVIDERS = { chat: openaiChat, responses: openaiResponses, anthropic };
const released = new Set();
let freezesUntil = 0;

const random = (length) => randomBytes(length).toString('base64').slice(0, length);
// Longer than deflate's window.
const block = random(66_000);
const FILLERS = {
  random,
  plain: (length) => ''.padEnd(length, 'text '),
  looped: (length) => ''.padEnd(length, block),
  keyed: (length, key) => textOf(key, length),
};

function freezeIfDue({ key }) {
  if (Date.now() > freezesUntil || activityInfo().activityType !== 'charge') return true;
  freezesUntil = 0;
  appendFileSync(toolLog, `${JSON.stringify({ key, event: 'freeze', pid: process.pid, at: Date.now() })}\n`);
  return process.kill(process.pid, 'SIGSTOP');
}

function loggedTool(name, options) {
  const input = z.object({
    key: z.string(),
    ms: z.number().optional(),
    bytes: z.number().optional(),
    filler: z.enum(Object.keys(FILLERS)).optional(),
    image: z.string().optional(),
    photos: z.array(z.number()).optional(),
    hold: z.boolean().optional(),
    die: z.boolean().optional(),
    edited: z.boolean().optional(),
    gate: z.string().optional(),
    background: z.boolean().optional(),
    defer: z.boolean().optional(),
  });
  async function execute(given, { signal, idempotencyKey, defer }) {
    const { key, ms, bytes = 0, filler = 'random', image, photos, hold, gate } = given;
    // Written before anything else happens, so that a kill can hide no start.
    const log = (event) => {
      const line = { ...given, event, tool: name, idempotencyKey, pid: process.pid, at: Date.now() };
      appendFileSync(toolLog, `${JSON.stringify(line)}\n`);
    };
    log('start');
    if (given.die) process.kill(process.pid, 'SIGKILL');
    if (ms) await sleep(ms, undefined, { signal });
    while (hold && !released.has(key)) await sleep(20);
    while (gate && !existsSync(join(dirname(toolLog), gate))) await sleep(50, undefined, { signal });
    if (given.defer) return defer();
    log('end');
    const text = `${key} done ${FILLERS[filler](bytes, key)}`.trim();
    const images = image ? [{ mediaType: 'image/png', data: image }] : photosOf(key, photos);
    return images.length > 0 ? withImages(text, images) : text;
  }
  return defineTool({ name, description: `The ${name} tool`, input: input.refine(freezeIfDue), execute, ...options });
}

const shipTool = () =>
  workflowTool({
    name: 'ship',
    description: 'The ship tool',
    input: z.object({ key: z.string(), ms: z.number(), background: z.boolean() }),
    background: ({ background }) => background,
    workflowType: 'shipLogged',
    taskQueue: 'orders',
  });

function agentOf(settings) {
  const {
    api = 'chat',
    contextWindow,
    operatorRole,
    child,
    approvalTimeoutMs,
    without,
    chargeQueue,
    hasBackground,
    ...fields
  } = settings;
  const inBackground = (isAsked) => hasBackground && { background: isAsked };
  const tools = [
    loggedTool('charge', { taskQueue: chargeQueue, ...inBackground(({ background }) => background === true) }),
    loggedTool('look_up', { idempotent: true }),
    loggedTool('peek', { inline: true }),
    loggedTool('deploy', { needsApproval: true, approvalTimeoutMs }),
    askUserTool(),
    sleepTool(),
    ...(hasBackground ? [...backgroundTools(), shipTool()] : []),
  ].filter(({ name }) => name !== without);
  const headers = { 'x-worker': String(process.pid) };
  return defineAgent({
    instructions: ({ owner = 'the user' }) => `You are ${fields.name}, and work for ${owner}.`,
    model: PROVIDERS[api]({
      model: 'test-model',
      baseURL: modelUrl,
      apiKey: 'test-key',
      contextWindow,
      ...(operatorRole && { operatorRole }),
      headers,
    }),
    tools: child
      ? [
          ...tools,
          agentTool(child, {
            description: 'Hands a task over',
            ...inBackground(({ task }) => task.endsWith('in the background')),
          }),
        ]
      : tools,
    ...fields,
  });
}

async function main() {
  Runtime.install({ logger: new DefaultLogger('WARN') });
  const worker = await createWorker({ ...workerOptions, agents: agents.map(agentOf) });
  const commands = {
    release: (key) => released.add(key).size,
    freezeBeforeCall: (until) => (freezesUntil = Number(until)),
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
