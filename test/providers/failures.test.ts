import { inspect } from 'node:util';
import type { Message } from '../../src/protocol/model.js';
import type { ModelErrorKind } from '../../src/protocol/model-error.js';
import { APIS, type Reply } from '../support/model-server/index.js';
import { ask, CALL, converse, failureOf, IMAGE, PDF, serve, step, user, withoutNative } from './harness.js';

const error = (message: string, rest = {}) => ({ error: { message, ...rest } });
const GEMINI_LIMIT = 'You exceeded your current quota, please check your plan and billing details.';

const BY_STATUS: [ModelErrorKind, number, unknown][] = [
  ['transient', 429, error('Rate limit reached. Upgrade at https://console.example/settings/billing')],
  ['transient', 429, [error(GEMINI_LIMIT, { code: 429, status: 'RESOURCE_EXHAUSTED' })]],
  ['transient', 429, error('Too many tokens, please reduce the length of the messages or wait')],
  ['transient', 529, error('Overloaded', { type: 'overloaded_error' })],
  ['transient', 502, '<html>Bad gateway</html>'],
  ['transient', 503, error('Loading model')],
  ['transient', 408, ''],
  ['transient', 400, error('Failed to call a function.', { code: 'tool_use_failed' })],
  ['quota', 429, error(GEMINI_LIMIT, { code: 'insufficient_quota' })],
  ['quota', 429, [error('Quota exceeded for metric: a.b/free, limit: 0', { status: 'RESOURCE_EXHAUSTED' })]],
  ['quota', 429, error('Your account is suspended', { type: 'exceeded_current_quota_error' })],
  ['quota', 402, error('Insufficient Balance')],
  ['quota', 400, error('Your credit balance is too low to access the API.')],
  ['auth', 401, { detail: 'Unauthorized' }],
  ['auth', 403, error('No access', { type: 'permission_error' })],
  ['auth', 400, [error('API key not valid. Please pass a valid API key.', { status: 'INVALID_ARGUMENT' })]],
  ['auth', 400, { code: 'Client specified an invalid argument', error: 'Incorrect API key provided' }],
  ['not-found', 404, '404 page not found'],
  ['not-found', 301, ''],
  ['not-found', 400, { object: 'error', message: 'Invalid model: nope', type: 'invalid_model' }],
  ['not-found', 400, error('Model Not Exist')],
  ['not-found', 400, error('lab/nope is not a valid model ID')],
  ['overflow', 400, error('Too much', { code: 'context_length_exceeded' })],
  ['overflow', 400, error('prompt is too long: 210000 tokens > 200000 maximum')],
  ['overflow', 400, error('input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000')],
  ['overflow', 400, [error('The input token count (1200000) exceeds the maximum number of tokens allowed')]],
  ['overflow', 400, { message: 'Prompt contains 9 tokens, too large for model with 8 maximum context length' }],
  ['overflow', 400, { error: "This model's maximum prompt length is 131072" }],
  ['overflow', 400, error('Your request exceeded model token limit: 262144')],
  [
    'overflow',
    400,
    error('Provider returned error', { metadata: { raw: JSON.stringify(error('prompt is too long')) } }),
  ],
  ['overflow', 500, error('the request exceeds the available context size')],
  ['overflow', 429, error('Request too large for m on tokens per min (TPM): Limit 30000, Requested 50000.')],
  ['overflow', 413, ''],
  ['overflow', 400, { code: '1261', message: 'Prompt exceeds max length' }],
  ['overflow', 400, error('Prompt 超长', { code: '1261' })],
  ['overflow', 400, error('输入内容超过模型最大上下文长度')],
  ['overflow', 400, error('tokens in request more than max tokens allowed')],
  ['overflow', 400, error('Total tokens of image and text exceed max message tokens.')],
  ['overflow', 400, error('too many tokens: total number of tokens in the prompt cannot exceed 4081')],
  ['overflow', 400, error('Trying to keep the first 9000 tokens when context the overflows.')],
  ['overflow', 400, error('The request is too long: token limit exceeded')],
  ['overflow', 400, error('Too much', { code: 'model_max_prompt_tokens_exceeded' })],
  ['overflow', 400, error('Too much', { type: 'ContextWindowExceededError' })],
  ['overflow', 500, error('prompt is too large for the model')],
  ['transient', 503, error('Too many tokens, please wait before trying again.')],
  ['transient', 429, error('Token limit exceeded for this minute')],
  ['invalid-request', 400, error('max_tokens exceeds the limit of 8192')],
  ['invalid-request', 400, ''],
  ['invalid-request', 400, error('max_tokens is too large: 90000. This model supports at most 16384')],
  ['invalid-request', 400, error("Invalid schema for function 'read_image': 'signature' has no type")],
  ['invalid-request', 422, { detail: [{ loc: ['body'], msg: 'Field required', input: 'prompt is too long' }] }],
  ['invalid-request', 500, error('tools param requires --jinja flag')],
];

