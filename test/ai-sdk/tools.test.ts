import { createAnthropic } from '@ai-sdk/anthropic';
import { jsonSchema, tool } from 'ai';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { fromAiSdkTools } from '../../src/ai-sdk/index.js';
import { eventOf, outline, setUp } from '../support/harness.js';

const order = z.object({ order: z.number() });
const IMAGE = 'iVBORw0KGgo=';

test('tools of every kind of schema and output run unchanged', async () => {
  const tools = fromAiSdkTools({
    find: tool({
      description: 'Find an order',
      inputSchema: order,
      contextSchema: z.object({ tenant: z.string() }),
      execute: ({ order }, { context, toolCallId, abortSignal }) => [
        order,
        context,
        toolCallId.length,
        abortSignal?.aborted,
      ],
    }),
    old: tool({ inputSchema: z3.object({ count: z3.number().default(3) }), execute: ({ count }) => count }),
    plain: tool({
      inputSchema: jsonSchema<{ word: string }>({ type: 'object', properties: { word: { type: 'string' } } }),
      async *execute({ word }) {
        yield 'working';
        yield word;
      },
    }),
    draw: tool({
      inputSchema: z.object({}),
      execute: () => IMAGE,
      toModelOutput: ({ output: data }) => ({
        type: 'content',
        value: [
          { type: 'text', text: 'A dot' },
          { type: 'file', mediaType: 'image/png', data: { type: 'data', data } },
        ],
      }),
    }),
    fail: tool({
      inputSchema: z.object({}),
      execute: () => 1,
      toModelOutput: () => ({ type: 'error-text', value: 'No' }),
    }),
  });
  const inputs = [
    ['find', { order: 7 }],
    ['find', { order: 'x' }],
    ['old', {}],
    ['plain', { word: 'done' }],
    ['plain', { word: true }],
    ['draw', {}],
    ['fail', {}],
  ];
  const calls = inputs.map(([name, input]) => ({ name, input })) as any;
  const { startJob, requests } = await setUp([{ calls }, 'Done'], { tools, api: 'anthropic' });
  await (await startJob('Go', { context: { tenant: 'acme', plan: 'free' } })).result();
  expect(outline(requests[1]).slice(2)).toEqual([
    'result: [7,{"tenant":"acme"},9,false]',
    expect.stringMatching(/invalid arguments\. order: .*number/),
    'result: 3',
    'result: done',
    expect.stringMatching(/invalid arguments\. word: must be string/),
    'result: A dot',
    expect.stringMatching(/No$/),
  ]);
  expect(requests[1].messages.at(-2)?.images).toBe(1);
  expect(requests[0].body.tools[0]).toMatchObject({
    description: 'Find an order',
    input_schema: { required: ['order'] },
  });
});

test('needsApproval holds a call, and a tool that is safe to replay is idempotent', async () => {
  const tools = fromAiSdkTools({
    refund: tool({ inputSchema: order, needsApproval: async ({ order }) => order > 1, execute: () => 'Paid' }),
    read: tool({ inputSchema: order, replay: 'safe', execute: () => 'Read' }),
  });
  expect(tools.map(({ idempotent }) => idempotent)).toEqual([false, true]);
  const calls = [1, 2].map((order) => ({ name: 'refund', input: { order } }));
  const { startJob, requests } = await setUp([{ calls }, 'Done'], { tools });
  const job = await startJob();
  const { call, input } = await eventOf(job, 'approval.requested');
  expect(input).toEqual({ order: 2 });
  await job.deny(call, { reason: 'Too much' });
  await job.result();
  expect(outline(requests[1]).slice(2)).toEqual(['result: Paid', expect.stringContaining('Too much')]);
});

test.each([
  [tool({ inputSchema: order }), /no "execute"/],
  [createAnthropic().tools.webSearch_20250305(), /provider's own tool/],
  [tool({ inputSchema: order, description: () => 'Now', execute: () => 1 }), /"description" must be a string/],
  [tool({ inputSchema: jsonSchema(Promise.resolve({})), execute: () => 1 }), /is a promise/],
])('a tool that cannot work is refused by name: %#', (odd, cause) => {
  expect(() => fromAiSdkTools({ odd })).toThrow(/"odd"/);
  expect(() => fromAiSdkTools({ odd })).toThrow(cause);
});
