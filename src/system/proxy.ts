import { BlockList, isIP } from 'node:net';
import { unescape as decode } from 'node:querystring';
import type { Dispatcher, RequestInit as UndiciInit } from 'undici';

const NEVER_PROXIED = ['localhost', '127.0.0.0/8', '::1', '0.0.0.0'];

/** The proxy that the environment names for an address. The variables are read as curl reads them. */
export function proxyFor(target: URL): URL | undefined {
  const name = target.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const setting = variable(name);
  if (!setting) return undefined;
  const exceptions = [...NEVER_PROXIED, ...(variable('NO_PROXY').match(/[^\s,]+/g) ?? [])];
  if (exceptions.some((exception) => covers(exception.toLowerCase(), target))) return undefined;
  const proxy = addressIn(setting);
  if (proxy?.protocol === 'http:' || proxy?.protocol === 'https:') return proxy;
  // The value is not quoted, since it may hold a password.
  throw new Error(`${name} is not an http:// or https:// address`);
}

/** The proxies' passwords, both as written and decoded, since a proxy's refusal can quote them. */
export function proxyPasswords(): string[] {
  const written = ['HTTPS_PROXY', 'HTTP_PROXY'].flatMap((name) => addressIn(variable(name))?.password ?? []);
  return written.flatMap((password) => [password, decode(password)]);
}

function addressIn(setting: string): URL | null {
  return URL.parse(setting.includes('://') ? setting : `http://${setting}`);
}

function variable(name: string): string {
  return process.env[name.toLowerCase()]?.trim() || process.env[name]?.trim() || '';
}

function covers(exception: string, target: URL): boolean {
  const host = target.hostname.replace(/^\[|\]$/g, '');
  const [, network = '', bits] = /^(.+)\/(\d+)$/.exec(exception) ?? [];
  if (isIP(network)) return isIP(network) === isIP(host) && isInNetwork(host, network, Number(bits));
  const port = target.port || (target.protocol === 'https:' ? '443' : '80');
  const domain = exception.replace(/^\*?\./, '');
  const spellings = [host, target.hostname, `${target.hostname}:${port}`];
  return exception === '*' || spellings.some((spelling) => `.${spelling}`.endsWith(`.${domain}`));
}

function isInNetwork(address: string, network: string, bits: number): boolean {
  const [family, most] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const list = new BlockList();
  list.addSubnet(network, Math.min(bits, most), family);
  return list.check(address, family);
}

/** Node's own `fetch` gives up after five silent minutes. */
const PATIENT = { headersTimeout: 0, bodyTimeout: 0 };

let dispatcher: Dispatcher | undefined;

/** A `fetch` that goes through the environment's proxy where one applies, and waits as long as the server takes. */
export async function proxyAwareFetch(url: string | URL, init: RequestInit = {}): Promise<Response> {
  const { Agent, fetch, Pool, ProxyAgent } = await import('undici');
  const pool = (origin: string | URL, options?: object): Dispatcher => new Pool(origin, { ...options, ...PATIENT });
  const tunnels = (origin: URL, options: object): Dispatcher => failingOnHangUp(new Pool(origin, options));
  // Chosen for each origin, so that a redirect takes its own route.
  dispatcher ??= new Agent({
    factory(origin): Dispatcher {
      const proxy = proxyFor(new URL(origin));
      // Many proxies open tunnels only to port 443, so plain HTTP is forwarded.
      const options = { proxyTunnel: false, factory: pool, clientFactory: tunnels };
      return proxy ? new ProxyAgent({ uri: proxy.href, ...options }) : pool(origin);
    },
  });
  return fetch(url, { ...(init as UndiciInit), dispatcher }) as Promise<unknown> as Promise<Response>;
}

/**
 * Replaces undici's error for a proxy that hangs up. On its own error, undici would retry the tunnel endlessly and
 * without pause.
 */
function failingOnHangUp(proxy: Dispatcher): Dispatcher {
  const connect = proxy.connect.bind(proxy);
  return Object.assign(proxy, {
    connect: (options: Dispatcher.ConnectOptions) =>
      connect(options).catch((error: NodeJS.ErrnoException) => {
        throw error.code === 'UND_ERR_SOCKET' ? new Error('the proxy hung up') : error;
      }),
  });
}
