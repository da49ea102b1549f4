import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { simulateReadableStream, wrapLanguageModel } from 'ai';
import { fromAiSdkModel } from '../../src/ai-sdk/index.js';
import {
  ask,
  CALL,
  converse,
  failureOf,
  IMAGE,
  NEVER,
  PDF,
  serve,
  step,
  user,
  withoutNative,
} from '../providers/harness.js';
import { APIS, type Api, assertExtends } from '../support/model-server/index.js';

const KEY = 'plain-secret';

/** Adds the fields of the Responses API that the AI SDK insists on, and our server leaves out. */
async function fetchInFull(url, init) {
  // The AI SDK sends a reasoning item's id without that of the next item. Our server wants both or neither.
  const response = await fetch(url, { ...init, body: init.body.replace(/"id":"rs_\w+",/g, '') });
  let unsent = '';
  const filler = new TransformStream({
    transform(bytes, next) {
      const lines = (unsent + Buffer.from(bytes)).split('\n');
      unsent = lines.pop() as string;
      for (const line of lines) {
        const filled = line
          .replace('"response":{', '$&"id":"resp_1","created_at":1,"model":"gpt-5",')
          .replace('"item_id":', '"summary_index":0,$&')
          .replace('"item":{', '$&"status":"completed",');
        next.enqueue(Buffer.from(`${filled}\n`));
      }
    },
  });
  return response.ok ? new Response(response.body?.pipeThrough(filler), response) : response;
}

function sdkModel(api: Api, baseURL: string, apiKey = KEY) {
  if (api === 'anthropic') return createAnthropic({ baseURL, apiKey })('claude-sonnet-4-5');
  if (api === 'chat') return createOpenAI({ baseURL, apiKey }).chat('test-model');
  return createOpenAI({ baseURL, apiKey, fetch: fetchInFull }).responses('gpt-5');
}

async function setUp(api: Api, replies, options = {}) {
  const server = await serve(replies);
  const providerOptions = { openai: api === 'responses' ? { store: false } : {} };
  return { ...server, model: fromAiSdkModel(sdkModel(api, server.url), { providerOptions, ...options }) };
}

describe.each(APIS)('on the %s API', (api) => {
  test('a conversation with reasoning and calls streams, and each request extends the one before', async () => {
    const usage = { input: 100, output: 20, cached: 60 };
    const { model, requests } = await setUp(api, [
      { reasoning: 'Two orders.', text: 'Looking.', calls: [CALL, CALL], usage },
      { reasoning: 'One more.', calls: [CALL] },
      { text: 'Found.' },
    ]);
    const { replies } = await converse(model, 4);
    expect(replies[0]).toMatchObject({
      text: 'Looking.',
      calls: [1, 2].map(() => ({ name: 'look_up', arguments: '{"order":7}' })),
      stop: 'end',
      usage: { inputTokens: 100, outputTokens: 20, cachedTokens: 60 },
    });
    for (const index of [1, 2, 3]) assertExtends(requests[index - 1], requests[index]);
    // The server has checked each signature.
    const signed = { anthropic: /"signature":"/g, responses: /"encrypted_content":"/g, chat: /^/g }[api];
    expect(JSON.stringify(requests[3].body).match(signed)).toHaveLength(api === 'chat' ? 1 : 2);

    const deltas: string[] = [];
    await ask(model, undefined, { onDelta: ({ text }) => deltas.push(text) });
    expect(deltas).toEqual(['Don', 'e.']);
  });

  test("another model's replies, files, and an operator's words are accepted", async () => {
    const { model, requests } = await setUp(api, [{ reasoning: 'Hm.', calls: [CALL] }]);
    // There our server demands an image's `detail`, which the AI SDK leaves out.
    const image = api === 'responses' ? PDF : IMAGE;
    const first = { ...user('Hello'), images: [image, PDF] };
    const rest = withoutNative(step(await ask(model, [first]), { images: [image] }));
    await ask(model, [first, ...rest, { role: 'user', text: 'Be quick', operator: true }]);
    const { messages } = requests[1];
    expect(messages.reduce((sum, { images = 0 }) => sum + images, 0)).toBe(3);
    expect(messages.at(-1)).toMatchObject({ role: 'user', text: expect.stringContaining('Be quick') });
  });

  const error = (message: string, type = 'invalid_request_error') => ({ type: 'error', error: { type, message } });
  test.each([
    [
      { status: 429, body: error('Slow down'), headers: { 'retry-after': '7' } },
      { kind: 'transient', retryAfterMs: 7000 },
    ],
    [{ status: 429, body: error('You have no credit', 'insufficient_quota') }, { kind: 'quota' }],
    [
      { status: 502, body: '<html>Bad gateway</html>' },
      { kind: 'transient', status: 502 },
    ],
    [{ status: 401, body: error('Who are you?') }, { kind: 'auth' }],
    [{ status: 404, body: error('model: not found') }, { kind: 'not-found' }],
    [
      { status: 400, body: error('prompt is too long: 9 tokens > 8000 maximum') },
      { kind: 'overflow', contextWindow: 8000 },
    ],
    [{ status: 400, body: error('Bad temperature') }, { kind: 'invalid-request' }],
    [{ text: 'Half', cut: true }, { kind: 'transient' }],
    [{ events: [error('Overloaded', 'overloaded_error')] }, { kind: 'transient' }],
  ])('%j is %j, after one request', async (reply, expected) => {
    const { model, requests } = await setUp(api, [reply]);
    expect(await failureOf(ask(model))).toMatchObject({ name: 'ModelError', ...expected });
    expect(requests).toHaveLength(1);
  });

  test('a failure holds no credential that the server has echoed', async () => {
    const long = 'AIzaSyA1b2C3d4E5f6G7h8I9j0KlMnOp';
    const server = await serve(({ headers }) => ({
      status: 401,
      body: error(`Bad key ${headers['x-api-key'] ?? headers.authorization?.slice(7)} for ${headers['x-tenant']}`),
    }));
    const headers = { 'x-tenant': 'tenant-password' };
    const wrapped = wrapLanguageModel({ model: sdkModel(api, server.url, long), middleware: [] });
    for (const model of [sdkModel(api, server.url), wrapped]) {
      const failure = await failureOf(ask(fromAiSdkModel(model, { headers })));
      expect(failure.message).toContain('Bad key [redacted] for [redacted]');
      expect(failure.cause).toBeUndefined();
    }
  });

  test('a stop or a stall closes the connection, and a cut reply says so', async () => {
    const held = { text: 'Half', hold: NEVER };
    const { model, requests, url } = await setUp(api, [held, { text: 'Long', stop: 'length' }, held]);
    const stop = new AbortController();
    const reason = new Error('stopped');
    expect(await failureOf(ask(model, undefined, { signal: stop.signal, onDelta: () => stop.abort(reason) }))).toBe(
      reason,
    );
    await requests[0].closed;
    expect((await ask(model)).stop).toBe('length');
    const stalled = await failureOf(ask(fromAiSdkModel(sdkModel(api, url), { stallTimeoutMs: 200 })));
    expect(stalled).toMatchObject({ kind: 'transient', message: expect.stringMatching(/^\S+ sent nothing for 0.2 s/) });
  });
});

