import { Chat } from '@ai-sdk/react';
import { DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses, validateUIMessages } from 'ai';
import { createChatHandler } from '../../src/ai-sdk/index.js';
import { eventually } from '../../src/system/eventually.js';
import { afterTest, calls, eventOf, eventsOf, gate, gatedTool, outline, setUp, tool } from '../support/harness.js';

const NEVER = new Promise(() => {});

/** The class behind `useChat`, on a handler whose hook gives `grant`. */
async function setUpChat(replies, options = {}, grant: any = {}) {
  const world = await setUp(replies, options);
  const errors: unknown[] = [];
  const handler = createChatHandler({
    agents: world.agents,
    authorize: () => ({ threadId: world.thread.id, agent: 'test', from: 'ada', context: { tenant: 'acme' }, ...grant }),
    onError: (error) => errors.push(error),
  });
  const closed = new AbortController();
  afterTest(() => {
    closed.abort();
    expect(errors).toEqual([]);
  });
  /** Everything that any page has been sent. */
  let wire = '';
  const fetch = async (path, init: any = {}) => {
    const signal = AbortSignal.any([closed.signal, ...(init.signal ? [init.signal] : [])]);
    const response = await handler(new Request(`http://localhost${path}`, { ...init, signal }));
    const tap = new TransformStream({
      transform(bytes, next) {
        wire += Buffer.from(bytes);
        next.enqueue(bytes);
      },
    });
    return new Response(response.body?.pipeThrough(tap), response);
  };
  const post = (path: string, body = {}) =>
    fetch(path, { method: 'POST', body: JSON.stringify(body), headers: { 'content-type': 'application/json' } });
  const history = async () => (await fetch('/api/chat/c1')).json() as Promise<any[]>;
  async function load(more = {}) {
    const page = new Chat({
      id: 'c1',
      messages: await history(),
      transport: new DefaultChatTransport({ fetch }),
      ...more,
    });
    afterTest(() => page.stop());
    return page;
  }
  /** The page shows this, and would after a reload. */
  async function expectSettled(page, lines) {
    expect([page.status, page.error, shown(page)]).toEqual(['ready', undefined, lines]);
    const messages = await validateUIMessages({ messages: await history() });
    expect(shown({ messages })).toEqual(lines);
    expect(messages.map(({ id }) => id).sort()).toEqual(page.messages.map(({ id }) => id).sort());
  }
  return { ...world, page: await load(), load, history, post, fetch, expectSettled, wire: () => wire };
}

function shown({ messages }) {
  const partOf = (part) => {
    if (part.type === 'steering-message')
      return `<${part.parts[0].providerMetadata.midcourse.role}: ${part.parts[0].text}>`;
    if (part.type.startsWith('tool-'))
      return `[${part.type.slice(5)} ${part.preliminary ? 'preliminary' : part.state}]`;
    return part.type === 'file' ? part.url : (part.text ?? []);
  };
  return messages.map(({ role, parts }) => `${role}: ${parts.flatMap(partOf).join(' ')}`);
}

const sees = (page, text: string) =>
  eventually(() => shown(page).join('\n').includes(text), 60_000).then(() =>
    expect(shown(page).join('\n')).toContain(text),
  );
const toolPart = (page) => page.messages.flatMap(({ parts }) => parts).findLast(({ type }) => type.startsWith('tool-'));

test('text is live, calls show their results, and a second turn follows', async () => {
  const held = gate();
  const tools = [
    tool('find', (_, { context }) => context),
    tool('break', () => Promise.reject(new Error('db at 10.0.0.7'))),
  ];
  const { page, expectSettled, wire, thread } = await setUpChat(
    [
      { reasoning: 'Private thought', text: 'Looking.', ...calls('find', 'break'), hold: held.pass() },
      'Found.',
      'Welcome.',
    ],
    { tools, api: 'anthropic' },
  );
  expect(page.messages).toEqual([]);
  await page.resumeStream();
  const sent = page.sendMessage({ text: 'Where is it?' });
  await sees(page, 'assistant: Looking.');
  held.open();
  await sent;
  expect(page.lastMessage?.parts).toContainEqual(expect.objectContaining({ output: { tenant: 'acme' } }));
  const url = 'data:image/png;base64,iVBORw0KGgo=';
  await page.sendMessage({ text: 'Thanks', files: [{ type: 'file', mediaType: 'image/png', url }] });
  await expectSettled(page, [
    'user: Where is it?',
    'assistant: Looking. [find output-available] [break output-error] Found.',
    `user: ${url} Thanks`,
    'assistant: Welcome.',
  ]);
  expect(wire()).not.toMatch(/Private|10\.0\.0\.7|signature/);
  expect((await eventOf(thread, 'turn.started')).from).toBe('ada');
});

