import { ask, CALL, converse, serve, user, withoutNative } from './harness.js';

const stream = (blocks: object[], stop_reason = 'end_turn') => ({
  events: [
    { type: 'message_start', message: { content: [], usage: { input_tokens: 5, cache_creation_input_tokens: 7 } } },
    ...blocks.map((content_block, index) => ({ type: 'content_block_start', index, content_block })),
    { type: 'message_delta', delta: { stop_reason }, usage: { input_tokens: null, output_tokens: 2 } },
    { type: 'message_stop' },
  ],
});
const breakpoints = (blocks: any[]) => blocks.map((block) => block.cache_control);

test('a steered boundary is one user turn: results first, then the steers', async () => {
  const server = await serve([{ calls: [CALL, CALL] }]);
  const { messages } = await converse(server.model('anthropic'), 1);
  await ask(server.model('anthropic'), [...messages, user('First'), user('Second')]);
  expect(server.requests[1].body.messages.slice(2)).toMatchObject([
    {
      role: 'user',
      content: [{ type: 'tool_result' }, { type: 'tool_result' }, { text: 'First' }, { text: 'Second' }],
    },
  ]);
});

test.each([
  [{}, { type: 'ephemeral' }],
  [{ cache_control: { type: 'ephemeral', ttl: '1h' } }, { type: 'ephemeral', ttl: '1h' }],
  [{ cache_control: null }, undefined],
])('with %j, marks the instructions and the ends of this request and the last', async (body, mark) => {
  const server = await serve(() => ({ calls: [CALL] }));
  await converse(server.model('anthropic', { body }), 3);
  const sent = server.requests[2].body;
  const blocks = [...sent.system, ...sent.messages.flatMap(({ content }: any) => content)];
  expect(breakpoints(blocks)).toEqual([mark, undefined, undefined, mark, undefined, mark]);
  expect(sent).not.toHaveProperty('cache_control');
});

test("sends blocks back in their order, under the server's ids, without blank or unsigned ones", async () => {
  const kept = [
    { type: 'redacted_thinking', data: 'one' },
    { type: 'text', text: 'First.' },
    { type: 'tool_use', id: 'toolu_1', ...CALL },
    { type: 'redacted_thinking', data: 'two' },
    { type: 'text', text: 'Second.' },
  ];
  const dropped = [
    { type: 'thinking', thinking: 'Unsigned' },
    { type: 'text', text: '\n' },
  ];
  const server = await serve([stream([...dropped, ...kept, kept[0]])]);
  await converse(server.model('anthropic'), 2);
  expect(server.requests[1].body.messages[1].content).toEqual(kept);
});

test('keeps a signature whose thinking is not shown', async () => {
  const server = await serve([
    stream([
      { type: 'thinking', thinking: '', signature: 's' },
      { type: 'text', text: 'Hi' },
    ]),
  ]);
  expect((await ask(server.model('anthropic'))).native).toContainEqual({ type: 'thinking', signature: 's' });
});

test('pauses a thinking budget during a run of calls that has lost its thinking', async () => {
  const server = await serve([{ reasoning: 'Hm', calls: [CALL] }]);
  const model = server.model('anthropic', { body: { thinking: { type: 'enabled', budget_tokens: 40_000 } } });
  const { messages } = await converse(model, 2);
  await ask(model, withoutNative(messages.slice(0, 3)));
  await ask(model, withoutNative(messages));
  expect(server.requests.map(({ body }) => 'thinking' in body)).toEqual([true, true, false, true]);
});

test('tool_use with no blocks is an empty reply; input written to the cache counts', async () => {
  const server = await serve([stream([], 'tool_use')]);
  expect(await ask(server.model('anthropic'))).toEqual({
    text: '',
    calls: [],
    stop: 'end',
    rawStop: 'tool_use',
    usage: { inputTokens: 12, outputTokens: 2, cachedTokens: 0, reasoningTokens: 0, cacheWriteTokens: 7 },
  });
});

test('a reply that filled the window is cut, not finished', async () => {
  const server = await serve([stream([{ type: 'text', text: 'So' }], 'model_context_window_exceeded')]);
  expect((await ask(server.model('anthropic'))).stop).toBe('length');
});

test.each([
  ['no reason for its stop', (event: any) => (event.type === 'message_delta' ? [] : event)],
  ['no message_stop', (event: any) => (event.type === 'message_stop' ? [] : event)],
  [
    '[DONE] in place of both',
    (event: any) => (event.type === 'message_stop' ? 'data: [DONE]\n\n' : event.delta ? [] : event),
  ],
])('takes a reply with %s', async (_, change) => {
  const [start, block, ...end] = stream([{ type: 'text', text: 'Hi' }]).events;
  const events = [start, block, { type: 'content_block_stop', index: 0 }, ...end].flatMap(change);
  expect(await ask((await serve([{ events }])).model('anthropic'))).toMatchObject({ text: 'Hi', stop: 'end' });
});

test('does not take a block that was never closed, without a reason for the stop', async () => {
  const events = stream([{ type: 'text', text: 'Hi' }]).events.filter(({ type }) => type !== 'message_delta');
  await expect(ask((await serve([{ events }])).model('anthropic'))).rejects.toMatchObject({ kind: 'transient' });
});

test.each([
  ['open-model', ['thinking', 'text']],
  ['claude-sonnet-5-6', ['text']],
])('thinking without a signature from %s goes back as %j', async (model, types) => {
  const { events } = stream([
    { type: 'thinking', thinking: 'Hm' },
    { type: 'text', text: 'Hi' },
  ]);
  const server = await serve([{ events: events.with(0, { type: 'message_start', message: { model } } as any) }]);
  await converse(server.model('anthropic', { model }), 2);
  expect(server.requests[1].body.messages[1].content.map(({ type }) => type)).toEqual(types);
});
