import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { z } from 'zod';
import { repairedRoute } from '../../src/activities/adapt-route.js';
import { jsonSchemaOf } from '../../src/agents/define-tool.js';
import { ModelError } from '../../src/index.js';
import { modelFromName } from '../../src/providers/index.js';
import { afterTest, calls, eventsOf, setUp, tool } from '../support/harness.js';
import { assertExtends } from '../support/model-server/index.js';

const order = tool('order', () => 'ordered', { input: z.object({ image: z.string(), count: z.number().positive() }) });
const ordering = (count: number) => ({ calls: [{ name: 'order', input: { image: 'a', count } }] });

test.each([
  [`Invalid JSON payload received. Unknown name "exclusiveMinimum" at 'tools[0].function_declarations[0].parameters'`],
  ['Invalid arguments passed to the model.'],
  ['tools.function.parameters is not a valid moonshot flavored json schema'],
  ["Invalid schema for function 'order': In context=('properties', 'image'), schema must have a 'type' key."],
  ['tools.0.custom.input_schema.properties: Property keys should match pattern'],
  ['json: cannot unmarshal array into Go struct field .tools.function.parameters.properties.type of type string'],
  ['The provided JSON schema contains features not supported by xgrammar.'],
  ['Failed to initialize samplers: failed to parse grammar'],
])('these words blame a schema: %s', (message) => {
  const route = { model: 'm', delivery: 'user-turn' as const, generation: 0 };
  const definition: any = { tools: [{ inputSchema: jsonSchemaOf(order.input) }] };
  const error = new ModelError('invalid-request', message);
  expect(repairedRoute(route, route, error, { definition, entries: [], compactions: 0 })?.plainSchemas).toBe(true);
});

test('a thread changes to plain schemas once, and still checks the whole', async () => {
  const refusal = { status: 400, body: { error: { message: 'Invalid JSON schema' } } };
  const { startJob, requests } = await setUp([refusal, ordering(0), ordering(1), 'Done'], { tools: [order] });
  const job = await startJob();
  expect(await job.result()).toMatchObject({ status: 'completed' });
  expect(requests[1].body.tools[0].function.parameters.properties.count).toEqual({
    type: 'number',
    description: '(JSON Schema: exclusiveMinimum: 0)',
  });
  assertExtends(requests[1], requests[3]);
  expect((await eventsOf(job, 'tool.finished')).map(({ status }) => status)).toEqual(['error', 'ok']);
});

test.each([
  ['Unknown parameter: temperatur', 1],
  ['Invalid JSON schema', 2],
])('a refusal that plain schemas do not cure fails the job: %s', async (message, asked) => {
  const { startJob, requests } = await setUp(() => ({ status: 400, body: { error: { message } } }), { tools: [order] });
  await expect((await startJob()).result()).rejects.toThrow(message);
  expect(requests).toHaveLength(asked);
});

describe('on a server that tells nothing of its template', () => {
  async function deliveries({ reasoning = 'Let me see.', steered = true, ...options }: any) {
    const step = { ...calls('look'), reasoning };
    let looks = 0;
    const look = tool('look', async () => {
      if (steered && ++looks === 2) await thread.steer('Hurry');
      return 'seen';
    });
    const { startJob, thread, requests } = await setUp([step, step, step, 'Done'], {
      tools: [look],
      modelOptions: { model: 'Qwen3-8B' },
      ...options,
    });
    await (await startJob()).result();
    const routes = (await eventsOf(thread, 'model.finished')).map(({ route }) => route.delivery);
    return { routes, requests };
  }

  test('unsigned reasoning makes the first steer change the delivery, and none of it is lost', async () => {
    const { routes, requests } = await deliveries({});
    expect(routes).toEqual(['user-turn', 'user-turn', 'tool-marker', 'tool-marker']);
    expect(requests[2].body.messages.filter((message) => message.reasoning_content)).toHaveLength(2);
    expect(requests[2].messages.at(-1)).toMatchObject({ role: 'tool', text: expect.stringContaining('Hurry') });
    assertExtends(requests[2], requests[3]);
  });

  test.each([
    ['with no steer', { steered: false }],
    ['with no reasoning', { reasoning: '' }],
    ['against the setting', { steering: { delivery: 'user-turn' } }],
  ])('nothing changes %s', async (_, options) => {
    expect((await deliveries(options)).routes).toEqual(Array(4).fill('user-turn'));
  });
});

test.each([
  ['vllm/ours', undefined, true],
  ['ollama/ours', undefined, true],
  ['openai-chat/ours', 'uvicorn', true],
  ['openai-chat/GLM-4.7', 'nginx', true],
  ['openai-chat/ours', 'nginx', false],
  ['openai-chat/team-claude', 'uvicorn', false],
])(
  '%s behind %s is judged by its reasoning: %s, and its server is asked nothing more',
  async (name, software, isJudged) => {
    const paths: unknown[] = [];
    const server = createServer((request, response) => {
      paths.push(request.url);
      response.writeHead(200, { 'content-type': 'text/event-stream', ...(software && { server: software }) });
      response.end(`data: ${JSON.stringify({ choices: [{ delta: { content: 'Hi' }, finish_reason: 'stop' }] })}\n\n`);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    afterTest(() => server.close().closeAllConnections());
    const model = modelFromName(name, { baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1` });
    const request = { system: '', tools: [], messages: [], signal: new AbortController().signal, onDelta() {} };
    await model.generate({ ...request, delivery: 'user-turn' });
    expect(await model.rewritesAtUserMessage?.()).toBe(isJudged ? undefined : false);
    expect(paths).toEqual(['/v1/chat/completions']);
  },
);

test.each([
  ['openrouter/qwen/qwen3-32b', true],
  ['openrouter/anthropic/claude-sonnet-5.6', false],
  ['deepseek/deepseek-reasoner', false],
])('the hosted %s is judged by its reasoning: %s', async (name, isJudged) => {
  expect(await modelFromName(name, { apiKey: 'k' }).rewritesAtUserMessage?.()).toBe(isJudged ? undefined : false);
});
