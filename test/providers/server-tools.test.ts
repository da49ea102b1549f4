import { calls, setUp, tool } from '../support/harness.js';
import { APIS, assertExtends } from '../support/model-server/index.js';
import { ask, CALL, converse, serve, step, user } from './harness.js';

const SEARCH = { type: 'web_search_20260209', name: 'web_search' };
const body = { tools: [Object.freeze(SEARCH)] };

test.each(APIS)("%s sends body.tools beside the agent's tools", async (api) => {
  const server = await serve();
  const model = server.model(api, { body: { ...body, tool_choice: 'auto' } });
  await ask(model);
  await ask(model, undefined, { tools: [], system: '' });
  const [beside, alone] = server.requests.map((request) => request.body);
  expect(beside.tools).toEqual([expect.anything(), SEARCH]);
  expect(alone).toMatchObject({ tools: [SEARCH], tool_choice: 'auto' });
  expect(() => server.model(api, { body: { tools: SEARCH } })).toThrow('body.tools');
});

describe('anthropic', () => {
  const use = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'rates' } };
  const page = { type: 'web_search_result', url: 'https://rates.example', encrypted_content: 'sealed' };
  const result = { type: 'web_search_tool_result', tool_use_id: use.id, content: [page] };
  const citation = { type: 'web_search_result_location', url: page.url, encrypted_index: 'index' };
  const call = { type: 'tool_use', id: 'toolu_1', ...CALL };
  const text = (words: string) => ({ type: 'text', text: words });

  const stream = (blocks: any[], stop_reason = 'end_turn', input_tokens = 100) => ({
    events: [
      { type: 'message_start', message: { content: [], usage: { input_tokens } } },
      ...blocks.flatMap(({ input, citations = [], ...start }, index) => [
        { type: 'content_block_start', index, content_block: { ...start, ...(input && { input: {} }) } },
        ...[
          ...(input ? [{ type: 'input_json_delta', partial_json: JSON.stringify(input) }] : []),
          ...citations.map((each) => ({ type: 'citations_delta', citation: each })),
        ].map((delta) => ({ type: 'content_block_delta', index, delta })),
      ]),
      { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: 10 } },
      { type: 'message_stop' },
    ],
  });
  const repliesIn = ({ body: { messages } }: any) =>
    messages
      .filter(({ role }) => role === 'assistant')
      .map(({ content }) => content.map(({ cache_control, ...block }) => block));

  test('a search, its result and the citations go back as they came, and are no calls', async () => {
    const blocks = [text('Searching.'), use, result, { ...text('4%'), citations: [citation] }, text(' today.'), call];
    const server = await serve([stream(blocks, 'tool_use')]);
    const { replies } = await converse(server.model('anthropic', { body }), 2);
    expect(replies[0]).toMatchObject({ text: 'Searching.\n\n4% today.', calls: [{ name: 'look_up' }] });
    expect(repliesIn(server.requests[1])).toEqual([blocks]);
  });

  test("a search that waits for the agent's calls gets its result in the next reply", async () => {
    const server = await serve([stream([use, call], 'tool_use'), stream([result, text('4%')])]);
    await converse(server.model('anthropic', { body }), 3);
    expect(repliesIn(server.requests[2])).toEqual([
      [use, call],
      [result, text('4%')],
    ]);
    assertExtends(server.requests[1], server.requests[2]);
  });

  test('a search that waits is given up for a steer, and a result goes with its search', async () => {
    const server = await serve([stream([use, call], 'tool_use'), stream([result, text('4%')])]);
    const model = server.model('anthropic', { body });
    const { messages, replies } = await converse(model, 2);
    const steered = [...messages.slice(0, 3), user('Steer')];
    await ask(model, [...steered, ...step(await ask(model, steered)), user('More')]);
    expect(repliesIn(server.requests[2])).toEqual([[call]]);
    assertExtends(server.requests[2], server.requests[3]);

    await ask(model, [user('A summary'), ...step(replies[1]), user('More')]);
    expect(repliesIn(server.requests[4])).toEqual([[text('4%')]]);
  });

  test('a paused reply is taken up again, and all of it counts', async () => {
    const server = await serve([stream([text('Searching.'), use], 'pause_turn'), stream([result, text('4%')])]);
    const { replies } = await converse(server.model('anthropic', { body }), 2);
    expect(replies[0]).toMatchObject({
      text: 'Searching.\n\n4%',
      stop: 'end',
      usage: { inputTokens: 200, outputTokens: 20 },
    });
    expect(repliesIn(server.requests[1])).toEqual([[text('Searching.'), use]]);
    expect(repliesIn(server.requests[2])).toEqual([[text('Searching.'), use, result, text('4%')]]);
  });

  test('a reply that pauses for ever ends as cut', async () => {
    let serial = 0;
    const server = await serve(() => {
      const id = `srvtoolu_${serial++}`;
      return stream(
        [
          { ...use, id },
          { ...result, tool_use_id: id },
        ],
        'pause_turn',
      );
    });
    expect((await ask(server.model('anthropic', { body }))).stop).toBe('length');
    expect(server.requests).toHaveLength(10);
  });

  test('the input of all passes is charged, but is not taken for the size of the conversation', async () => {
    const searched = stream([use, result, { ...call, name: 'a', input: {} }], 'tool_use', 900_000);
    const options = { api: 'anthropic', modelOptions: { body }, tools: [tool('a')] };
    const t = await setUp([calls('a'), calls('a'), searched, 'Done'], options);
    const { text: answer, usage } = await t.agents.run('test', 'Go');
    expect([answer, t.requests.at(-1).messages.length]).toEqual(['Done', 7]);
    expect(usage.inputTokens).toBeGreaterThan(900_000);
  });
});

describe('responses', () => {
  const search = { type: 'web_search_call', id: 'ws_1', status: 'completed', action: { type: 'search', query: 'q' } };
  const answer = { type: 'message', id: 'msg_1', content: [{ text: '4%' }] };
  const reasoning = { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'sealed' };
  const replyOf = (...output: object[]) => ({ events: [{ type: 'response.completed', response: { output } }] });

  test('a search goes back after the reasoning that led to it', async () => {
    const server = await serve([replyOf(reasoning, search, answer)], { checkSignatures: false });
    const { replies } = await converse(server.model('responses', { body }), 2);
    expect(replies[0]).toMatchObject({ text: '4%', calls: [], multiPass: true });
    expect(server.requests[1].body.input.slice(1, -1)).toEqual([
      reasoning,
      search,
      expect.objectContaining({ id: 'msg_1' }),
    ]);
  });

  test('a search that the server will not take back is left out like stale reasoning', async () => {
    const error = { message: "Item with id 'ws_1' not found. Items are not persisted when `store` is set to false." };
    const server = await serve([replyOf(search, answer), { status: 404, body: { error } }]);
    await expect(converse(server.model('responses', { body }), 2)).rejects.toMatchObject({ kind: 'stale-reasoning' });
    expect(server.requests[1].body.input[1]).toEqual({ ...search, id: undefined });
  });
});
