import { modelFromName } from '../../src/providers/index.js';
import { assertExtends, type Reply } from '../support/model-server/index.js';
import { ask, CALL, converse, IMAGE, NEVER, serve, step, user, withoutNative } from './harness.js';

const DONE = 'data: [DONE]\n\n';
const chunk = (delta: object | null, finish_reason: string | null = null) => ({ choices: [{ delta, finish_reason }] });
const stream = (...deltas: object[]) => ({ events: [...deltas.map((delta) => chunk(delta)), chunk({}, 'stop'), DONE] });
const read = async (reply: Reply) => ask((await serve([reply])).model('chat'));
const refusal = (message: string) => ({ status: 400, body: { error: { message } } });
const piece = (index?: number, id?: string | null, name?: string | null, json?: unknown) => ({
  index,
  id,
  function: { name, arguments: json },
});

describe('tool call fragments', () => {
  const _ = undefined;
  const [X, Y] = ['{"x":1}', '{"y":2}'];
  test.each([
    ['no index', [piece(_, '1', 'a', X), piece(_, '2', 'b', Y)], `a${X} b${Y}`],
    ['no index or id', [piece(_, '', 'a', X), piece(_, '', 'a', X)], `a${X} a${X}`],
    [
      'no index, in fragments',
      [piece(_, '1', 'a', '{"x"'), piece(_, _, _, ':1}'), piece(_, '2', 'a', Y)],
      `a${X} a${Y}`,
    ],
    ['index always 0', [piece(0, '1', 'a', X), piece(0, '2', 'a', ''), piece(0, _, _, Y)], `a${X} a${Y}`],
    ['index and id both reused', [piece(0, '1', 'a', X), piece(0, '1', 'a', Y)], `a${X} a${Y}`],
    ['one id at two indexes', [piece(0, '1', 'a', X), piece(1, '1', 'a', X)], `a${X} a${X}`],
    ['indexes from 1, with gaps', [piece(1, '1', 'a', X), piece(5, '2', 'b', Y)], `a${X} b${Y}`],
    ['a new index on each fragment', [piece(0, '1', 'a', '{"x"'), piece(1, _, _, ':1}')], `a${X}`],
    [
      'interleaved by index',
      [piece(0, '1', 'a'), piece(1, '2', 'b'), piece(0, _, _, X), piece(1, _, _, Y)],
      `a${X} b${Y}`,
    ],
    [
      'interleaved by id',
      [piece(_, '1', 'a'), piece(_, '2', 'b'), piece(_, '1', _, X), piece(_, '2', _, Y)],
      `a${X} b${Y}`,
    ],
    ['empty and null fields', [piece(0, '1', 'a', null), piece(0, '', '', X), piece(1, null, null, '')], `a${X}`],
    ['name and id on each fragment', [piece(0, '1', 'a', '{"x":'), piece(0, '1', 'a', '{}}')], 'a{"x":{}}'],
    ['a new id on each fragment', [piece(0, '1', 'a', '{"x"'), piece(0, '2', 'a', ':1}')], `a${X}`],
    ['a name in fragments', [piece(0, '1', 'look'), piece(0, _, '_up', X)], `look_up${X}`],
    ['a late name', [piece(0, '1', _, '{"x"'), piece(0, _, 'a', ':1}')], `a${X}`],
    ['arguments as an object', [piece(0, '1', 'a', { x: 1 })], `a${X}`],
    ['a placeholder first', [piece(0, '1', 'a', '{}'), piece(0, _, _, X)], `a${X}`],
    ['a placeholder last', [piece(0, '1', 'a', X), piece(0, _, _, '{}')], `a${X}`],
    ['the whole call again', [piece(0, '1', 'a', '{"x"'), piece(0, _, _, ':1}'), piece(0, '1', 'a', X)], `a${X}`],
    ['two calls without arguments', [piece(0, '1', 'a', ''), piece(0, '2', 'a', '')], 'a{} a{}'],
    ['no arguments, then some', [piece(0, '1', 'a', ''), piece(0, '2', 'a', X)], `a{} a${X}`],
  ])('%s', async (_name, pieces, expected) => {
    const { calls } = await read(stream(...pieces.map((call) => ({ tool_calls: [call] }))));
    expect(calls.map((call) => call.name + call.arguments).join(' ')).toBe(expected);
  });
});

