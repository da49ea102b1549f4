import Anthropic from '@anthropic-ai/sdk';
import OpenAI, { AzureOpenAI } from 'openai';
import {
  anthropic,
  modelFromEnvironment,
  modelFromName,
  openaiChat,
  openaiResponses,
} from '../../src/providers/index.js';
import { resolveEndpoint, VENDORS, type VendorName } from '../../src/providers/settings.js';
import { APIS } from '../support/model-server/index.js';
import { ask, failureOf, serve } from './harness.js';

const original = process.env;
beforeEach(() => {
  process.env = {};
});
afterEach(() => {
  process.env = original;
});

describe('names', () => {
  const OPENAI = {
    OPENAI_API_KEY: 'leak',
    OPENAI_ORG_ID: 'leak',
    OPENAI_CUSTOM_HEADERS: 'X-A: leak\nAuthorization: leak',
  };

  test.each(Object.entries(VENDORS))('%s uses its own variables only', async (name, { prefix }) => {
    const server = await serve();
    const model = modelFromName(`${name}/lab/some-model:7b`);
    Object.assign(process.env, prefix === 'OPENAI' ? {} : OPENAI);
    Object.assign(process.env, { [`${prefix}_BASE_URL`]: `${server.url}/`, [`${prefix}_API_KEY`]: ' own-key\r\n' });
    await ask(model);
    const [{ api, body, headers }] = server.requests;
    expect([model.id, body.model]).toEqual([`${name}/lab/some-model:7b`, 'lab/some-model:7b']);
    expect(api).toBe({ openai: 'responses', anthropic: 'anthropic' }[name] ?? 'chat');
    expect(headers['x-api-key'] ?? headers.authorization).toMatch(/^(Bearer )?own-key$/);
    expect(JSON.stringify(headers)).not.toContain('leak');
  });

  test('a local preset without a key sends none', async () => {
    const server = await serve();
    Object.assign(process.env, OPENAI, { OLLAMA_BASE_URL: server.url });
    await ask(modelFromName('ollama/m'));
    expect(server.requests[0].headers).not.toHaveProperty('authorization');
  });

  test('Ollama, which would cut it silently, is not sent an input that is too long', async () => {
    const server = await serve();
    const model = modelFromName('ollama/m', { baseURL: server.url });
    const messages = [{ role: 'user' as const, text: 'word '.repeat(5000) }];
    await expect(ask(model, messages)).rejects.toMatchObject({ kind: 'overflow', contextWindow: 4096 });
    expect(server.requests).toEqual([]);
    await ask(modelFromName('ollama/m', { baseURL: server.url, contextWindow: 8000 }), messages);
  });

  test("azure takes its resource's endpoint", async () => {
    const server = await serve();
    await expect(ask(modelFromName('azure/m'))).rejects.toThrow('AZURE_OPENAI_ENDPOINT');
    process.env.AZURE_OPENAI_ENDPOINT = `${server.origin}/`;
    await ask(modelFromName('azure/m'));
    expect(server.requests[0].path).toBe('/openai/v1/chat/completions');
  });

  test.each(['some-model', 'nobody/m', 'openai/', 'constructor/m', ''])('%j is refused with the choices', (name) => {
    expect(() => modelFromName(name)).toThrow(/provider\/name.*anthropic/);
  });

  test.each([
    [{}, undefined],
    [{ OPENAI_API_KEY: ' ', MIDCOURSE_MODEL: '' }, undefined],
    [{ OPENAI_API_KEY: 'k' }, 'openai'],
    [{ OPENAI_API_KEY: 'k', OPENAI_BASE_URL: 'set' }, 'openai-chat'],
    [{ OPENAI_API_KEY: 'k', ANTHROPIC_API_KEY: 'k' }, 'anthropic'],
    [{ ANTHROPIC_API_KEY: 'k', MIDCOURSE_MODEL: 'groq/m' }, 'groq'],
  ])('the environment %j gives %s', (variables, provider) => {
    process.env = variables;
    expect(modelFromEnvironment()?.id.split('/')[0]).toBe(provider);
  });
});

