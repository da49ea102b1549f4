import { once } from 'node:events';
import { createAdaptorServer } from '@hono/node-server';
import Ajv from 'ajv/dist/2020';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { createGateway } from '../../src/gateway/index.js';
import { afterTest } from '../support/harness.js';

export const TOKEN = 'a-token-for-these-tests';

export const pathOf = (threadId: string, rest = '') => `/threads/${encodeURIComponent(threadId)}${rest}`;

/** A gateway on loopback. `http` fails the test if a reply is not what the gateway's own OpenAPI document says. */
export async function serveGateway(agents, options: any = { token: TOKEN }) {
  const errors: unknown[] = [];
  const gateway = createGateway({ agents, onError: (error) => errors.push(error), ...options });
  const server: any = createAdaptorServer({ fetch: gateway, overrideGlobalObjects: false });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterTest(() => {
    server.closeAllConnections();
    server.close();
  });
  const url = `http://127.0.0.1:${server.address().port}${options.basePath ?? ''}`;
  const authorized = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
  const raw = (path: string, init: any = {}) =>
    fetch(url + path, { ...init, headers: { ...authorized, ...init.headers } });

  const reference = createGateway({ agents, authorize: () => true });
  const document: any = await (await reference(new Request('http://127.0.0.1/openapi.json'))).json();
  const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(document, 'api');

  async function http(method: string, path: string, json?: unknown, headers = {}) {
    const response = await raw(path, { method, headers, body: json === undefined ? json : JSON.stringify(json) });
    const { status } = response;
    const body: any = status === 204 ? undefined : await response.json();
    const matches = (template) => new RegExp(`^${template.replace(/\{\w+\}/g, '[^/]+')}(\\?|$)`).test(path);
    const { responses } = document.paths[Object.keys(document.paths).find(matches) as string][method.toLowerCase()];
    const { content } = responses[status >= 400 ? 'default' : status];
    if (body) {
      ajv.validate(`api${content[response.headers.get('content-type') as string].schema.$ref}`, body);
      expect(ajv.errors).toBeNull();
    }
    return { status, body };
  }

  return {
    gateway,
    errors,
    raw,
    http,
    get: (path: string, headers = {}) => http('GET', path, undefined, headers),
    post: (path: string, json?: unknown, headers = {}) => http('POST', path, json, headers),
  };
}

export async function* framesOf(response: Response): AsyncGenerator<any> {
  const frames = (response.body as any).pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
  for await (const { id, event, data } of frames) yield { id, event, data: JSON.parse(data) };
}