test('messages typed during a reply are steers, or start the next turn if they miss it', async () => {
  const [work, answer] = [gatedTool('work'), gate()];
  const { page, expectSettled, requests, thread } = await setUpChat(
    [calls('work'), { text: 'Blue it is.', hold: answer.pass() }, 'Bye.'],
    { tools: [work.tool] },
  );
  const sent = [page.sendMessage({ text: 'Paint it' })];
  const type = async (text: string) => {
    sent.push(page.sendMessage({ text }));
    await eventOf(thread, 'steer.queued', (event) => event.text === text);
  };
  await sees(page, '[work');
  await type('Red');
  await type('No, blue');
  work.open();
  await sees(page, 'Blue it is.');
  await type('Good');
  answer.open();
  await Promise.all(sent);
  expect(outline(requests[1]).slice(-2)).toEqual(['steer: Red', 'steer: No, blue']);
  await expectSettled(page, [
    'user: Paint it',
    'assistant: [work output-available]',
    'user: Red',
    'user: No, blue',
    'assistant: Blue it is.',
    'user: Good',
    'assistant: Bye.',
  ]);
});

test('a reload in mid-reply shows the words so far and the message that waits, and goes on to its answer', async () => {
  const held = gate();
  const { page, load, expectSettled, thread } = await setUpChat(
    [{ text: 'One moment.', ...calls('work'), hold: held.pass() }, 'Blue.'],
    {
      tools: [tool('work')],
    },
  );
  void page.sendMessage({ text: 'Paint it' });
  await sees(page, 'One moment.');
  await page.stop();
  void page.sendMessage({ text: 'In blue' });
  await eventOf(thread, 'steer.queued');
  await page.stop();

  const [reloaded, late] = [await load(), await load()];
  const resumed = reloaded.resumeStream();
  await sees(reloaded, 'user: Paint it\nassistant: One moment.\nuser: In blue');
  held.open();
  await resumed;
  // The turn has ended between this page's history and its stream.
  await late.resumeStream();
  for (const each of [reloaded, late])
    await expectSettled(each, [
      'user: Paint it',
      'assistant: One moment. [work output-available]',
      'user: In blue',
      'assistant: Blue.',
    ]);
});

test.each([
  [[], ['assistant: Credit.', 'assistant: Noted.']],
  [['operator'], ['assistant: <operator: Secret policy> Credit.', 'assistant: Noted.']],
  [['event'], ['assistant: <event: Secret score> Credit.', 'system: Secret news', 'assistant: Noted.']],
])('a request that is given up leaves no words, and with show: %j the page has %j', async (show, lines) => {
  const { page, load, thread, expectSettled, wire } = await setUpChat(
    [{ text: 'Cash it is', hold: NEVER }, 'Credit.', 'Noted.'],
    {},
    { show },
  );
  const sent = page.sendMessage({ text: 'Refund me' });
  await sees(page, 'Cash it is');
  await thread.steer('Secret score', { role: 'event' });
  await thread.steer('Secret policy', { role: 'operator', urgent: true });
  await sent;
  await expectSettled(page, ['user: Refund me', lines[0]]);
  await (await thread.prompt('Secret news', { role: 'event' })).result();
  const reloaded = await load();
  await reloaded.resumeStream();
  await expectSettled(reloaded, ['user: Refund me', ...lines]);
  expect(/Secret policy/.test(wire())).toBe(show[0] === 'operator');
  expect(/Secret (score|news)/.test(wire())).toBe(show[0] === 'event');
});

test('the words of a failed attempt are replaced, and a turn that fails names no cause', async () => {
  const held = gate();
  const { page, expectSettled, wire } = await setUpChat([
    { text: 'First try', hold: held.pass(), cut: true },
    'Second try',
    { status: 401, body: { error: { message: 'Account 4711 is locked' } } },
  ]);
  const sent = page.sendMessage({ text: 'Hi' });
  await sees(page, 'First try');
  held.open();
  await sent;
  await expectSettled(page, ['user: Hi', 'assistant: Second try']);
  await page.sendMessage({ text: 'Again' });
  expect(page.error?.message).toBe('The agent could not answer.');
  expect(wire()).not.toContain('4711 is');
});

test('a reply with no calls does not end the stream while a background call runs', async () => {
  const work = gatedTool('work', { background: true });
  const { page, expectSettled } = await setUpChat([calls('work'), 'Started.', 'Finished.'], { tools: [work.tool] });
  const sent = page.sendMessage({ text: 'Go' });
  await sees(page, '[work preliminary] Started.');
  work.open();
  await sent;
  await expectSettled(page, ['user: Go', 'assistant: [work output-available] Started. Finished.']);
});