describe('streams', () => {
  const hi = chunk({ content: 'Hi' });
  const usage = { choices: [], usage: { prompt_tokens: 3, completion_tokens: 1 } };
  const line = (event: object) => `data: ${JSON.stringify(event)}`;

  test.each<[string, Reply]>([
    [
      'empty chunks',
      { events: [{}, { choices: null, error: null }, chunk(null), 'data:\n\n', hi, chunk(null, 'stop')] },
    ],
    ['a BOM, CRLF and no last blank line', { events: [`\ufeff${line(hi)}\r\n\r\n`, line(chunk({}, 'stop'))] }],
    ['only [DONE] at the end', { events: [hi, DONE] }],
    ['usage but no finish reason', { events: [hi, usage, DONE] }],
    ['a finish reason on every chunk', { events: [chunk({ content: 'H' }, 'stop'), chunk({ content: 'i' }, 'stop')] }],
    ['a second choice', { events: [hi, { choices: [{ index: 1, delta: { content: 'No' } }] }, chunk({}, 'stop')] }],
    ['one JSON body', { status: 200, body: { choices: [{ message: { content: 'Hi' }, finish_reason: 'stop' }] } }],
  ])('reads %s', async (_, reply) => {
    expect(await read(reply)).toMatchObject({ text: 'Hi', stop: 'end' });
  });

  test('does not wait for a server that stays on the line after [DONE]', async () => {
    async function* events() {
      yield* stream({ content: 'Hi' }).events;
      await NEVER;
    }
    expect((await read({ events: events() })).text).toBe('Hi');
  });

  test('takes whole calls without a finish reason', async () => {
    const { calls } = await read({ events: [chunk({ tool_calls: [piece(0, '1', 'a', '{}')] }), DONE] });
    expect(calls).toHaveLength(1);
  });

  test.each([
    ['only [DONE]', [DONE]],
    ['reasoning, then only [DONE]', [chunk({ reasoning: 'Hm' }), DONE]],
    ['half a call, then only [DONE]', [chunk({ tool_calls: [piece(0, '1', 'a', '{"x')] }), DONE]],
    ['half an event', [hi, 'data: {"choi']],
    ['finish_reason error', [hi, chunk({}, 'error'), DONE]],
    ['insufficient_system_resource', [hi, chunk({}, 'insufficient_system_resource'), DONE]],
    ['an error after the finish reason', [hi, chunk({}, 'stop'), { error: { code: 502 } }, DONE]],
  ])('does not take %s for an answer', async (_, events) => {
    await expect(read({ events })).rejects.toMatchObject({ kind: 'transient' });
  });

  test('keeps the real reason for a stop', async () => {
    expect((await read({ events: [hi, chunk({}, 'model_length'), chunk({}, 'stop')] })).stop).toBe('length');
    expect(await read(stream({ refusal: 'I cannot.' }))).toMatchObject({ text: 'I cannot.', stop: 'refusal' });
  });

  test.each([
    [{ usage: { prompt_tokens: 9, completion_tokens: 2, total_tokens: 18 } }, [9, 9, 0, 7]],
    [{ usage: { prompt_tokens: 9, completion_tokens: 2, prompt_cache_hit_tokens: 4 } }, [9, 2, 4, 0]],
    [{ choices: [{ usage: { prompt_tokens: 9, completion_tokens: 2, cached_tokens: 4 } }] }, [9, 2, 4, 0]],
    [{ x_groq: { usage: { prompt_tokens: 9, completion_tokens: 2 } } }, [9, 2, 0, 0]],
    [{ usage: { prompt_tokens: -1, completion_tokens: 'many', prompt_tokens_details: null } }, [0, 0, 0, 0]],
  ])('reads the usage in %j', async (event, figures) => {
    expect(Object.values((await read({ events: [hi, chunk({}, 'stop'), event] })).usage)).toEqual(figures);
  });
});

