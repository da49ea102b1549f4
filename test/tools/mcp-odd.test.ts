import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { defineTool } from '../../src/agents/define-tool.js';
import { mcp } from '../../src/tools/index.js';
import { toolName } from '../../src/tools/mcp/convert.js';
import { listedSchema } from '../../src/tools/mcp/listed-schema.js';
import { callerOf, folderWith, gate, isRunning, PNG, until } from './helpers.js';

const ODD = join(__dirname, 'servers/odd-server.cjs');
const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

function open(config) {
  const source = mcp({ name: 'odd', ...config });
  cleanups.push(source.close);
  const call = async (tool, input?, context?) => callerOf(await source.tools())(`odd__${tool}`, input, context);
  return { source, call };
}

function odd(options = {}) {
  const cwd = folderWith();
  const calls = () => readFileSync(join(cwd, 'calls'), 'utf8');
  return { cwd, calls, ...open({ command: process.execPath, args: [ODD], cwd, ...options }) };
}

describe('over stdio', () => {
  test('reads every page, makes names legal, and follows changes', async () => {
    const { source, call } = odd();
    const tools = (await source.tools()).map(defineTool);
    const names = tools.map(({ name }) => name);
    expect(names).toEqual([...new Set(names)].sort());
    expect(names).toHaveLength(12);
    const altered = await Promise.all(names.filter((n) => /_[\da-f]{8}$/.test(n)).map((n) => callerOf(tools)(n)));
    expect(altered.sort()).toEqual(['a.b', 'a/b', 'x'.repeat(80), 'x'.repeat(81), '天気']);
    await call('grow');
    await until(async () => (await source.tools()).length === 13);
    expect(await call('grown')).toBe('grown');
  });

  test("options see the server's own names", async () => {
    const needsApproval = (tool, input) => tool === 'a.b' && input.risky;
    const { source } = odd({ filter: (tool) => tool === 'a.b', needsApproval, timeoutMs: 5, taskQueue: 'q' });
    const tools: any[] = await source.tools();
    expect(tools).toMatchObject([{ timeoutMs: 5, taskQueue: 'q' }]);
    expect([true, false].map((risky) => tools[0].needsApproval({ risky }, {}))).toEqual([true, false]);
  });

  test('odd results', async () => {
    const { call } = odd();
    const image = (data: Buffer) => ({ type: 'image', mimeType: 'image/jpeg', data: data.toString('base64') });
    expect(await call('reply', { content: [image(PNG), image(Buffer.from('<svg/>'))] })).toMatchObject({
      text: '[Image 1: image/jpeg]\n[image/jpeg: 6 bytes that cannot be shown]',
      images: [{ mediaType: 'image/png' }],
    });
    const blob = Buffer.from('%PDF-1.4').toString('base64');
    const pdf = { type: 'resource', resource: { uri: 'file:///a.pdf', blob } };
    expect(await call('reply', { content: [pdf] })).toMatchObject({
      text: '[File 1: file:///a.pdf]',
      images: [{ mediaType: 'application/pdf', data: blob }],
    });
    await expect(call('reply', { content: [image(PNG)], isError: true })).rejects.toThrow('cannot be shown');
    const content = [{ type: 'text', text: 'Found' }];
    expect(await call('reply', { content, structuredContent: { n: 1 } })).toBe('Found\n{"n":1}');
    await expect(call('reply', { content: [], isError: true })).rejects.toThrow('gave no reason');
  });

  test('an oversized answer fails that call alone', async () => {
    const { call } = odd();
    expect((await call('reply', { flood: 50 * 1024 * 1024 })).length).toBe(50 * 1024 * 1024);
    await expect(call('reply', { flood: 65 * 1024 * 1024 })).rejects.toThrow('over the limit of 64 MB');
    expect(await call('a_b')).toBe('a_b');
  });

  test('the server hears of a cancellation', async () => {
    const { call, calls } = odd();
    const abort = new AbortController();
    const progress = () => abort.abort(new Error('interrupted'));
    await expect(call('wait', {}, { signal: abort.signal, progress })).rejects.toThrow('interrupted');
    await until(() => calls() === 'wait\ncancelled\n');
  });

  test('a call that killed the server is not repeated, the list stays, and a later call starts it again', async () => {
    const { source, call, calls, cwd } = odd();
    await expect(call('die')).rejects.toThrow('may or may not have taken effect');
    writeFileSync(join(cwd, 'down'), '');
    await expect(call('pid')).rejects.toThrow('"odd" is not available');
    expect(await source.tools()).toHaveLength(12);
    rmSync(join(cwd, 'down'));
    await call('pid');
    expect(calls()).toBe('die\npid\n');
  });

  test('a server that never started says why, without secrets, and is tried again', async () => {
    const { source, cwd } = odd({ env: { LOGIN: 'hush-hush' } });
    writeFileSync(join(cwd, 'down'), '');
    await expect(source.tools()).rejects.toThrow(/"odd" is not available.*Cannot log in with \[hidden\]/s);
    rmSync(join(cwd, 'down'));
    expect(await source.tools()).toHaveLength(12);
    await expect(odd({ command: 'no-such-program' }).source.tools()).rejects.toThrow('no-such-program ENOENT');
    await expect(odd({ cwd: join(cwd, 'gone') }).source.tools()).rejects.toThrow('gone is not a folder');
  });

  test('close ends even a stubborn server behind a launcher, and its tools start no other', async () => {
    const { source } = odd({ command: 'sh', args: ['-c', '"$@"; exit', 'sh', process.execPath, ODD, '--stubborn'] });
    const call = callerOf(await source.tools());
    const pid = Number(await call('odd__pid'));
    await source.close();
    await until(() => !isRunning(pid));
    await expect(call('odd__pid')).rejects.toThrow('has been closed');
  });
});

