import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { defineTool, jsonSchemaOf } from '../../src/agents/define-tool.js';
import { mcp } from '../../src/tools/index.js';
import { callerOf, folderWith, gate } from './helpers.js';

const EVERYTHING = require.resolve('@modelcontextprotocol/server-everything/dist/index.js');
const FILESYSTEM = require.resolve('@modelcontextprotocol/server-filesystem/dist/index.js');
const LONG = 'ref__trigger-long-running-operation';

let server: ChildProcess;
let port = 0;
async function start() {
  server = fork(EVERYTHING, ['streamableHttp'], {
    execArgv: ['--require', join(__dirname, 'servers/loopback.cjs')],
    env: { PORT: String(port) },
    stdio: 'ignore',
  });
  [port] = await once(server, 'message');
}
async function kill() {
  if (server.kill('SIGKILL')) await once(server, 'exit');
}
beforeAll(start);
afterAll(kill);

const overHttp = () => mcp({ name: 'ref', url: `http://127.0.0.1:${port}/mcp` });
const overStdio = (env = {}) => mcp({ name: 'ref', command: process.execPath, args: [EVERYTHING], env });

describe.each([
  ['stdio', overStdio],
  ['HTTP', overHttp],
])('server-everything over %s', (_, create) => {
  let source;
  let call;
  beforeAll(async () => {
    source = create();
    call = callerOf(await source.tools());
  });
  afterAll(() => source.close());

  test('lists valid tools with their schemas, and trusts no hint', async () => {
    const tools = (await source.tools()).map(defineTool);
    expect(tools.filter((tool) => tool.trusted || tool.idempotent || tool.inline)).toEqual([]);
    expect(jsonSchemaOf(tools.find((tool) => tool.name === 'ref__get-sum').input)).toMatchObject({
      properties: { a: { type: 'number' } },
      required: ['a', 'b'],
    });
  });

  test('gives text, images, resources, structured content and errors', async () => {
    expect(await call('ref__echo', { message: 'é' })).toBe('Echo: é');
    expect((await call('ref__get-tiny-image')).images).toEqual([{ mediaType: 'image/png', data: expect.any(String) }]);
    expect(await call('ref__get-resource-links', { count: 1 })).toMatch(/\[Resource .* at demo:/);
    expect(await call('ref__get-resource-reference', { resourceType: 'Blob' })).toMatch(
      /\[Resource demo:.*\nResource 1/,
    );
    expect(JSON.parse(await call('ref__get-structured-content', { location: 'Chicago' }))).toHaveProperty('humidity');
    await expect(call('ref__get-sum', { a: 'one' })).rejects.toThrow(/expected number/);
  });

  test('shows progress, and goes on after a cancelled call', async () => {
    const progress = gate();
    const abort = new AbortController();
    const result = call(LONG, { duration: 1, steps: 10 }, { signal: abort.signal, progress: progress.open });
    expect(await progress.opened).toBe('1/10\n');
    abort.abort(new Error('interrupted'));
    await expect(result).rejects.toThrow('interrupted');
    expect(await call('ref__echo', { message: 'on' })).toBe('Echo: on');
  });

  test("a call outlasts the SDK's own timeout", async () => {
    jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'] });
    try {
      const progress = gate();
      const result = call(LONG, { duration: 0.4, steps: 2 }, { progress: progress.open });
      await progress.opened;
      jest.advanceTimersByTime(3_600_000);
      expect(await result).toMatch(/completed/);
    } finally {
      jest.useRealTimers();
    }
  });
});

test('an HTTP server that dies fails the call under way, keeps its list, and serves again once it is back', async () => {
  const source = overHttp();
  const tools = await source.tools();
  const call = callerOf(tools);
  const progress = gate();
  const result = call(LONG, { duration: 100, steps: 1000 }, { progress: progress.open }).catch((error) => error);
  await progress.opened;
  await kill();
  expect((await result).message).toMatch(/may or may not have taken effect/);
  expect((await source.tools()).length).toBeGreaterThanOrEqual(tools.length);
  await expect(call('ref__echo', { message: 'x' })).rejects.toThrow(/"ref" is not available.*ECONNREFUSED/);
  await start();
  const echoes = await Promise.all(['a', 'b', 'c'].map((message) => call('ref__echo', { message })));
  expect(echoes).toEqual(['Echo: a', 'Echo: b', 'Echo: c']);
  await source.close();
});

test('a subprocess gets only the variables named for it, and cannot echo a credential into history', async () => {
  process.env.SOME_API_KEY = 'not for the server';
  const source = overStdio({ REGION: 'somewhere-north', ITS_TOKEN: 'a-long-secret-value', UNSET: undefined });
  const env = JSON.parse(await callerOf(await source.tools())('ref__get-env'));
  await source.close();
  expect(env).toMatchObject({ REGION: 'somewhere-north', ITS_TOKEN: '[hidden]' });
  expect(env).not.toHaveProperty('SOME_API_KEY');
  expect(env).not.toHaveProperty('UNSET');
});

test('server-filesystem', async () => {
  const root = folderWith({ 'a.txt': 'hello' });
  const source = mcp({ name: 'fs', command: process.execPath, args: [FILESYSTEM, root] });
  const call = callerOf((await source.tools()).map(defineTool));
  try {
    expect(await call('fs__read_text_file', { path: join(root, 'a.txt') })).toBe('hello');
    await expect(call('fs__read_text_file', { path: join(root, 'none') })).rejects.toThrow(/ENOENT/);
  } finally {
    await source.close();
  }
});
