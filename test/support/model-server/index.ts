import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { anthropic, openaiChat, openaiResponses, type ProviderOptions } from '../../../src/providers/index.js';
import { DIALECTS } from './dialects.js';
import { checkConversation, checkUnicode, demand } from './rules.js';
import { sendReply, sendStatus } from './send-reply.js';
import type { Api, Reply, SeenRequest, ServerOptions } from './types.js';

export { assertExtends } from './assert-extends.js';
export { APIS } from './dialects.js';
export type { Answer, Api, Reply, SeenMessage, SeenRequest, ServerOptions } from './types.js';

export type Respond = (request: SeenRequest) => Reply | Promise<Reply>;
export type ModelServer = Awaited<ReturnType<typeof startModelServer>>;

const PROVIDERS = { chat: openaiChat, responses: openaiResponses, anthropic };
const ROUTES: [Api, RegExp][] = [
  ['chat', /^\/(v1|openai\/v1|openai\/deployments\/[^/]+)\/chat\/completions(\?|$)/],
  ['responses', /^\/(v1|openai|openai\/v1)\/responses(\?|$)/],
  ['anthropic', /^\/v1\/messages(\?|$)/],
];

/**
 * A loopback server for all three APIs, as strict as the real ones. A request that breaks a rule is answered with 400
 * and listed in `violations`; it reaches neither `respond` nor `requests`. What `respond` throws is a violation too.
 */
export async function startModelServer(respond: Respond, options: ServerOptions = {}) {
  const requests: SeenRequest[] = [];
  const violations: string[] = [];
  let connections = 0;

  async function serve(incoming: IncomingMessage, response: ServerResponse) {
    const path = incoming.url ?? '';
    const api = ROUTES.find(([, route]) => route.test(path))?.[0];
    if (!api) return sendStatus(response, { status: 404, body: '404 page not found' });
    const closed = new Promise<void>((resolve) => response.on('close', () => response.writableEnded || resolve()));
    const dialect = DIALECTS[api];
    try {
      const bytes = Buffer.concat(await incoming.toArray());
      const raw = bytes.toString();
      const body = JSON.parse(raw);
      checkUnicode(raw);
      demand(body.model && body.stream, 'A model and stream: true are required.');
      dialect.check(body, options);
      const seen = { system: dialect.system(body), tools: dialect.tools(body), messages: dialect.messages(body) };
      checkConversation(seen.messages, seen.tools);
      const tokens = Math.ceil(countedBytes(raw) / 4);
      const request = { api, path, body, headers: incoming.headers, tokens, closed, ...seen };
      if (options.retain !== false) requests.push(request);
      await sendReply(response, await respond(request), request);
    } catch (error: any) {
      // A client that hung up broke no rule, and a stream that throws stands for a reset.
      if (!incoming.complete || response.headersSent) return void response.destroy();
      violations.push(error.message);
      sendStatus(response, { status: 400, body: dialect.errorBody(error) });
    }
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, serve).on('connection', () => connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    /** The base URL for Anthropic's SDK. */
    origin,
    /** The base URL for OpenAI's SDK. */
    url: `${origin}/v1`,
    requests,
    violations,
    connections: () => connections,
    model: (api: Api = 'chat', overrides: Partial<ProviderOptions> = {}) =>
      PROVIDERS[api]({ model: 'test-model', baseURL: `${origin}/v1`, apiKey: 'test-key', ...overrides }),
    async close() {
      const stopped = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await stopped;
    },
  };
}

/** As with real providers, a file costs about 1,600 tokens whatever its size. */
function countedBytes(body: string) {
  const files = body
    .split('"')
    .filter((text) => /^(data:[\w/]+;base64,)?(iVBORw0KGg|\/9j\/|R0lGOD|UklGR|JVBERi)/.test(text));
  return files.reduce((bytes, { length }) => bytes - Math.max(0, length - 6400), Buffer.byteLength(body));
}