test('a signature that the server refuses is stale reasoning', async () => {
  const { model, violations } = await setUp('anthropic', [{ reasoning: 'Hm.', calls: [CALL] }]);
  const failure = await failureOf(ask(model, [user('Another prefix'), ...step(await ask(model))]));
  expect(failure.kind).toBe('stale-reasoning');
  expect(violations.splice(0)).toHaveLength(1);
});

test('a missing key and a server that is gone are named', async () => {
  const { model, url, close } = await setUp('chat', []);
  const keyless = fromAiSdkModel(createOpenAI({ baseURL: url }).chat('test-model'));
  expect(await failureOf(ask(keyless))).toMatchObject({
    kind: 'auth',
    message: expect.stringContaining('OPENAI_API_KEY'),
  });
  await close();
  expect(await failureOf(ask(model))).toMatchObject({ kind: 'unreachable' });
});

test('a model of an earlier version of the interface works, with its settings', async () => {
  const doStream = jest.fn(async (_options) => ({
    stream: simulateReadableStream({
      chunks: [
        { type: 'text-delta', id: '0', delta: 'Hi' },
        { type: 'finish', finishReason: 'stop', usage: { inputTokens: 3, outputTokens: 1 } },
      ],
    }),
  }));
  globalThis.AI_SDK_LOG_WARNINGS = false;
  const model = fromAiSdkModel({ specificationVersion: 'v2', provider: 'old', modelId: 'one', doStream } as any, {
    temperature: 0,
  });
  expect(model.id).toBe('old/one');
  expect(await ask(model)).toMatchObject({ text: 'Hi', stop: 'end', usage: { inputTokens: 3, outputTokens: 1 } });
  expect(doStream.mock.calls[0][0].temperature).toBe(0);
});

test("a rerun's request names no MCP server for the provider to call", async () => {
  const anthropic = { mcpServers: [{ type: 'url', name: 'shop', url: 'https://shop.example' }] };
  const { model, requests } = await setUp('anthropic', [{ text: 'A' }, { text: 'B' }], {
    providerOptions: { anthropic },
  });
  await ask(model);
  await ask(model, undefined, { isRerun: true });
  expect(requests.map(({ body }) => body.mcp_servers?.length)).toEqual([1, undefined]);
});

test('what is no model, and an unknown option, are refused', () => {
  expect(() => fromAiSdkModel('openai/gpt-5' as any)).toThrow(/language model/);
  expect(() => fromAiSdkModel(sdkModel('chat', 'http://127.0.0.1'), { maxTokens: 5 } as any)).toThrow(/maxTokens/);
});
