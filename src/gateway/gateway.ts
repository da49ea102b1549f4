import { Hono, type HonoRequest } from 'hono';
import { z } from 'zod';
import type { Agents } from '../client/index.js';
import { MidcourseError } from '../protocol/errors.js';
import { isRecord } from '../protocol/fields.js';
import { CHECKED_LATER, checkSettings, FUNCTION, TEXT } from '../protocol/options.js';
import { ALL_PRIVILEGES, type Authorize, checkAccess, checkPrivileges, tokenCheck } from './authorize.js';
import { keyIdOf } from './idempotency.js';
import { Problem, problemOf } from './problem.js';
import { parseRequestPart, queryOf, readBody } from './request.js';
import type { HttpRoute } from './route.js';
import { ROUTES } from './routes/index.js';
import { assertWithin, fixedFields, tenancyOf } from './tenancy.js';

export interface GatewayOptions {
  /** From `connect()`. */
  agents: Agents;
  /** A bearer token of 16 or more characters. It or `authorize` is required; given both, a request has to pass both. */
  token?: string;
  /** Asked for every request. `'unauthenticated'` gives a 401, and any other refusal a 403. */
  authorize?: Authorize;
  /** Where the gateway is mounted, such as `/agents`. */
  basePath?: string;
  /** Gets the errors that callers are not shown. `console.error` by default. */
  onError?(error: unknown): void;
}

export type Gateway = (request: Request) => Promise<Response>;

/** A fetch-style handler. It holds no state, so any number can serve the same threads. */
export function createGateway(options: GatewayOptions): Gateway {
  checkSettings('the gateway', options, {
    agents: CHECKED_LATER,
    token: TEXT,
    authorize: FUNCTION,
    basePath: TEXT,
    onError: FUNCTION,
  });
  const { agents, token, authorize, basePath = '/', onError = console.error } = options;
  if (token === undefined && !authorize) {
    throw new MidcourseError('invalid-config', 'The gateway needs a "token" or an "authorize" hook.');
  }
  if (!isRecord(agents))
    throw new MidcourseError('invalid-config', 'The gateway\'s "agents" must be what `await connect()` gives.');
  const checkToken = token === undefined ? undefined : tokenCheck(token);
  const services = { agents, authorize: authorize ?? (() => ALL_PRIVILEGES), onError };

  const app = new Hono().basePath(basePath);
  for (const path of new Set(ROUTES.map((route) => route.path))) {
    const routes = ROUTES.filter((route) => route.path === path);
    const allow = routes.map(({ method }) => method).join(', ');
    app.all(path.replace(/\{(\w+)\}/g, ':$1'), ({ req }) => {
      const route = routes.find(({ method }) => method === req.method);
      if (!route) throw new Problem('method-not-allowed', `This path takes ${allow}.`, { allow });
      return serveRoute(services, route, req);
    });
  }
  app.notFound(() => {
    throw new Problem('route-not-found', 'There is no such route. Write a slash in an id as %2F.');
  });
  app.onError((error) => {
    throw error;
  });

  return async (request) => {
    try {
      checkToken?.(request);
      return await app.fetch(request);
    } catch (error) {
      // A caller who leaves aborts the work, which is no fault.
      return problemOf(error, request.signal.aborted ? () => {} : onError).toResponse();
    }
  };
}

interface Services {
  agents: Agents;
  authorize: Authorize;
  onError(error: unknown): void;
}

const NO_FIELDS = z.strictObject({});

/** Takes one request through authorization and validation to its route. */
async function serveRoute(
  { agents, authorize, onError }: Services,
  route: HttpRoute,
  req: HonoRequest,
): Promise<Response> {
  const { operation } = route;
  const request = req.raw;
  assertDecodable(request);
  const { threadId, ...params } = req.param() as Record<string, string>;

  // A caller whom the hook refuses is told that, rather than what is wrong with the body.
  const reading = fieldsOf(route, request, agents);
  const access = { request, operation, threadId, body: await reading.catch(() => ({})) };
  const caller = await checkAccess(authorize, access);
  const body = await reading;
  const query = parseRequestPart(route.query ?? NO_FIELDS, queryOf(request), 'query');
  const confining = checkPrivileges(caller, operation, { ...query, ...body });
  const tenancy = tenancyOf(caller);
  await assertWithin(agents, tenancy, threadId);
  // One tenant's keys must not map to another's threads.
  const scope = [
    operation,
    threadId,
    caller.from,
    ...Object.entries(tenancy.labels ?? {})
      .sort()
      .flat(),
  ];
  const keyId = route.keyed ? keyIdOf(request, ...scope) : undefined;

  const reply = await route.handle({
    agents,
    request,
    thread: () => agents.thread(threadId ?? ''),
    params,
    body: { ...body, ...confining, ...(route.body?.shape.labels && fixedFields(tenancy, body)) },
    query: operation === 'listThreads' ? { ...query, labels: fixedFields(tenancy, query).labels } : query,
    from: caller.from ?? (body.from as string | undefined),
    keyId,
    async mayCreate(created) {
      const creator = await checkAccess(authorize, { ...access, operation: 'createThread', threadId: created });
      const whole = tenancyOf(creator, tenancy);
      // A fork takes its origin's labels, so the origin must have the granted labels too.
      if (creator.labels) await assertWithin(agents, whole, threadId);
      // A key's thread id is predictable, so an existing thread with that id may be another tenant's rather than a
      // retry.
      if (keyId) await assertWithin(agents, tenancy, created);
      return fixedFields(whole, body);
    },
    onError,
  });
  if (reply instanceof Response) return reply;
  const headers = { 'content-type': 'application/json', 'cache-control': 'no-store' };
  return new Response(JSON.stringify(reply), { status: route.status, headers });
}

async function fieldsOf(
  { body = NO_FIELDS }: HttpRoute,
  request: Request,
  agents: Agents,
): Promise<Record<string, unknown>> {
  return parseRequestPart(body, await readBody(request, 'images' in body.shape && agents.hasStore), 'body');
}

/** Refuses a path with a broken escape, which the router would take literally, and so reach an unintended id. */
function assertDecodable({ url }: Request): void {
  try {
    decodeURIComponent(new URL(url).pathname);
  } catch {
    throw new Problem('invalid-input', 'The path is not percent-encoded UTF-8. Write a percent sign as %25.');
  }
}
