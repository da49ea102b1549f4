import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../src/client/index.js';
import {
  agentTool,
  askUserTool,
  backgroundTools,
  defineAgent,
  type Model,
  type ModelReply,
  notesTool,
  sleepTool,
  workflowTool,
} from '../../src/index.js';
import { workspaceTools } from '../../src/tools/index.js';
import { createWorker } from '../../src/worker/index.js';
import { afterTest, folderStore, tool } from '../support/harness.js';
import { address } from '../support/temporal.js';
import { type LlamaServer, startLlama } from './llama-server.js';

export const HABITS = ['none', 'drops thinking', 'refuses users', 'skips users', 'moves tools', 'needs types'] as const;

export const templateWith = (habit: (typeof HABITS)[number]) =>
  `{%- set habit = '${habit}' -%}${readFileSync(join(__dirname, 'habits.jinja'), 'utf8')}`;

export const THOUGHT = 'I should look again.';

/** A reply in the format of our template. */
export const thinkingAndCalling = (calls: Record<string, object>) =>
  `<think>${THOUGHT}</think>${Object.entries(calls)
    .map(([name, input]) => `<tool_call>{"name": "${name}", "arguments": ${JSON.stringify(input)}}</tool_call>`)
    .join('')}`;

export const LOOKS = thinkingAndCalling({ look: {} });

export async function serve(template: string, reply?: string) {
  const server = await startLlama(template, reply);
  afterTest(server.stop);
  return server;
}

/** With a store, the worker adds `read_result`. */
export const builtInTools = (root: string) => [
  ...[askUserTool(), sleepTool(), notesTool(), ...backgroundTools()],
  agentTool('helper', { description: 'Hand over a task.' }),
  workflowTool({
    name: 'ship',
    description: 'Ship an order.',
    input: { type: 'object', properties: { agent: { type: 'string' }, prompt: { type: 'string' } } },
    workflowType: 'agentTurn',
  }),
  ...workspaceTools({ root, write: true, shell: true, unattended: true }),
];

export interface Step {
  /** As the server rendered it. */
  prompt: string;
  delivery: string;
  /** The share of the previous request's tokens that the server took from its cache. */
  reused: number;
  thoughts: number;
}

export const TASK = 'Look around.';
export const STEPS = 5;

/** By the step whose request is the first to hold each. */
export const STEERS = { 4: 'Mind the gap.', 5: 'Keep to the left.' };

/** A worker and a client. Its agent `test` has every built-in tool, and `look`, whose results fill half of a prompt. */
export async function startRig() {
  const taskQueue = `test-${randomUUID()}`;
  const store = folderStore();
  const agents = await connect({ address, taskQueue, store: store.url });
  const runs = new Map<unknown, { model: Model; tools: any[]; maxSteps: number }>();
  const answering: Model = {
    id: 'test/helper',
    contextWindow: 10_000,
    generate: async () => ({ text: 'Helped.', calls: [], stop: 'end', usage: NO_USAGE }),
  };
  const agentWith = (delivery?: 'user-turn') =>
    defineAgent({
      name: delivery ?? 'test',
      instructions: 'Do the task.',
      model: ({ run }) => runs.get(run)?.model as Model,
      tools: ({ run }) => [...builtInTools(store.folder), ...(runs.get(run)?.tools ?? [])],
      limits: ({ run }) => ({ maxSteps: runs.get(run)?.maxSteps, retryForMs: 1 }),
      toolExecution: 'sequential',
      steering: { delivery },
    });
  const worker = await createWorker({
    agents: [agentWith(), agentWith('user-turn'), defineAgent({ name: 'helper', model: answering })],
    address,
    taskQueue,
    store: store.url,
    shutdownGraceTime: 1,
  });
  const running = worker.run();
  afterTest(async () => {
    worker.shutdown();
    await running;
    await agents.close();
  });

  /** A job that ends at its limit of steps, since the model never changes its mind. */
  async function run(server: LlamaServer, model: Model, options: RunOptions = {}) {
    const { steered, delivery, reply, maxSteps = STEPS, output = (text: string) => text } = options;
    const id = `thread-${randomUUID()}`;
    const steps: Step[] = [];
    const refusals: string[] = [];
    let previousTokens = 0;
    const generate: Model['generate'] = async (request) => {
      const real = await model.generate(request).catch((error) => {
        refusals.push(error.message);
        throw error;
      });
      const prompt = await server.prompt();
      const reused = real.usage.cachedTokens / previousTokens;
      steps.push({ prompt, delivery: request.delivery, reused, thoughts: prompt.split(THOUGHT).length - 1 });
      previousTokens = real.usage.inputTokens;
      return reply ? { ...reply, usage: real.usage } : real;
    };
    const look = tool('look', async () => {
      const steer = steered && STEERS[steps.length + 1];
      if (steer) await agents.thread(id).steer(steer);
      return output(`Seen in step ${steps.length}: ${'7'.repeat(700)}`, steps.length);
    });
    runs.set(id, { model: { ...model, generate }, tools: [look, ...(options.tools ?? [])], maxSteps });
    const thread = await agents.start(delivery ?? 'test', TASK, { id, context: { run: id } });
    options.onStart?.(thread);
    const ending = await thread.result().then(
      ({ status }) => status as string,
      ({ message }) => message as string,
    );
    return { thread, ending, steps, refusals };
  }
  return { run };
}

const NO_USAGE = { inputTokens: 0, outputTokens: 0, cachedTokens: 0, reasoningTokens: 0 };

interface RunOptions {
  steered?: boolean;
  delivery?: 'user-turn';
  /** Stands in for the model's own, with a template whose format the model does not write. */
  reply?: ModelReply;
  maxSteps?: number;
  tools?: unknown[];
  output?(text: string, step: number): unknown;
  onStart?(thread): void;
}