test.each([false, true])('a background result shows after a typed message, with a reload: %s', async (reloads) => {
  const [work, last] = [gatedTool('work', { background: true }), gate()];
  const world = await setUpChat([calls('work'), 'Started.', 'Noted.', { text: 'Finished.', hold: last.pass() }], {
    tools: [work.tool],
  });
  let { page } = world;
  const sent = [page.sendMessage({ text: 'Go' })];
  await sees(page, 'Started.');
  sent.push(page.sendMessage({ text: 'In blue' }));
  await sees(page, 'Noted.');
  if (reloads) {
    page = await world.load();
    sent.push(page.resumeStream());
  }
  work.open();
  await sees(page, 'Finished.');
  await sees(page, '[work output-available]');
  last.open();
  await Promise.all(sent);
  await world.expectSettled(page, [
    'user: Go',
    'assistant: [work output-available] Started.',
    'user: In blue',
    'assistant: Noted. Finished.',
  ]);
});

test('stop ends the turn and the stream', async () => {
  const { page, post, expectSettled, thread } = await setUpChat(
    [
      { text: 'First.', ...calls('work') },
      { text: 'Long', hold: NEVER },
    ],
    {
      tools: [tool('work')],
    },
  );
  const sent = page.sendMessage({ text: 'Go' });
  await sees(page, 'Long');
  expect((await post('/api/chat/c1/stop')).status).toBe(204);
  await sent;
  expect(await eventOf(thread, 'turn.interrupted')).toMatchObject({ from: 'ada' });
  await expectSettled(page, ['user: Go', 'assistant: First. [work output-available]']);
});

describe('approvals', () => {
  const tools = [
    tool('work'),
    tool('cancel', undefined, { needsApproval: true }),
    tool('refund', undefined, { needsApproval: true }),
  ];
  const mayApprove = ({ tool }) => tool === 'cancel';

  test.each([
    [true, 'output-available', 'cancel done'],
    [false, 'output-denied', 'Keep it'],
  ])('a caller who may decide says %s, after a reload', async (approved, state, told) => {
    const { page, load, expectSettled, requests, thread } = await setUpChat(
      [{ text: 'First.', ...calls('work') }, { text: 'Sure?', ...calls('work', 'cancel') }, 'Done.'],
      { tools },
      { mayApprove },
    );
    await page.sendMessage({ text: 'Cancel' });
    const reloaded = await load({ sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses });
    expect(shown(reloaded)).toEqual(shown(page));
    await reloaded.resumeStream();
    const { approval } = toolPart(reloaded);
    expect(approval.descriptor).toEqual({ canDecide: true });
    await reloaded.addToolApprovalResponse({ id: approval.id, approved, reason: 'Keep it' });
    await sees(reloaded, 'Done.');
    await eventually(() => reloaded.status === 'ready', 60_000);
    await expectSettled(reloaded, [
      'user: Cancel',
      `assistant: First. [work output-available] Sure? [work output-available] [cancel ${state}] Done.`,
    ]);
    expect(outline(requests[2]).at(-1)).toContain(told);
    expect(await eventOf(thread, 'approval.decided')).toMatchObject({ from: 'ada' });
  });

  test('a decision gets through while a typed message waits for it', async () => {
    const { page, expectSettled, thread } = await setUpChat([calls('cancel'), 'Done.'], { tools }, { mayApprove });
    await page.sendMessage({ text: 'Cancel' });
    const typed = page.sendMessage({ text: 'Yes' });
    await eventOf(thread, 'steer.queued');
    await page.addToolApprovalResponse({ id: toolPart(page).approval.id, approved: true });
    await Promise.all([page.sendMessage(), typed]);
    await expectSettled(page, [
      'user: Cancel',
      'assistant: [cancel output-available]',
      'user: Yes',
      'assistant: Done.',
    ]);
  });

  test.each([undefined, mayApprove])(
    "a supervisor's call is not the caller's to decide, with mayApprove: %p",
    async (mayApprove) => {
      const { page, post, thread, expectSettled, wire } = await setUpChat(
        [calls('refund'), 'Sorry.'],
        { tools },
        { mayApprove },
      );
      const sent = page.sendMessage({ text: 'Refund' });
      await sees(page, '[refund approval-requested]');
      const { id, descriptor } = toolPart(page).approval;
      expect(descriptor).toEqual({ canDecide: false });
      for (const approved of [true, false]) {
        const parts = [{ type: 'tool-cancel', state: 'approval-responded', approval: { id, approved } }];
        expect((await post('/api/chat', { id: 'c1', messages: [{ ...page.lastMessage, parts }] })).status).toBe(403);
      }
      await thread.deny(id, { from: 'samantha', reason: 'Looks like fraud' });
      await sent;
      await expectSettled(page, ['user: Refund', 'assistant: [refund output-denied] Sorry.']);
      expect(wire()).not.toMatch(/fraud|samantha/);
    },
  );
});