describe('keys', () => {
  test.each<[VendorName, string]>([
    ['openai', 'OPENAI_API_KEY'],
    ['anthropic', 'ANTHROPIC_API_KEY'],
    ['kimi', 'MOONSHOT_API_KEY'],
  ])('%s without a key names %s', (name, variable) => {
    const expected = expect.objectContaining({ kind: 'auth', message: expect.stringContaining(variable) });
    expect(() => resolveEndpoint(name, { model: 'm' })).toThrow(expected);
  });

  test("another vendor's address gets that vendor's key", () => {
    process.env = { OPENAI_API_KEY: 'openai', GROQ_API_KEY: 'groq' };
    const endpoint = resolveEndpoint('openai-chat', { model: 'm', baseURL: VENDORS.groq.baseURL });
    expect(endpoint).toMatchObject({ vendor: 'groq', apiKey: 'groq' });
  });

  test.each(APIS)('%s works without a key at an address of its own', async (api) => {
    const server = await serve();
    await ask(server.model(api, { apiKey: undefined }));
    expect(Object.keys(server.requests[0].headers).join()).not.toMatch(/authorization|api-key/);
  });

  test('a broken key or address fails at the first request, unquoted', async () => {
    const server = await serve();
    const models = [{ apiKey: 'secret\nkey' }, { baseURL: 'secret:1/v1' }].map((options) =>
      server.model('chat', options),
    );
    const failures = await Promise.all(models.map((model) => failureOf(ask(model))));
    expect(failures.map(({ kind }) => kind)).toEqual(['auth', 'not-found']);
    expect(failures.join()).not.toContain('secret');
  });
});

describe('ready clients', () => {
  const refusal = { status: 503, body: { message: 'Busy, client-key' } };

  test.each([
    [
      'chat',
      (origin: string) =>
        openaiChat({ model: 'm', client: new OpenAI({ baseURL: `${origin}/v1`, apiKey: 'client-key' }) }),
    ],
    [
      'responses',
      (origin: string) =>
        openaiResponses({ model: 'm', client: new OpenAI({ baseURL: `${origin}/v1`, apiKey: 'client-key' }) }),
    ],
    [
      'anthropic',
      (baseURL: string) => anthropic({ model: 'm', client: new Anthropic({ baseURL, apiKey: 'client-key' }) }),
    ],
  ])('%s does not retry, and keeps the body of an error', async (_, create) => {
    const server = await serve([refusal]);
    const model = create(server.origin);
    await expect(ask(model)).rejects.toThrow('Busy, [redacted]');
    expect(server.requests).toHaveLength(1);
    expect((await ask(model)).text).toBe('Done.');
  });

  test.each([
    [{ apiKey: 'client-key' }, { 'api-key': 'client-key' }],
    [{ azureADTokenProvider: async () => 'token' }, { authorization: 'Bearer token' }],
  ])('Azure keeps its deployment, version and credentials', async (credentials, headers) => {
    const server = await serve();
    const client = new AzureOpenAI({ endpoint: server.origin, deployment: 'mine', apiVersion: 'v9', ...credentials });
    await ask(openaiChat({ model: 'm', client }));
    expect(server.requests[0]).toMatchObject({
      path: '/openai/deployments/mine/chat/completions?api-version=v9',
      headers,
    });
  });
});

test('bad options are refused at definition', () => {
  expect(() => openaiChat({ model: ' ' })).toThrow('needs a model name');
  expect(() => anthropic({ model: 'm', contextWindow: Number.NaN })).toThrow('contextWindow');
  expect(() => openaiChat({ model: 'm', apiKey: 'k', client: new OpenAI({ apiKey: 'k' }) })).toThrow('on its client');
});

test('an SDK is loaded by the first request that needs it', async () => {
  const server = await serve();
  await jest.isolateModulesAsync(async () => {
    const loaded: string[] = [];
    for (const sdk of ['openai', '@anthropic-ai/sdk'])
      jest.doMock(sdk, () => loaded.push(sdk) && jest.requireActual(sdk));
    const providers = require('../../src/providers/index.js');
    const [chat] = ['openaiChat', 'anthropic'].map((name) => providers[name]({ model: 'm', baseURL: server.url }));
    expect(loaded).toEqual([]);
    await ask(chat);
    expect(loaded).toEqual(['openai']);
  });
});
