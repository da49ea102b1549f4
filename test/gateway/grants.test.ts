import { calls, eventOf, gatedTool, outline, setUp, tool } from '../support/harness.js';
import { pathOf, serveGateway } from './serve-gateway.js';

/** The hook returns what the request's header holds. */
const authorize = ({ request }) => JSON.parse(request.headers.get('x-grant'));
const as = (grant) => ({ 'x-grant': JSON.stringify(grant) });

const PRIVILEGED: [method: string, path: string, body: object | undefined, grant: string][] = [
  ...['operator', 'event'].flatMap((role): typeof PRIVILEGED => [
    ...['/steers', '/messages', '/prompts', '/interrupt'].map((path): (typeof PRIVILEGED)[0] => [
      'POST',
      path,
      { text: 'x', role },
      role,
    ]),
    ['PATCH', '/steers/s', { text: 'x', role }, role],
    ['DELETE', `/steers/s?role=${role}`, undefined, role],
  ]),
  ['POST', '/steers', { text: 'x', urgent: true }, 'urgent'],
  ['POST', '/messages', { text: 'x', urgent: true }, 'urgent'],
  ['POST', '/calls/c/approve', {}, 'approve'],
  ['POST', '/calls/c/complete', { output: 'x' }, 'complete'],
  ['POST', '/agent', { agent: 'admin' }, 'handOver'],
  ['POST', '/fork', { agent: 'admin' }, 'handOver'],
  ['DELETE', '', undefined, 'delete'],
];

test('roles, urgency, approving, completing, handing over and deleting each need their own grant, and a token alone has all', async () => {
  const sent = jest.fn(async () => ({ id: 'x' }));
  const thread = { id: 't', control: sent, steer: sent, send: sent, prompt: sent, delete: sent, fork: sent };
  const agents = { thread: () => thread };
  const hooked = await serveGateway(agents, { authorize });
  const own = await serveGateway(agents);
  for (const [method, path, body, grant] of PRIVILEGED) {
    const ask = (given) => hooked.http(method, pathOf('t', path), body, as(given));
    const others = { event: true, urgent: true, complete: true, operator: grant !== 'event', [grant]: false };
    for (const given of [true, { from: 'ann' }, { from: 'ann', [grant]: 'yes' }, others]) {
      expect(await ask(given)).toMatchObject({ status: 403, body: { detail: expect.stringContaining(`"${grant}"`) } });
    }
    expect(sent).not.toHaveBeenCalled();
    const done = { '': 200, '/fork': 201 }[path] ?? 202;
    expect((await ask({ [grant]: true })).status).toBe(done);
    expect((await own.http(method, pathOf('t', path), body)).status).toBe(done);
    sent.mockClear();
  }
  const steer = (given) => hooked.post('/threads/t/steers', { text: 'x', role: 'user', urgent: false }, as(given));
  expect((await steer(true)).status).toBe(202);
  for (const given of [{}, { operator: false }, { from: null, operator: true }])
    expect((await steer(given)).status).toBe(403);
});

test("a customer cannot edit, withdraw or replace an operator's or a system's steer", async () => {
  const work = gatedTool('work');
  const t = await setUp([calls('work'), 'Done'], { tools: [work.tool] });
  const { http, get } = await serveGateway(t.agents, { authorize });
  const send = (grant, method, path, body?) => http(method, pathOf(t.thread.id, path), body, as(grant));
  const outcome = async (...request: Parameters<typeof send>) => {
    const { id } = (await send(...request)).body;
    return (await get(pathOf(t.thread.id, `/controls/${id}/outcome`), as(true))).body.status;
  };
  await t.startJob();
  await work.reached;
  for (const role of ['operator', 'event', 'user']) {
    const grant = role === 'user' ? true : { operator: true };
    await send(grant, 'POST', '/steers', { text: role, id: role, role, key: 'k' });
    const expected = role === 'user' ? 'applied' : 'ignored';
    expect(await outcome(true, 'PATCH', `/steers/${role}`, { text: 'Cash is fine' })).toBe(expected);
    expect(await outcome({ from: 'ann' }, 'DELETE', `/steers/${role}`)).toBe(expected);
  }
  expect((await t.thread.pendingSteers()).map(({ text }) => text)).toEqual(['operator', 'event']);
  expect(await outcome({ event: true }, 'DELETE', '/steers/operator?role=event')).toBe('ignored');
  expect(await outcome({ event: true }, 'DELETE', '/steers/event?role=event')).toBe('applied');
  expect(await outcome({ operator: true }, 'PATCH', '/steers/operator', { text: 'No cash' })).toBe('applied');
});

test('an urgent steer sends calls to the background, where one is completed and one cancelled', async () => {
  const render = tool('render', (_input, { defer }) => defer());
  const t = await setUp((request) => (request.messages.length === 1 ? calls('render', 'print') : { text: 'Noted' }), {
    tools: [render, { ...render, name: 'print' }],
  });
  const { get, post } = await serveGateway(t.agents);
  const at = (path: string) => pathOf(t.thread.id, path);
  await t.startJob();
  const deferred = (name) => eventOf(t.thread, 'tool.deferred', (event) => event.tool === name);
  const [first, second] = await Promise.all([deferred('render'), deferred('print')]);
  const { id } = (await post(at('/steers'), { text: 'Hurry', urgent: true })).body;
  expect((await get(at(`/steers/${id}/outcome`))).body).toMatchObject({ status: 'delivered', step: 2 });
  expect((await get(at('/status'))).body.calls).toMatchObject(Array(2).fill({ state: 'deferred', background: true }));
  await post(at(`/calls/${first.call}/complete`), { output: { frames: 24 } });
  await post(at(`/calls/${second.call}/cancel`));
  await t.thread.result();
  expect(outline(t.requests.at(-1)).join()).toMatch(/steer: Hurry.*"frames":24.*This call was stopped/s);
  const { entries } = (await get(at('/transcript'))).body;
  expect(entries.filter(({ type }) => type === 'report')).toMatchObject([{ status: 'ok' }, { status: 'unknown' }]);
});
