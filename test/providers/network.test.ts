import dns from 'node:dns';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { inspect } from 'node:util';
import { proxyFor } from '../../src/system/proxy.js';
import { APIS } from '../support/model-server/index.js';
import { ask, failureOf, serve } from './harness.js';

const cleanUps: (() => void)[] = [];
let hosts = 0;
/** A route is chosen once for each origin. */
const newHost = () => `model${hosts++}.invalid`;
const setVariables = (variables: object) => jest.replaceProperty(process, 'env', { ...variables });

beforeEach(() => {
  const unknown = Object.assign(new Error('not found'), { code: 'ENOTFOUND' });
  const { lookup } = dns;
  jest
    .spyOn(dns, 'lookup')
    .mockImplementation(((host: string, options: any, done: any) =>
      host === '127.0.0.1' ? lookup(host, options, done) : process.nextTick(done, unknown)) as any);
});

afterEach(() => {
  jest.restoreAllMocks();
  for (const cleanUp of cleanUps.splice(0)) cleanUp();
});

/** Passes every request on to one server, and answers each CONNECT with `tunnelAnswer`. */
async function relayTo(origin: string, tunnelAnswer = 'HTTP/1.1 403 Forbidden\r\n\r\n') {
  const seen: { url?: string; credentials?: string }[] = [];
  const used = new WeakSet();
  const relay = { seen, address: '', drops: 'none' as 'none' | 'reused' | 'all' };
  const server = createServer((incoming, outgoing) => {
    const { url, method, headers, socket } = incoming;
    seen.push({ url, credentials: headers['proxy-authorization'] });
    if (relay.drops === 'all' || (relay.drops === 'reused' && used.has(socket))) return void socket.destroy();
    used.add(socket);
    const onward = request(origin + new URL(String(url), origin).pathname, { method, headers }, (response) => {
      response.pipe(outgoing.writeHead(Number(response.statusCode), response.headers));
    });
    incoming.pipe(onward);
  }).on('connect', ({ url, headers }, socket) => {
    seen.push({ url, credentials: headers['proxy-authorization'] });
    socket.on('error', () => {}).end(tunnelAnswer);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUps.push(() => server.close().closeAllConnections());
  relay.address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return relay;
}

describe.each(APIS)('%s', (api) => {
  test('goes through HTTP_PROXY, with its credentials', async () => {
    const server = await serve();
    const proxy = await relayTo(server.origin);
    const host = newHost();
    setVariables({ HTTP_PROXY: `http://me:secret@${proxy.address}` });
    expect((await ask(server.model(api, { baseURL: `http://${host}/v1` }))).text).toBe('Done.');
    expect(proxy.seen).toEqual([
      { url: expect.stringContaining(`http://${host}/v1/`), credentials: `Basic ${btoa('me:secret')}` },
    ]);
  });

  test('asks HTTPS_PROXY for a tunnel, and names its refusal', async () => {
    const server = await serve();
    const proxy = await relayTo(server.origin);
    const host = newHost();
    setVariables({ https_proxy: `me:secret@${proxy.address}` });
    const failure = await failureOf(ask(server.model(api, { baseURL: `https://${host}/v1` })));
    expect(proxy.seen).toMatchObject([{ url: `${host}:443` }]);
    expect(failure).toMatchObject({ kind: 'unreachable', message: expect.stringMatching(/403.*HTTPS_PROXY/) });
    expect(inspect(failure)).not.toContain('secret');
  });

  test.each(['directly', 'by proxy'])('%s, a kept-alive connection that closes is replaced at once', async (route) => {
    const server = await serve();
    const relay = await relayTo(server.origin);
    setVariables({ HTTP_PROXY: relay.address });
    const model = server.model(api, { baseURL: `http://${route === 'directly' ? relay.address : newHost()}/v1` });
    relay.drops = 'reused';
    for (let asked = 0; asked < 4; asked++) expect((await ask(model)).text).toBe('Done.');
    expect(server.requests).toHaveLength(4);
    expect(relay.seen.length).toBeGreaterThan(4);

    relay.drops = 'all';
    await expect(ask(model)).rejects.toMatchObject({ kind: 'transient' });
  });
});

test('a proxy that hangs up on a tunnel fails the request', async () => {
  const server = await serve();
  const proxy = await relayTo(server.origin, '');
  setVariables({ HTTPS_PROXY: proxy.address });
  const failure = await failureOf(ask(server.model('chat', { baseURL: `https://${newHost()}/v1` })));
  expect(failure.kind).toBe('transient');
  expect(proxy.seen).toHaveLength(1);
});

test("a refusal that quotes the proxy's password is shown without it", async () => {
  const server = await serve([{ status: 403, body: 'Denied for me:s3cr@t!' }]);
  const proxy = await relayTo(server.origin);
  setVariables({ HTTP_PROXY: `http://me:s3cr%40t!@${proxy.address}` });
  const failure = await failureOf(ask(server.model('chat', { baseURL: `http://${newHost()}/v1` })));
  expect(failure.message).toContain('Denied for me:[redacted]');
});

test('a proxy of another kind is refused by name', async () => {
  const server = await serve();
  setVariables({ HTTPS_PROXY: 'socks5://me:secret@proxy.invalid' });
  const failure = await failureOf(ask(server.model('chat', { baseURL: `https://${newHost()}/v1` })));
  expect(failure).toMatchObject({ kind: 'unreachable', message: expect.stringContaining('HTTPS_PROXY is not') });
  expect(failure.message).not.toContain('secret');
});

test.each([
  ['https://api.acme.invalid', '', true],
  ['https://api.acme.invalid', 'other.invalid, ACME.invalid', false],
  ['https://api.acme.invalid', '.acme.invalid', false],
  ['https://api.acme.invalid', '*.acme.invalid', false],
  ['https://api.acme.invalid', 'me.invalid', true],
  ['https://api.acme.invalid', 'acme.invalid:443', false],
  ['https://api.acme.invalid', 'acme.invalid:8443', true],
  ['https://api.acme.invalid', '*', false],
  ['https://192.0.2.7', '192.0.2.0/24', false],
  ['https://192.0.2.7', '192.0.2.128/25,2001:db8::/32', true],
  ['https://[2001:db8::1]', '2001:db8::/32', false],
  ['https://localhost:8080', '', false],
  ['https://127.0.0.2', '', false],
  ['https://[::1]', '', false],
  ['http://api.acme.invalid', '', false],
])('%s with NO_PROXY=%s is proxied: %s', (address, NO_PROXY, isProxied) => {
  setVariables({ HTTPS_PROXY: 'proxy.invalid:3128', NO_PROXY });
  expect(proxyFor(new URL(address))?.href).toBe(isProxied ? 'http://proxy.invalid:3128/' : undefined);
});