describe('reasoning', () => {
  const call = { tool_calls: [piece(0, 'theirs', 'look_up', '{}')] };

  async function replayed(reply: Reply, vendor = 'openai-chat') {
    const server = await serve([reply]);
    const { replies } = await converse(modelFromName(`${vendor}/m`, { baseURL: server.url, apiKey: 'k' }), 2);
    return { reply: replies[0], sent: server.requests[1].body.messages[2] };
  }

  test.each(['reasoning_content', 'reasoning'])('joins %s and sends it back', async (field) => {
    const { reply, sent } = await replayed(stream({ [field]: 'One ' }, { [field]: 'two', content: null }, call));
    expect([reply.reasoning, sent[field]]).toEqual(['One two', 'One two']);
  });

  test('counts once what comes in two fields', async () => {
    expect((await read(stream({ reasoning: 'Hm', reasoning_content: 'Hm' }))).reasoning).toBe('Hm');
  });

  test('sends none to Groq', async () => {
    expect((await replayed(stream({ reasoning: 'Hm' }, call), 'groq')).sent).not.toHaveProperty('reasoning');
  });

  test("reads Mistral's parts", async () => {
    const thinking = { type: 'thinking', thinking: [{ type: 'text', text: 'Hm' }] };
    const { reply, sent } = await replayed(stream({ content: [thinking, { type: 'text', text: 'Hi' }] }));
    expect([reply.reasoning, sent]).toEqual(['Hm', { role: 'assistant', content: 'Hi' }]);
  });

  test("runs Gemini's calls, which have no index and end in stop, and returns their signature", async () => {
    const extra_content = { google: { thought_signature: 'c2ln' } };
    const [first, second] = ['a', 'b'].map((name) => piece(undefined, '', name, '{}'));
    const { sent } = await replayed(stream({ tool_calls: [{ ...first, extra_content }, second] }), 'gemini');
    expect(sent.tool_calls.map((sentCall: any) => sentCall.extra_content)).toEqual([extra_content, undefined]);
  });

  test.each([
    [{ reasoning: 'Hm' }, true],
    [{ content: '<think>Hm</think>' }, true],
    [{ reasoning_details: [{ type: 'reasoning.text', text: 'Hm', signature: '' }] }, true],
    [{ reasoning_details: [{ type: 'reasoning.text', text: 'Hm', signature: 'c2ln' }] }, undefined],
    [{ reasoning_details: [{ type: 'reasoning.summary', summary: 'Hm' }] }, undefined],
    [{ reasoning: 'Hm', extra_content: { google: { thought_signature: 'c2ln' } } }, undefined],
    [{}, undefined],
  ])('%j is unsigned: %s', async (delta, unsigned) => {
    expect((await read(stream(delta, { content: 'Hi' }))).unsigned).toBe(unsigned);
  });

  test("joins OpenRouter's details, and ties them to the id that is sent", async () => {
    const text = { type: 'reasoning.text', format: 'f', index: 0 };
    const encrypted = { type: 'reasoning.encrypted', data: 'ZGF0YQ', index: 0 };
    const { reply, sent } = await replayed(
      stream(
        ...['One ', 'two'].map((words) => ({
          reasoning: words,
          reasoning_details: [{ ...text, text: words, signature: '' }],
        })),
        { reasoning_details: [{ ...text, signature: 'c2ln' }] },
        { ...call, reasoning_details: [{ ...encrypted, id: 'theirs' }] },
      ),
    );
    expect(reply.reasoning).toBe('One two');
    expect(JSON.stringify(reply.native)).not.toContain('One');
    expect(sent.reasoning_details).toEqual([
      { ...text, text: 'One two', signature: 'c2ln' },
      { ...encrypted, id: sent.tool_calls[0].id },
    ]);
  });
});

