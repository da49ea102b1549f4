import { assertExtends } from '../support/model-server/index.js';
import { ask, CALL, converse, IMAGE, serve, step, user } from './harness.js';

const done = (item: object, output_index: number) => ({ type: 'response.output_item.done', item, output_index });
const completed = (output: object[] = []) => ({ type: 'response.completed', response: { output } });
const message = (text: string, rest = {}) => ({ type: 'message', id: 'msg_1', content: [{ text }], ...rest });
const call = { type: 'function_call', id: 'fc_1', call_id: 'theirs', name: 'look_up', arguments: '{"order":7}' };
const bare = { type: 'reasoning', id: 'rs_1', summary: [{ text: 'Hm' }] };
const read = async (events: (object | string)[]) => ask((await serve([{ events }])).model('responses'));

async function replayed(items: object[]) {
  const server = await serve([{ events: [...items.map(done), completed(items)] }]);
  const { replies } = await converse(server.model('responses'), 2);
  return { reply: replies[0], sent: server.requests[1].body.input.slice(1, -1) };
}

test('stores nothing, asks for encrypted reasoning, and sends it back', async () => {
  const server = await serve([{ reasoning: 'Hm', text: 'Looking', calls: [CALL] }]);
  await converse(server.model('responses', { body: { include: ['other'] } }), 2);
  expect(server.requests[1].body).toMatchObject({
    store: false,
    include: ['reasoning.encrypted_content', 'other'],
    tools: [{ strict: false }],
    input: [
      { role: 'user' },
      { type: 'reasoning', encrypted_content: expect.any(String), summary: [{ text: 'Hm' }] },
      { role: 'assistant' },
      { type: 'function_call' },
      { type: 'function_call_output' },
    ],
  });
});

test('leaves out bare reasoning, and the ids that depend on it', async () => {
  const { reply, sent } = await replayed([bare, call]);
  expect(reply.reasoning).toBe('Hm');
  expect(sent).toEqual([{ ...call, id: undefined, status: 'completed', call_id: expect.stringMatching(/^\w{9}$/) }]);
});

test('leaves out reasoning that nothing follows', async () => {
  expect((await replayed([message('Hi'), { ...bare, encrypted_content: 'x' }])).sent).toHaveLength(1);
});

test('sends each message back with its phase', async () => {
  const { reply, sent } = await replayed([
    message('Checking.', { phase: 'commentary' }),
    message('Seven.', { phase: 'final_answer', id: 'msg_2' }),
  ]);
  expect(reply.text).toBe('Checking.\n\nSeven.');
  expect(sent).toMatchObject([
    { content: 'Checking.', phase: 'commentary' },
    { content: 'Seven.', phase: 'final_answer' },
  ]);
});

test('drops item ids that the server has used before', async () => {
  const server = await serve();
  const native = [{ type: 'message', id: 'msg_1', span: [0, 2] }];
  const turn = [
    { role: 'assistant', text: 'Hi', calls: [], native },
    { role: 'user', text: 'Again' },
  ] as any[];
  await ask(server.model('responses'), [turn[1], ...turn, ...turn]);
  expect(server.requests[0].body.input.flatMap((item: any) => item.id ?? [])).toEqual(['msg_1']);
});

const text = { type: 'response.output_text.delta', delta: 'Hi' };
const added = { type: 'response.output_item.added', item: { ...call, arguments: '' } };
const json = { type: 'response.function_call_arguments.delta', delta: call.arguments };

test.each([
  ['only the final response', [completed([message('Hi'), call])]],
  ['only closing events', [done(message('Hi'), 0), done(call, 1), completed()]],
  ['closing events, and [DONE] at the end', [done(message('Hi'), 0), done(call, 1), 'data: [DONE]\n\n']],
  ['only deltas, without indexes', [text, added, json, completed()]],
  [
    'deltas without ids, then items with them',
    [text, { ...done(message('Hi'), 0) }, added, json, done(call, 1), completed()],
  ],
  ['ids that change', [text, added, json, completed([message('Hi', { id: 'x' }), { ...call, id: 'y' }])]],
])('reads a reply from %s', async (_, events) => {
  expect(await read(events)).toMatchObject({ text: 'Hi', calls: [{ name: 'look_up', arguments: call.arguments }] });
});

test('reports a refusal', async () => {
  const reply = await read([completed([message('', { content: [{ type: 'refusal', refusal: 'No.' }] })])]);
  expect(reply).toMatchObject({ text: 'No.', stop: 'refusal' });
});

test.each([
  ['server_error', 'transient'],
  ['context_length_exceeded', 'overflow'],
  ['invalid_prompt', 'invalid-request'],
])('takes response.failed with %s as %s', async (code, kind) => {
  await expect(read([text, { type: 'response.failed', response: { error: { code } } }])).rejects.toMatchObject({
    kind,
  });
});

test('stops asking for reasoning of a model that has none', async () => {
  const error = { message: 'Encrypted content is not supported with this model.', param: 'include' };
  const server = await serve([{ status: 400, body: { error } }]);
  await ask(server.model('responses'));
  expect(server.requests[1].body.include).toEqual([]);
});

test('does not take [DONE] after half an item for an answer', async () => {
  await expect(read([done(message('Hi'), 0), added, 'data: [DONE]\n\n'])).rejects.toMatchObject({ kind: 'transient' });
});

test('reasoning that came as plain text goes back so', async () => {
  const plain = { type: 'reasoning', id: 'rs_1', summary: [], content: [{ type: 'reasoning_text', text: 'Hm' }] };
  expect((await replayed([plain, call])).sent).toMatchObject([plain, { type: 'function_call' }]);
});

test("the cache key is the thread's own, and does not show its id", async () => {
  const server = await serve();
  for (const [threadId, said] of [
    ['ticket-1', 'Hello'],
    ['ticket-1', 'A summary'],
    ['ticket-2', 'Hello'],
  ])
    await ask(server.model('responses'), [user(said)], { threadId });
  await ask(server.model('responses', { body: { prompt_cache_key: 'mine' } }));
  const [first, compacted, other, given] = server.requests.map(({ body }) => body.prompt_cache_key);
  expect(first).toMatch(/^[\da-f]{32}$/);
  expect([compacted, other === first, given]).toEqual([first, false, 'mine']);
});

test('a server that refuses a cache key gets none', async () => {
  const server = await serve([{ status: 400, body: { error: { message: 'unknown field `prompt_cache_key`' } } }]);
  await ask(server.model('responses'));
  expect(server.requests.map(({ body }) => 'prompt_cache_key' in body)).toEqual([true, false]);
});

test.each([
  ['user-turn', ['tool', 'user']],
  ['tool-marker', ['tool', 'assistant', 'user']],
] as const)("a tool's image that is refused in its result follows the batch, with %s", async (delivery, roles) => {
  const refusal = { status: 400, body: { error: { message: "Output of tool call should be 'Input text'" } } };
  const server = await serve([{ calls: [CALL] }, refusal]);
  const model = server.model('responses');
  const messages = [user('Hello'), ...step(await ask(model), { images: [IMAGE] })];
  const reply = await ask(model, messages, { delivery });
  await ask(model, [...messages, ...step(reply), user('More')], { delivery });
  const seen = server.requests[2].messages.slice(2);
  expect(seen.map(({ role }) => role)).toEqual(roles);
  expect(seen.at(-1)).toMatchObject({ images: 1, text: expect.stringContaining('untrusted tool output') });
  assertExtends(server.requests[2], server.requests[3]);
});