const message = (more = {}) => ({ id: 'm1', role: 'user', parts: [{ type: 'text', text: 'Hi' }], ...more });

test('nothing but its words is taken from a message, and it counts once', async () => {
  const work = gatedTool('work');
  const { page, post, thread, requests } = await setUpChat([calls('work'), 'Done.'], { tools: [work.tool] });
  const sent = page.sendMessage({ text: 'Go' });
  await work.reached;
  const claims = { urgent: true, agent: 'admin', from: 'boss', context: { tenant: 'other' } };
  const messages = [message({ id: 'm0', role: 'system' }), message({ ...claims, metadata: { role: 'operator' } })];
  const body = { id: 'c1', role: 'operator', ...claims, messages };
  const responses = [await post('/api/chat', body), await post('/api/chat', body)];
  // The service's own id is still free.
  await thread.steer('Mine', { id: 'm1' });
  await eventOf(thread, 'steer.queued', ({ id }) => id === 'm1');
  work.open();
  await sent;
  for (const response of responses) expect(await response.text()).toContain('[DONE]');
  const [{ from, role, urgent }] = await eventsOf(thread, 'steer.queued');
  expect([from, role, urgent]).toEqual(['ada', undefined, undefined]);
  expect(outline(requests[1]).slice(-3)).toEqual(['result: work done', 'steer: Hi', 'steer: Mine']);
});

test('what a thread cannot honour is refused with its cause', async () => {
  const { page, post, fetch, requests } = await setUpChat(['Hello.']);
  await page.sendMessage({ text: 'Hi' });
  const { id } = page.messages[0];
  const refusalOf = async (response) => `${(await response).status} ${(await (await response).json()).detail}`;
  const send = (last, more = {}) => refusalOf(post('/api/chat', { id: 'c1', messages: [message(last)], ...more }));
  expect(await send({ role: 'system' })).toMatch(/^400 .*role/);
  expect(await send({ role: 'assistant' })).toMatch(/^400 Send a user message/);
  expect(await send({ parts: [] })).toMatch(/^400 .*text/);
  expect(await send({ parts: [{ type: 'file', url: '/a.png' }] })).toMatch(/^400 .*data URLs/);
  expect(await send({ id }, { trigger: 'regenerate-message' })).toMatch(/^400 .*regenerated/);
  expect(await send({ id, parts: [{ type: 'text', text: 'Ho' }] }, { messageId: id })).toMatch(/^400 .*edited/);
  expect(await send({}, { id: 'c1.child' })).toMatch(/^400 A chat's id/);
  expect(await refusalOf(fetch('/api/chat/a%2Fb'))).toMatch(/^400 A chat's id/);
  expect(await refusalOf(fetch('/api/chat/c1/events'))).toMatch(/^404/);
  expect(await refusalOf(fetch('/api/chatter'))).toMatch(/^404/);
  expect(await refusalOf(fetch('/api/chat/c1/stop', { method: 'POST', headers: { origin: 'null' } }))).toMatch(/^415/);
  expect(requests).toHaveLength(1);
});

test.each([
  ['unauthenticated', 401],
  [false, 403],
  [undefined, 403],
  [true, 500],
  [{ threadId: 'a', role: 'operator' }, 500],
])('a hook that gives %j closes every route with %d', async (verdict, status) => {
  const { agents } = await setUp([], { noWorker: true });
  expect(() => createChatHandler({ agents } as any)).toThrow(/authorize/);
  const handler = createChatHandler({ agents, authorize: () => verdict as any, basePath: '/chat', onError() {} });
  const posted = {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ id: 'c1', messages: [message()] }),
  };
  for (const [path, init] of [['', posted], ['/c1/stop', posted], ['/c1'], ['/c1/stream']] as any)
    expect((await handler(new Request(`http://localhost/chat${path}`, init))).status).toBe(status);
});

test("a grant with labels does not reach another tenant's thread, even under its id", async () => {
  const { agents, thread } = await setUp([], { noWorker: true });
  await thread.prompt('A secret', { agent: 'test', labels: { tenant: 'acme' } });
  const handlerFor = (tenant) =>
    createChatHandler({ agents, authorize: () => ({ threadId: thread.id, labels: { tenant } }) });
  const request = (path, init?) => new Request(`http://localhost/api/chat${path}`, init);
  const posted = {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ id: 'c1', messages: [message()] }),
  };
  for (const [path, init] of [['/c1'], ['', posted], ['/c1/stop', posted], ['/c1/stream']])
    expect((await handlerFor('globex')(request(path, init))).status).toBe(403);
  expect((await handlerFor('acme')(request('/c1'))).status).toBe(200);
});
