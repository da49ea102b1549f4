import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { defineAgent } from '../../src/agents/define-agent.js';
import { fromAiSdkModel } from '../../src/ai-sdk/index.js';
import { priced } from '../../src/core/usage.js';
import { PRICE } from '../../src/protocol/options.js';
import {
  anthropic,
  modelFromEnvironment,
  modelFromName,
  openaiChat,
  openaiResponses,
} from '../../src/providers/index.js';
import { ask, serve } from './harness.js';

beforeEach(() => jest.replaceProperty(process, 'env', {}));
afterEach(() => jest.restoreAllMocks());

describe('the catalogue', () => {
  test.each([
    ['anthropic/claude-sonnet-5-6', 1_000_000, 2],
    ['anthropic/claude-sonnet-4-5-20250929', 200_000, 3],
    ['openai/gpt-5.4', 1_050_000, 2.5],
    ['openai/gpt-6.2-sol', 1_050_000, 2],
    ['openai/gpt-5-2025-08-07', 272_000, 1.25],
    ['openai-chat/gpt-4o-mini', 128_000, 0.15],
    ['openai-chat/claude-sonnet-5-6', 1_000_000, 2],
    ['azure/o3', 200_000, 2],
    ['gemini/gemini-2.5-flash', 1_048_576, 0.3],
    ['openrouter/anthropic/claude-sonnet-5.6:nitro', 1_000_000, 2],
    ['anthropic/claude-unheard-of', 200_000, undefined],
    ['openai/gpt-5.4-unheard-of', 128_000, undefined],
    ['openrouter/constructor', 128_000, undefined],
    ['openai-chat/kimi-k3', 128_000, undefined],
    ['vllm/gpt-5.4', 128_000, undefined],
    ['ollama/gpt-5.4', 4096, undefined],
    ['ollama/gpt-oss:120b-cloud', 128_000, undefined],
  ])('%s has a window of %d and costs %s', (name, window, input) => {
    const { contextWindow, price } = modelFromName(name);
    expect([contextWindow, price?.input]).toEqual([window, input]);
  });

  test("Ollama's window is the least that it may serve, unless something says more", () => {
    const windowOf = (options = {}) => modelFromName('ollama/qwen3', options).contextWindow;
    expect(modelFromName('ollama/qwen3').assumptions?.join()).toMatch(/4,096 tokens .*OLLAMA_CONTEXT_LENGTH/);
    expect(windowOf({ baseURL: 'https://ollama.com/v1' })).toBe(128_000);
    process.env.OLLAMA_CONTEXT_LENGTH = '64000';
    expect([windowOf(), windowOf({ contextWindow: 8000 })]).toEqual([64_000, 8000]);
    process.env.OLLAMA_CONTEXT_LENGTH = '64k';
    expect(windowOf).toThrow('OLLAMA_CONTEXT_LENGTH');
  });

  test("an open model is known at its vendor's address", () => {
    expect(openaiChat({ model: 'kimi-k3', baseURL: 'https://api.moonshot.ai/v1' }).contextWindow).toBe(1_048_576);
    expect(openaiChat({ model: 'gpt-oss-120b', baseURL: 'http://127.0.0.1:8000/v1' }).price).toBeUndefined();
  });

  test('every entry is one that a user could have set', () => {
    const lists = Object.values<any>(require('../../dist/vendor/models.json').vendors);
    for (const list of lists) expect(Object.keys(list).length).toBeGreaterThan(0);
    for (const [name, { window, price }] of lists.flatMap((list) => Object.entries<any>(list))) {
      expect([name, Number.isSafeInteger(window) && window > 0]).toEqual([name, true]);
      if (price) PRICE.parse(price, name);
    }
  });

  test.each([{ ANTHROPIC_API_KEY: 'k' }, { OPENAI_API_KEY: 'k' }, { OPENAI_BASE_URL: 'set' }])(
    'with %j, maxCostUsd needs no price',
    (variables) => {
      Object.assign(process.env, variables);
      const model = modelFromEnvironment() as any;
      expect(defineAgent({ name: 'a', model, limits: { maxCostUsd: 1 } }).name).toBe('a');
    },
  );

  test('what the user sets wins, and each assumption names its origin', () => {
    const price = { input: 7, output: 9 };
    const model = anthropic({ model: 'claude-sonnet-5-6', contextWindow: 50_000, price });
    expect(model).toMatchObject({ contextWindow: 50_000, price });
    expect(model.assumptions).toEqual([
      'the Messages API',
      'a window of 50,000 tokens (your setting)',
      '$7 in and $9 out a million tokens (your setting)',
      expect.stringMatching(/^replies of up to 128,000 tokens \(@earendil-works\/pi-ai \d/),
    ]);
  });

  test.each([
    ['claude-sonnet-5-6', undefined, 128_000],
    ['claude-sonnet-5-6', { max_tokens: 500 }, 500],
    ['claude-haiku-4-5', undefined, 40_000],
    ['unheard-of', undefined, 32_000],
  ])('%s with %j may write %d tokens', async (model, body, limit) => {
    const server = await serve();
    await ask(server.model('anthropic', { model, body }));
    expect(server.requests[0].body.max_tokens).toBe(limit);
  });

  test("the AI SDK's models are known too", () => {
    expect(fromAiSdkModel(createAnthropic({})('claude-sonnet-5-6'))).toMatchObject({
      contextWindow: 1_000_000,
      price: { input: 2 },
    });
    expect(fromAiSdkModel(createOpenAI({}).responses('gpt-5.4')).delivery).toBe('tool-marker');
  });
});

test.each([
  ['gpt-5.4', undefined, 'tool-marker'],
  ['gpt-5-mini', undefined, 'tool-marker'],
  ['o3', undefined, 'tool-marker'],
  ['gpt-5.4', { effort: 'none' }, undefined],
  ['gpt-5.4', { context: 'all_turns' }, undefined],
  ['gpt-5.6-sol', undefined, undefined],
  ['gpt-6-sol', undefined, undefined],
  ['gpt-6-sol', { context: 'current_turn' }, 'tool-marker'],
  ['gpt-4.1', undefined, undefined],
  ['unheard-of', undefined, undefined],
])('%s with the reasoning %j asks for the delivery %s', (model, reasoning, delivery) => {
  expect(openaiResponses({ model, body: { reasoning } }).delivery).toBe(delivery);
  // No reasoning goes back on this API in any case.
  expect(openaiChat({ model }).delivery).toBeUndefined();
});

describe('azure', () => {
  test.each([
    ['gpt-5.6-sol', undefined, 'responses'],
    ['gpt-6.2-sol-eu', undefined, 'responses'],
    ['gpt-5.3-codex', undefined, 'responses'],
    ['gpt-5.6-sol', { reasoning_effort: 'none' }, 'chat'],
    ['gpt-35-turbo', undefined, 'chat'],
    ['gpt-5.4', undefined, 'chat'],
  ])('%s with %j uses %s', async (name, body, api) => {
    const server = await serve();
    process.env.AZURE_OPENAI_ENDPOINT = server.origin;
    await ask(modelFromName(`azure/${name}`, { body }));
    expect(server.requests[0].api).toBe(api);
  });

  test('a deployment of any name moves to Responses when the chat API sends it there', async () => {
    const message =
      'Function tools with reasoning_effort are not supported for gpt-5.6-sol in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to none.';
    const server = await serve([{ status: 400, body: { error: { message } } }]);
    const model = modelFromName('azure/production', { baseURL: server.url });
    expect([(await ask(model)).text, (await ask(model)).text]).toEqual(['Done.', 'Done.']);
    expect(server.requests.map(({ api }) => api)).toEqual(['chat', 'responses', 'responses']);
  });
});

describe('cost', () => {
  const chat = (usage: object) => [
    { choices: [{ delta: { content: 'Hi' }, finish_reason: 'stop' }], usage: { prompt_tokens: 100_000, ...usage } },
  ];
  const responses = (usage: object) => [
    { type: 'response.completed', response: { usage: { input_tokens: 100_000, ...usage } } },
  ];
  const messages = (usage: object) => [
    { type: 'message_start', message: { usage } },
    { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 0 } },
    { type: 'message_stop' },
  ];
  const written = { cache_creation_input_tokens: 100_000 };

  test.each([
    ['anthropic', messages({ ...written, cache_creation: { ephemeral_1h_input_tokens: 100_000 } }), 0.6],
    ['anthropic', messages({ ...written, cache_creation: { ephemeral_1h_input_tokens: 20_000 } }), 0.42],
    ['anthropic', messages(written), 0.375],
    ['anthropic', messages({ ...written, cost: 0.01 }), 0.01],
    ['responses', responses({ input_tokens_details: { cache_write_tokens: 100_000 } }), 0.375],
    ['responses', responses({ cost_in_usd_ticks: 2e8 }), 0.02],
    ['chat', chat({ prompt_tokens_details: { cache_write_tokens: 100_000 } }), 0.375],
    ['chat', chat(written), 0.375],
    ['chat', chat({ cost: 0.07 }), 0.07],
    ['chat', chat({ cost: 0.01, is_byok: true, cost_details: { upstream_inference_cost: 0.2 } }), 0.21],
    ['chat', chat({ cost: 0.01, is_byok: true, cost_details: { upstream_inference_cost: null } }), 0.3],
    ['chat', chat({ cost: 0.07, is_byok: false, cost_details: { upstream_inference_cost: 0.07 } }), 0.07],
    ['chat', chat({ cost: { total_cost: 0.05 } }), 0.05],
    ['chat', chat({ cost: 0 }), 0.3],
    ['chat', chat({ cost: 'free' }), 0.3],
  ] as const)('%s, case %#, at $3 a million', async (api, events, cost) => {
    const server = await serve([{ events }]);
    const model = server.model(api, { price: { input: 3, output: 15 } });
    expect(priced((await ask(model)).usage, model.price).costUsd).toBeCloseTo(cost, 6);
  });

  test('a one-hour write is known from the request, where the server gives only the total', async () => {
    const server = await serve([{ events: messages(written) }]);
    const model = server.model('anthropic', { body: { cache_control: { type: 'ephemeral', ttl: '1h' } } });
    expect(priced((await ask(model)).usage, { input: 3, output: 15 }).costUsd).toBeCloseTo(0.6, 6);
  });

  test.each([
    [272_000, 0.68 + 0.015],
    [300_000, 1.5 + 0.0225],
  ])('a long request is charged at its tier: %d tokens', (inputTokens, cost) => {
    const { price } = modelFromName('openai/gpt-5.4');
    expect(priced({ inputTokens, outputTokens: 1000 }, price).costUsd).toBeCloseTo(cost, 6);
  });

  test('a tier without its bound is refused', () => {
    const price = { input: 1, output: 1, tiers: [{ input: 2, output: 2 }] } as any;
    expect(() => openaiChat({ model: 'm', price })).toThrow('price.tiers[0].above');
  });
});