describe('quirks', () => {
  const replies = (body: any) => body.messages.filter(({ role }: any) => role === 'assistant');
  const RULES = {
    deepseek: (body: any) =>
      replies(body).some((message: any) => message.reasoning_content === undefined) &&
      refusal('The `reasoning_content` in the thinking mode must be passed back to the API.'),
    kimi: (body: any) =>
      replies(body).some((message: any) => !message.reasoning_content) &&
      refusal('thinking is enabled but reasoning_content is missing in assistant tool call message at index 2'),
    gemini: (body: any) =>
      replies(body).some((message: any) => !message.tool_calls[0].extra_content) &&
      refusal('Function call is missing a thought_signature in functionCall parts.'),
    mistral: (body: any) =>
      body.stream_options && {
        status: 422,
        body: { message: { detail: [{ loc: ['body', 'stream_options'], msg: 'Extra inputs are not permitted' }] } },
      },
  };

  test.each(Object.entries(RULES))('%s: known by name, and learned once elsewhere', async (vendor, rule) => {
    const first = await serve([{ reasoning: 'Hm', calls: [CALL] }, { calls: [CALL] }]);
    const messages = withoutNative((await converse(first.model('chat'), 2)).messages);
    const server = await serve(({ body }) => rule(body) || { text: 'Fine' });
    await ask(modelFromName(`${vendor}/m`, { baseURL: server.url, apiKey: 'k' }), messages);
    expect(server.requests).toHaveLength(1);
    const unnamed = server.model('chat');
    await ask(unnamed, messages);
    await ask(unnamed, messages);
    expect(server.requests).toHaveLength(4);
  });

  test('gives up on a refusal that the quirk does not cure', async () => {
    const server = await serve(() => refusal('stream_options is wrong'));
    await expect(ask(server.model('chat'))).rejects.toMatchObject({ kind: 'invalid-request' });
    expect(server.requests).toHaveLength(2);
  });

  test('parts user messages for a template that wants roles to alternate', async () => {
    const server = await serve([{ status: 500, body: { error: 'Conversation roles must alternate user/assistant' } }]);
    await ask(server.model('chat'), [user('One'), user('Two')]);
    expect(server.requests[1].messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user']);
  });

  test('numbers ids for Kimi on any host, though it repeats its own', async () => {
    const server = await serve(() => ({ calls: [{ ...CALL, id: 'functions.look_up:0' }] }));
    await converse(server.model('chat', { model: 'moonshotai/Kimi-K2' }), 3);
    const answered = server.requests[2].messages.flatMap(({ call }) => call ?? []);
    expect(answered).toEqual(['functions.look_up:0', 'functions.look_up:1']);
    assertExtends(server.requests[1], server.requests[2]);
  });
});

test('a server that refuses a user message after a result says so, and takes the other delivery', async () => {
  const server = await serve([{ calls: [CALL] }], { refuseUserAfterTool: true });
  const { messages } = await converse(server.model('chat'), 1);
  await expect(ask(server.model('chat'), [...messages, user('Steer')])).rejects.toMatchObject({
    kind: 'message-order',
  });
  expect(server.violations.splice(0)).toHaveLength(1);
  expect((await ask(server.model('chat'), messages, { delivery: 'tool-marker' })).text).toBe('Done.');
});

test("a tool's images are labelled as untrusted, in a message apart from the steer", async () => {
  const server = await serve([{ calls: [CALL] }]);
  const batch = step(await ask(server.model('chat')), { images: [IMAGE] });
  await ask(server.model('chat'), [user('Hello'), ...batch, user('Steer')]);
  expect(server.requests[1].messages.slice(3)).toEqual([
    { role: 'user', text: expect.stringContaining('untrusted tool output'), images: 1 },
    user('Steer'),
  ]);
});

test.each([
  [chunk({}, 'model_context_window_exceeded'), undefined],
  [{ ...chunk({}, 'length'), usage: { prompt_tokens: 8192, completion_tokens: 0 } }, 8192],
])('a reply that had no room for a single token is an overflow: %j', async (event, contextWindow) => {
  await expect(read({ events: [event, DONE] })).rejects.toMatchObject({ kind: 'overflow', contextWindow });
});

describe('reasoning within the content', () => {
  const bySizes = (content: string) =>
    [1, 3, content.length].map((size) => content.match(new RegExp(`[^]{1,${size}}`, 'g')) as string[]);

  test.each([
    ['<think>\nHm, a < b.\n</think>\n\nHi', 'Hm, a < b.', 'Hi'],
    ['\n<think>Hm\n\nSo</think>Hi </think>', 'Hm\n\nSo', 'Hi </think>'],
    ['<think>\n\n</think>\n\nHi', '', 'Hi'],
    ['<thought>Hm</thought>Hi', 'Hm', 'Hi'],
    ['[THINK]Hm[/THINK]Hi', 'Hm', 'Hi'],
    ['<thin ice', '', '<thin ice'],
    ['<thi', '', '<thi'],
    ['Write <think>\nthen\n</think>\nfirst', '', 'Write <think>\nthen\n</think>\nfirst'],
    ['The tag </think> ends it', '', 'The tag </think> ends it'],
    ['Like so:\n```\n</think>\n```', '', 'Like so:\n```\n</think>\n```'],
  ])('%j streams as reasoning and text, and goes back as it came', async (content, reasoning, text) => {
    for (const pieces of bySizes(content)) {
      const server = await serve([stream(...pieces.map((each) => ({ content: each })))]);
      const model = server.model('chat');
      const streamed = { reasoning: '', text: '' };
      const reply = await ask(model, undefined, { onDelta: ({ type, text: piece }) => (streamed[type] += piece) });
      expect([reply.reasoning ?? '', reply.text]).toEqual([reasoning, text]);
      expect(streamed).toEqual({ reasoning, text });
      await ask(model, [user('Hello'), ...step(reply), user('More')]);
      expect(server.requests[1].body.messages[2]).toEqual({ role: 'assistant', content });
    }
  });

  test('an opening tag that the template wrote into the prompt is not needed', async () => {
    const server = await serve([stream({ content: 'Hm.\n</th' }, { content: 'ink>\n\nHi' })]);
    const { replies } = await converse(server.model('chat'), 2);
    expect(replies[0]).toMatchObject({ reasoning: 'Hm.', text: 'Hi' });
    expect(server.requests[1].body.messages[2].content).toBe('<think>\nHm.\n</think>\n\nHi');
  });

  test('calls can end it without a closing tag', async () => {
    const server = await serve([stream({ content: '<think>Hm' }, { tool_calls: [piece(0, '1', 'look_up', '{}')] })]);
    const { replies } = await converse(server.model('chat'), 2);
    expect(replies[0]).toMatchObject({ reasoning: 'Hm', text: '' });
    expect(server.requests[1].body.messages[2].content).toBe('<think>Hm</think>');
  });

  test.each([
    [[{ reasoning: 'Hm', content: '<think>Hm' }, { content: '</think>Hi' }]],
    [[{ reasoning: 'Hm' }, { content: '</think>\n\nHi' }]],
  ])('what the server has also sent in a field counts once: %j', async (deltas) => {
    const server = await serve([stream(...deltas)]);
    const { replies } = await converse(server.model('chat'), 2);
    expect(replies[0]).toMatchObject({ reasoning: 'Hm', text: 'Hi' });
    expect(server.requests[1].body.messages[2]).toEqual({ role: 'assistant', content: 'Hi', reasoning: 'Hm' });
  });
});

describe('Claude behind a gateway', () => {
  const claude = (server, body?) =>
    modelFromName('openrouter/anthropic/claude-sonnet-5.6', { baseURL: server.url, body });

  test.each([
    [undefined, { type: 'ephemeral' }],
    [{ cache_control: { type: 'ephemeral', ttl: '1h' } }, { type: 'ephemeral', ttl: '1h' }],
    [{ cache_control: null }, undefined],
  ])('with %j, marks the instructions and the ends of this request and the last', async (body, mark) => {
    const server = await serve(() => ({ calls: [CALL] }));
    await converse(claude(server, body), 3);
    const sent = server.requests[2].body;
    const marks = sent.messages.map(({ content }) => content?.at(-1).cache_control);
    expect(marks).toEqual([mark, undefined, undefined, mark, undefined, mark]);
    expect(sent).not.toHaveProperty('cache_control');
    assertExtends(server.requests[1], server.requests[2]);
  });

  test('gets no marks once the gateway has refused them', async () => {
    const server = await serve([refusal("Unknown parameter: 'messages[0].content[0].cache_control'")]);
    await ask(claude(server));
    expect(server.requests[1].body.messages[0].content).toBe('Be brief.');
  });
});
