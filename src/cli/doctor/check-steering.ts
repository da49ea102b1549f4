import { randomInt } from 'node:crypto';
import { z } from 'zod';
import { type Agent, defineAgent, deliveryOf, type ResolvedAgent } from '../../agents/define-agent.js';
import { defineTool } from '../../agents/define-tool.js';
import type { Agents } from '../../client/index.js';
import { newThreadId, type Thread } from '../../client/thread.js';
import { messageOf } from '../../protocol/errors.js';
import type { Delivery } from '../../protocol/model.js';
import { type Project, withClient } from '../project/project.js';
import { startWorker } from '../runs/worker.js';
import { safeLine } from '../terminal/text.js';
import type { Finding } from './finding.js';

const TASK = 'Look up the stock of item A-17 with your tool, and tell me in one sentence.';
const LIMITS = { maxSteps: 4, retryForMs: 30_000, maxDurationMs: 300_000 };

/** One real turn on the agent's model and delivery, but with none of its instructions or tools. */
export async function checkSteering(project: Project, agent: ResolvedAgent): Promise<Finding> {
  const id = newThreadId('doctor');
  // The probe is no thread of the user's, so their `onEvent` must not hear of it.
  const own = { ...project, config: project.config && { ...project.config, onEvent: undefined }, taskQueue: id };
  // The model can only know this from the steer.
  const reference = String(randomInt(100_000, 1_000_000));
  try {
    return await withClient(own, async (client) => {
      const worker = await startWorker(own, [probeAgent(agent, client, reference)]);
      try {
        return await judge(agent, await client.start('doctor', TASK, { id }), reference);
      } finally {
        await worker.stop();
      }
    });
  } catch (error) {
    return { check: 'steering', status: 'fail', detail: `${agent.model.id}: ${messageOf(error)}` };
  }
}

function probeAgent({ model, steering }: Agent, client: Agents, reference: string): Agent {
  const lookUp = defineTool({
    name: 'look_up_stock',
    description: 'Tell how many of an item are in stock.',
    input: z.object({ item: z.string() }),
    idempotent: true,
    async execute(_input, { threadId }) {
      // From inside the call, so that it surely arrives mid-batch.
      await client
        .thread(threadId)
        .steer(`Please also quote our reference, R${reference}, in your answer.`, { id: 'probe' });
      return '42 in stock';
    },
  });
  return defineAgent({
    name: 'doctor',
    model,
    tools: [lookUp],
    steering: { delivery: steering?.delivery },
    limits: LIMITS,
  });
}

async function judge(agent: ResolvedAgent, thread: Thread, reference: string): Promise<Finding> {
  const { model } = agent;
  const { status, text, reason } = await thread.result();
  const { url } = await thread.describe();
  const finding = (result: Finding['status'], verdict: string, fix?: string): Finding => {
    const detail = `${model.id} ${verdict}. It said: "${safeLine(text, 200)}" (${url ?? `thread ${thread.id}`})`;
    return { check: 'steering', status: result, detail, fix };
  };
  if (status !== 'completed') return finding('fail', `did not finish the turn (${reason ?? status})`);
  let isDelivered = false;
  let delivery: Delivery | undefined;
  for await (const event of thread.events({ follow: false })) {
    isDelivered ||= event.type === 'steer.delivered';
    if (event.type === 'model.finished') delivery = event.route.delivery;
  }
  if (!isDelivered) {
    return finding(
      'fail',
      'called no tool, so no steer could reach it',
      'Use a model and a server that support tool calls.',
    );
  }
  const setting = (value: Delivery | undefined): string => `steering: { delivery: '${value}' }`;
  if (!text.includes(reference)) {
    const other = setting(delivery === 'user-turn' ? 'tool-marker' : 'user-turn');
    return finding(
      'fail',
      `was given the steer by ${delivery}, and did not follow it`,
      `Try ${other} on the agent, or a stronger model.`,
    );
  }
  const mayAdapt = !agent.steering?.delivery && model.rewritesAtUserMessage;
  if (delivery === deliveryOf(agent) || (mayAdapt && (await mayAdapt.call(model)) !== false))
    return finding('ok', `followed the steer, given by ${delivery}`);
  return finding(
    'warn',
    'followed the steer, but only after its server had refused a request',
    `Set ${setting(delivery)} on the agent.`,
  );
}