describe('over HTTP', () => {
  async function serve(onCall, onResume?, onProbe = (response) => response.writeHead(400).end()) {
    const seen: string[] = [];
    const server = createServer(async (request, response) => {
      if (onResume && request.headers['last-event-id']) return onResume(response);
      if (request.method !== 'POST') return response.writeHead(405).end();
      const { id, method, params } = (await json(request)) as any;
      const answer = (result) =>
        response
          .writeHead(200, { 'content-type': 'application/json', 'mcp-session-id': 'session' })
          .end(JSON.stringify({ jsonrpc: '2.0', id, result }));
      if (id === undefined) return response.writeHead(202).end();
      seen.push(method);
      if (method === 'server/discover') return onProbe(response);
      if (method === 'initialize') return answer({ ...params, serverInfo: params.clientInfo });
      if (method === 'tools/list') return answer({ tools: [{ name: 'go' }] });
      onCall({ request, response, answer, id });
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    cleanups.push(() => server.close().closeAllConnections());
    const url = `http://127.0.0.1:${(server.address() as any).port}/mcp?key=query-secret`;
    const count = (method: string) => seen.filter((each) => each === method).length;
    return { count, ...open({ url, headers: { Authorization: 'Bearer header-secret' } }) };
  }
  const stream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });

  test.each([
    ['500', (response) => response.writeHead(500).end()],
    ['403', (response) => response.writeHead(403).end()],
    ['a page', (response) => response.writeHead(200, { 'content-type': 'text/html' }).end('<p>')],
    ['an empty stream', (response) => stream(response).end()],
    ['a reset', (response) => response.socket.destroy()],
  ])('an older server that answers the new greeting with %s connects', async (_, onProbe) => {
    const { source } = await serve(undefined, undefined, onProbe);
    expect(await source.tools()).toHaveLength(1);
  });

  test('an older server that never answers the new greeting connects', async () => {
    const probed = gate<void>();
    const { source } = await serve(undefined, undefined, () => probed.open());
    jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'] });
    const tools = source.tools();
    await probed.opened;
    jest.advanceTimersByTime(10_000);
    jest.useRealTimers();
    expect(await tools).toHaveLength(1);
  });

  test('an expired session is renewed, and the refused call sent once more', async () => {
    let refusals = 1;
    const { call, count } = await serve(({ response, answer }) =>
      refusals-- > 0 ? response.writeHead(404).end() : answer({ content: [{ type: 'text', text: 'done' }] }),
    );
    expect(await call('go')).toBe('done');
    expect(count('initialize')).toBe(2);
    refusals = 9;
    await expect(call('go')).rejects.toThrow('HTTP 404');
    expect(count('tools/call')).toBe(4);
  });

  test.each([
    ['a reset', ({ request }) => request.socket.destroy()],
    ['a 502', ({ response }) => response.writeHead(502).end()],
    ['a stream that ends early', ({ response }) => stream(response).end(': nothing\n\n')],
    ['a stream that cannot be resumed', ({ response }) => stream(response).end('id: 1\nretry: 1\ndata:\n\n')],
  ])('after %s the call fails and is not repeated', async (_, onCall) => {
    const { call, count } = await serve(onCall);
    await expect(call('go')).rejects.toThrow('may or may not have taken effect');
    expect(count('tools/call')).toBe(1);
  });

  test('a stream that the server can resume is resumed, and the call not repeated', async () => {
    const reply = { jsonrpc: '2.0', id: 0, result: { content: [{ type: 'text', text: 'done' }] } };
    const { call, count } = await serve(
      ({ response, id }) => {
        reply.id = id;
        stream(response).end('id: 1\nretry: 700\ndata:\n\n');
      },
      (response) => stream(response).end(`id: 2\ndata: ${JSON.stringify(reply)}\n\n`),
    );
    expect(await call('go')).toBe('done');
    expect(count('tools/call')).toBe(1);
  });

  test('a cancelled call frees its socket', async () => {
    const arrived = gate<any>();
    const { call } = await serve(({ response }) => arrived.open(response));
    const abort = new AbortController();
    const result = call('go', {}, { signal: abort.signal });
    const closed = once(await arrived.opened, 'close');
    abort.abort(new Error('interrupted'));
    await expect(result).rejects.toThrow('interrupted');
    await closed;
  });

  test('sends the headers, and hides them when the server echoes them', async () => {
    const { call } = await serve(({ request, response }) =>
      response.writeHead(401).end(`Bad ${request.headers.authorization.slice(7)} at ${request.url}`),
    );
    await expect(call('go')).rejects.toThrow(/HTTP 401.*Bad \[hidden\] at \/mcp\?\[hidden\]$/);
  });
});

test('names never collide across servers', () => {
  const pairs = [
    ['a', 'b__c'],
    ['a__b', 'c'],
    ['a_', 'b'],
    ['a', '_b'],
    ['a b', 'c'],
    ['a.b', 'c'],
    ['_', 'temporal_x'],
  ];
  const names = pairs.map(([server, tool]) => toolName(server, tool));
  expect(new Set(names).size).toBe(pairs.length);
  for (const name of names) expect(name).toMatch(/^[a-z][\w-]{0,63}$/);
});

test('a schema that is missing, too large or too deep becomes a small one', () => {
  expect(listedSchema(undefined)).toEqual({ type: 'object', properties: {} });
  const outline = { type: 'object', properties: { a: { type: 'string' } } };
  const large = listedSchema({ properties: { a: { type: 'string', description: 'x'.repeat(40_000) } } });
  expect(large).toEqual({ ...outline, description: expect.stringMatching(/^.{8000,8300}$/) });
  const deep = JSON.parse(`${'{"type":"string","items":'.repeat(5000)}{}${'}'.repeat(5000)}`);
  expect(listedSchema({ properties: { a: deep } })).toEqual(outline);
});
