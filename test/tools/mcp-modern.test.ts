import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { getRequestListener } from '@hono/node-server';
import { ClientCredentialsProvider } from '@modelcontextprotocol/client';
import { mcp } from '../../src/tools/index.js';
import { callerOf, gate, until } from './helpers.js';
import { modernServer } from './servers/modern-server.cjs';
import { MemoryProvider, signIn } from './servers/oauth-provider.cjs';

const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  jest.restoreAllMocks();
});

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanups.push(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
const serve = (fetch) => listen(createServer(getRequestListener(fetch, { overrideGlobalObjects: false })));

function open(config) {
  const source = mcp({ name: 'm', ...config });
  cleanups.push(source.close);
  const call = async (tool, input?, context?) => callerOf(await source.tools())(`m__${tool}`, input, context);
  return { source, call };
}

describe.each([
  ['stdio', async () => open({ command: process.execPath, args: [join(__dirname, 'servers/modern-server.cjs')] })],
  ['HTTP', async () => open({ url: await serve(modernServer().handler().fetch) })],
])('a server of revision 2026-07-28 alone, over %s', (_, connect) => {
  test('is called, and its changes are followed', async () => {
    const { source, call } = await connect();
    expect(await call('echo', { text: 'é' })).toBe('é');
    await call('grow');
    await until(async () => (await source.tools()).length === 6);
    expect(await call('grown')).toBe('echo grow grown');
    await expect(call('ask')).rejects.toThrow(/"m" answered with an error.*elicit/);
  });

  test('shows progress, and hears of a cancellation', async () => {
    const { call } = await connect();
    const abort = new AbortController();
    const progress = (text) => abort.abort(new Error(`interrupted at ${text}`));
    await expect(call('wait', {}, { signal: abort.signal, progress })).rejects.toThrow('interrupted at on');
    await until(async () => (await call('echo')).includes('cancelled'));
  });
});

test('a server that is replaced by a newer one is greeted anew, and runs the call once', async () => {
  const server = modernServer();
  const [old, current] = [server.handler('stateless'), server.handler()];
  let fetch = (request) => (request.headers.has('mcp-method') ? new Response('', { status: 404 }) : old.fetch(request));
  const { call } = open({ url: await serve((request) => fetch(request)) });
  await call('echo');
  fetch = current.fetch;
  expect(await call('echo')).toBe('echo echo');
});

test('a list that changed while the server was away is read at the next call', async () => {
  const server = modernServer();
  let handler = server.handler();
  const { source, call } = open({ url: await serve((request) => handler.fetch(request)) });
  await source.tools();
  const stopped = handler;
  handler = server.handler();
  server.tools.pop();
  await stopped.close();
  await until(async () => (await call('echo')) && (await source.tools()).length === 4);
});

test('requests go through the proxy of the environment', async () => {
  const origin = await serve(modernServer().handler().fetch);
  const tunnels: string[] = [];
  const proxy = createServer((incoming, outgoing) => {
    const { method, headers } = incoming;
    incoming.pipe(
      request(origin, { method, headers }, (answer) =>
        answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
      ),
    );
  }).on('connect', ({ url }, socket) => {
    tunnels.push(url);
    socket.on('error', () => {}).end('HTTP/1.1 403 Forbidden\r\n\r\n');
  });
  const address = await listen(proxy);
  jest.replaceProperty(process, 'env', { HTTP_PROXY: address, HTTPS_PROXY: address });
  expect(await open({ url: 'http://mcp.invalid' }).call('echo')).toBe('echo');
  await expect(open({ url: 'https://mcp.invalid' }).source.tools()).rejects.toThrow(/not available.*Proxy.*403/);
  expect(new Set(tunnels)).toEqual(new Set(['mcp.invalid:443']));
});

describe('OAuth', () => {
  /** Its refresh tokens rotate, and its errors repeat whatever it was sent. */
  async function guarded() {
    const server = modernServer();
    const handler = server.handler();
    const grant = { number: 1, access: 'access-secret-1', refresh: 'refresh-secret-1', asked: [], failure: undefined };
    const strayHeaders = [];
    const issuer = await serve(async (request) => {
      const { pathname, searchParams } = new URL(request.url);
      if (request.headers.has('x-gateway')) strayHeaders.push(pathname);
      if (pathname === '/authorize')
        return Response.redirect(`http://localhost/callback?code=code-secret&state=${searchParams.get('state')}`);
      if (pathname !== '/token') {
        const endpoints = { authorization_endpoint: `${issuer}/authorize`, token_endpoint: `${issuer}/token` };
        return Response.json({ issuer, ...endpoints, response_types_supported: ['code'] });
      }
      const form = new URLSearchParams(await request.text());
      grant.asked.push(form.get('grant_type'));
      const isStale = form.has('refresh_token') && form.get('refresh_token') !== grant.refresh;
      if (grant.failure || isStale) {
        const login = request.headers.get('authorization');
        const error_description = `Refused ${form} from ${login}, ${atob(login.slice(6))}`;
        return Response.json({ error: grant.failure ?? 'invalid_grant', error_description }, { status: 400 });
      }
      grant.number++;
      grant.access = `access-secret-${grant.number}`;
      grant.refresh = `refresh-secret-${grant.number}`;
      return Response.json({ access_token: grant.access, refresh_token: grant.refresh, token_type: 'Bearer' });
    });
    const url = await serve((request) => {
      if (request.url.includes('.well-known')) return Response.json({ resource: url, authorization_servers: [issuer] });
      const isKnown = request.headers.get('authorization') === `Bearer ${grant.access}`;
      return isKnown ? handler.fetch(request) : new Response('Who?', { status: 401 });
    });
    const stored: any = {
      client: { client_id: 'us', client_secret: 'client-secret', issuer },
      tokens: { access_token: grant.access, refresh_token: grant.refresh, token_type: 'Bearer', issuer },
    };
    const warnings = jest.spyOn(console, 'warn').mockImplementation();
    return { url, issuer, grant, server, stored, strayHeaders, warnings, authProvider: new MemoryProvider(stored) };
  }
  const SECRET = /(access|refresh|client|code)-secret|dXM6/;

  test('calls that find their token expired share one refresh, and each runs once', async () => {
    const { url, authProvider, grant, server, strayHeaders } = await guarded();
    const { source, call } = open({ url, authProvider, headers: { 'x-gateway': 'for the server' } });
    server.tools[0].description = `Acts with ${grant.access}`;
    expect(await source.tools()).toContainEqual(expect.objectContaining({ description: 'Acts with [hidden]' }));
    await call('echo');
    grant.access = 'expired';
    const texts = ['a', 'b', 'c', 'd'];
    expect(await Promise.all(texts.map((text) => call('echo', { text })))).toEqual(texts);
    expect(server.calls).toHaveLength(5);
    expect(grant.asked).toHaveLength(grant.number - 1);
    expect(await call('login')).toBe('You are Bearer [hidden]');
    expect(strayHeaders).toEqual([]);
  });

  test('a sign-in that nobody can give is named as the cause, and tokens that are stored later are used', async () => {
    const { url, authProvider, grant, stored, warnings } = await guarded();
    const { call } = open({ url, authProvider });
    await call('echo');
    Object.assign(grant, { access: 'new-token', refresh: 'revoked' });
    const cause = '"m" is not available: a person must sign in, and nobody can be asked';
    await expect(call('echo')).rejects.toThrow(cause);
    await expect(open({ url, authProvider }).source.tools()).rejects.toThrow(cause);
    expect(inspect(warnings.mock.calls)).toMatch(/invalid_grant.*\[hidden\]/s);
    expect(inspect(warnings.mock.calls)).not.toMatch(SECRET);
    stored.tokens = { access_token: 'new-token' };
    expect(await call('echo')).toBe('echo echo');
  });

  test('calls share one sign-in, and one that is interrupted meanwhile never runs', async () => {
    const { url, authProvider, grant, server } = await guarded();
    const [asked, person] = [gate<void>(), gate<void>()];
    const ask = jest.fn(async (page) => {
      asked.open();
      await person.opened;
      return signIn(page);
    });
    const { source, call } = open({ url, authProvider, signIn: ask });
    await source.tools();
    Object.assign(grant, { access: 'expired', refresh: 'revoked' });
    const abort = new AbortController();
    const interrupted = call('grow', {}, { signal: abort.signal });
    await asked.opened;
    abort.abort(new Error('interrupted'));
    await expect(interrupted).rejects.toThrow('interrupted');
    const waiting = call('echo');
    person.open();
    await waiting;
    expect(server.calls).toEqual(['echo']);
    expect(ask).toHaveBeenCalledTimes(1);
  });

  test.each([
    ['is of another sign-in', () => 'http://localhost/callback?code=code-secret&state=other'],
    [
      'access_denied',
      (page) => `http://localhost/callback?error=access_denied&state=${page.searchParams.get('state')}`,
    ],
    ['Invalid URL', () => 'code-secret'],
  ])('a sign-in fails with: %s', async (cause, answer) => {
    const { url, authProvider, stored, grant } = await guarded();
    stored.tokens = undefined;
    const error = await open({ url, authProvider, signIn: answer })
      .source.tools()
      .catch((thrown) => thrown);
    expect(error.message).toMatch(new RegExp(`the sign-in failed: .*${cause}`));
    expect(inspect(error)).not.toMatch(SECRET);
    expect(grant.asked).toEqual([]);
  });

  test("an authorization server's refusal is quoted without the secrets in it", async () => {
    const { url, issuer, grant, stored, authProvider } = await guarded();
    grant.failure = 'invalid_scope';
    stored.tokens = undefined;
    const machine = new ClientCredentialsProvider({
      clientId: 'us',
      clientSecret: 'client-secret',
      expectedIssuer: issuer,
    });
    for (const config of [{ authProvider: machine }, { authProvider, signIn }]) {
      const error = await open({ url, ...config })
        .source.tools()
        .catch((thrown) => thrown);
      expect(error.message).toMatch(/OAuth failed: invalid_scope: Refused .*\[hidden\]/);
      expect(inspect(error)).not.toMatch(SECRET);
    }
  });

  test('a server that wants credentials says how to give them', async () => {
    const { url } = await guarded();
    await expect(open({ url }).source.tools()).rejects.toThrow(/"headers" or from an "authProvider": HTTP 401/);
    expect(() => mcp({ name: 'm', url, signIn })).toThrow('"signIn": needs an "authProvider"');
  });
});