const IN_STREAM: [ModelErrorKind, object | string][] = [
  ['transient', { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } }],
  ['transient', { error: 'Something broke' }],
  ['transient', 'event: error\ndata: upstream closed\n\n'],
  ['transient', { type: 'error', code: 'rate_limit_exceeded', message: 'Slow down' }],
  ['quota', { type: 'error', error: { type: 'insufficient_quota' } }],
  ['quota', error('Pay first', { code: 402 })],
  ['auth', error('No', { type: 'authentication_error' })],
  ['overflow', { object: 'error', message: "This model's maximum context length is 4096", code: 400 }],
  ['overflow', 'error: {"code":400,"message":"the request exceeds the available context size"}\n\n'],
  ['invalid-request', error('Unknown field', { type: 'invalid_request_error' })],
];

describe.each(APIS)('%s', (api) => {
  async function fail(reply: Reply, messages?: Message[], options = {}) {
    const server = await serve([reply]);
    const failure = await failureOf(ask(server.model(api, options), messages));
    expect(server.requests).toHaveLength(1);
    return failure;
  }

  test.each(BY_STATUS)('%s: %d %j', async (kind, status, body) => {
    expect(await fail({ status, body })).toMatchObject({ name: 'ModelError', kind, status });
  });

  test.each(IN_STREAM)('%s inside a 200 stream: %j', async (kind, event) => {
    const failure = await fail({ events: [': open\n\n', event] });
    expect(failure).toMatchObject({ kind, message: expect.stringContaining('answered') });
  });

  test.each([
    ['quota', error('Insufficient Balance')],
    ['not-found', '<!doctype html><title>Welcome</title>'],
    ['not-found', { hello: 'world' }],
  ])('%s as the body of a 200: %j', async (kind, body) => {
    expect((await fail({ status: 200, body })).kind).toBe(kind);
  });

  test.each([
    [400, 'Could not process image'],
    [400, 'unknown variant `image_url`, expected `text`'],
    [404, 'No endpoints found that support image input'],
    [500, 'image input is not supported - hint: provide the mmproj'],
  ])('bad-image: %d %s', async (status, message) => {
    const failure = await fail({ status, body: error(message) }, [{ role: 'user', text: 'See', images: [IMAGE] }]);
    expect(failure.kind).toBe('bad-image');
  });

  test("any other refusal of a request with a tool's new file is blamed on that file", async () => {
    const reply: any = { text: '', calls: [{ name: 'look_up', arguments: '{}' }] };
    const messages = [user('See'), ...step(reply, { images: [IMAGE] })];
    expect((await fail({ status: 400, body: error('Bad input') }, messages)).kind).toBe('bad-image');
  });

  const showing = (...images): Message[] => [{ role: 'user', text: 'See', images }];

  test.each([
    [400, 'messages.0.content.1.pdf.source.base64.data: The PDF specified was not valid.'],
    [400, 'A maximum of 100 PDF pages may be provided.'],
    [400, "Invalid Value: 'file'. Supported values are: 'text', 'refusal'."],
    [400, 'The document has no pages.'],
    [400, 'messages[0].content must be a string'],
    [400, 'At most 0 image(s) may be provided in one request.'],
    [404, 'No endpoints found that support file input'],
    [500, 'unsupported content[].type'],
    [501, 'Unknown part type: file'],
  ])('bad-image, with a PDF: %d %s', async (status, message) => {
    expect((await fail({ status, body: error(message) }, showing(IMAGE, PDF))).kind).toBe('bad-image');
  });

  test.each([
    [413, 'Request exceeds the maximum size'],
    [400, 'Request payload size exceeds the limit: 20971520 bytes.'],
    [400, 'decoded body exceeds 50331648 bytes'],
    [400, 'Total image size is 52.1MB, which exceeds the allowed limit of 50.0MB.'],
    [400, 'too many images and documents: 104 + 1 > 100'],
    [400, 'Too much media: 0 document pages + 107 images > 100'],
    [400, 'At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels'],
    [400, 'A maximum of 100 PDF pages may be provided.'],
    [400, 'At most 1 image(s) may be provided in one request.'],
    [400, 'Request contains 52 images, exceeding the maximum of 50 allowed per request'],
    [500, 'too many images in the message, max allowed is 16'],
  ])('too many bytes or files: %d %s', async (status, message) => {
    const failure = await fail({ status, body: error(message) }, showing(IMAGE, PDF, PDF));
    expect(failure).toMatchObject({ kind: 'overflow', status: 413, contextWindow: undefined });
  });

  test.each([
    [128_000, error("This model's maximum context length is 128000 tokens. However, you requested 130001 tokens")],
    [131_072, error("This endpoint's maximum context length is 131,072 tokens. However, you requested about 140,000")],
    [272_000, error('Input tokens exceed the configured limit of 272000 tokens. Your messages resulted in 300000')],
    [200_000, error('prompt is too long: 210000 tokens > 200000 maximum')],
    [200_000, error('input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000')],
    [8192, error('the request exceeds the available context size', { n_prompt_tokens: 9000, n_ctx: 8192 })],
    [4096, error('request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it')],
    [4096, error('The decoder prompt (length 5000) is longer than the maximum model length of 4096.')],
    [4096, error("You passed 5000 input tokens. However, the model's context length is only 4096 tokens")],
    [4096, error("The input (5000 tokens) is longer than the model's context length (4096 tokens).")],
    [1_048_576, [error('The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).')]],
    [32_768, { message: 'Prompt contains 40000 tokens, too large for model with 32768 maximum context length' }],
    [131_072, { error: "This model's maximum prompt length is 131072 but the request contains 150000 tokens." }],
    [262_144, error('Your request exceeded model token limit: 262144 (requested: 270000)')],
    [129_024, error('<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 129024]')],
    [8192, error('Prompt has 9,000 tokens, but the configured context size is 8,192 tokens')],
    [128_000, error('prompt token count of 130000 exceeds the limit of 128000')],
    [4096, error('Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000')],
    [4096, error('Input validation error: `inputs` must have less than 4096 tokens. Given: 5000')],
    [8192, error('Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192')],
    [32_768, error('Input length (40000 tokens) exceeds the maximum allowed length (32768 tokens).')],
    [4096, error('Requested tokens (5000) exceed context window of 4096')],
    [8192, error('Prompt length 9000 exceeds maximum input length 8192')],
    [undefined, error('Your input of 300000 tokens exceeds the context window of this model.')],
    [undefined, error('Request too large for m on tokens per minute (TPM): Limit 6000, Requested 9000.')],
  ])('an overflow of tokens is never a 413, and states the window %s: %j', async (contextWindow, body) => {
    const failure = await fail({ status: 413, body });
    expect(failure).toMatchObject({ kind: 'overflow', contextWindow });
    expect(failure.status).not.toBe(413);
  });

  test.each([
    [{ 'retry-after': '277403' }, '', 277_403_000],
    [{ 'retry-after': '2', 'retry-after-ms': '1500' }, '', 1500],
    [{ 'retry-after': 'Wed, 21 Oct 2015 07:28:00 GMT' }, '', 0],
    [{ 'retry-after': 'soon' }, '', undefined],
    [{}, [error('Wait', { details: [{ retryDelay: '37s' }] })], 37_000],
  ])('reads the wait in %j %j', async (headers, body, wait) => {
    expect((await fail({ status: 429, headers, body })).retryAfterMs).toBe(wait);
  });

  test('quotes the server briefly and without control characters, and says what to change', async () => {
    const { message } = await fail({ status: 401, body: { message: `Bad\u001b[2J\nkey${'!'.repeat(5000)}` } });
    expect(message).toMatch(/^\S+\/test-model at http:\S+ answered 401: Bad \[2J key!+\. Check the apiKey option/);
    expect(message.length).toBeLessThan(1000);
  });

  test('keeps credentials out of errors', async () => {
    const server = await serve(({ headers }) => ({ status: 401, body: error(`${inspect(headers)} secret-password`) }));
    const baseURL = server.url.replace('//', '//someone:secret-password@');
    const model = server.model(api, { baseURL, apiKey: 'secret-key', headers: { 'x-token': 'secret-header' } });
    const failure = await failureOf(ask(model));
    expect(failure.message).toContain('[redacted]');
    expect(inspect([failure, model], { depth: 9 })).not.toContain('secret');
  });

  test('a redirect is not followed', async () => {
    const reached = jest.fn(() => ({ text: 'Done.' }));
    const elsewhere = await serve(reached);
    const failure = await fail({ status: 307, headers: { location: `${elsewhere.url}/chat/completions` } });
    expect(failure.message).toContain('answered 307');
    expect(reached).not.toHaveBeenCalled();
  });

  test('unreachable: no TLS on that port, then nothing at all', async () => {
    const server = await serve();
    const secure = server.model(api, { baseURL: server.url.replace('http', 'https') });
    await expect(ask(secure)).rejects.toMatchObject({ kind: 'unreachable' });
    await server.close();
    await expect(ask(server.model(api))).rejects.toMatchObject({
      kind: 'unreachable',
      message: expect.stringContaining(`${server.url} cannot be reached (ECONNREFUSED)`),
    });
  });
});

test.each(['responses', 'anthropic'] as const)('%s: reasoning under a changed prefix is stale', async (api) => {
  const server = await serve([{ reasoning: 'Hm', calls: [CALL] }]);
  const { messages } = await converse(server.model(api), 1);
  const changed = [user('A summary'), ...messages.slice(1)];
  await expect(ask(server.model(api), changed)).rejects.toMatchObject({ kind: 'stale-reasoning' });
  expect(server.violations.splice(0)).toHaveLength(1);
  expect((await ask(server.model(api), withoutNative(changed))).text).toBe('Done.');
});

test('chat: reasoning that a server gives but will not take back is stale', async () => {
  const refusal = { status: 400, body: error("'messages.2' : property 'reasoning_content' is unsupported") };
  const server = await serve([{ reasoning: 'Hm', calls: [CALL] }, refusal]);
  await expect(converse(server.model('chat'), 2)).rejects.toMatchObject({ kind: 'stale-reasoning' });
});
