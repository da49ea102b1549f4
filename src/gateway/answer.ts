import type { HonoRequest } from 'hono';
import { z } from 'zod';
import type { Agents } from '../client/index.js';
import { type Authorize, checkAccess } from './authorize.js';
import { keyIdOf } from './idempotency.js';
import { parseFields } from './parse-fields.js';
import { Problem } from './problem.js';
import { readBody } from './read-body.js';
import type { Route } from './route.js';

export interface Services {
  agents: Agents;
  authorize: Authorize;
  onError(error: unknown): void;
}

const NO_FIELDS = z.strictObject({});

/** Takes one request through authorization and validation to its route. */
export async function answer(
  { agents, authorize, onError }: Services,
  route: Route,
  req: HonoRequest,
): Promise<Response> {
  const { operation } = route;
  const request = req.raw;
  assertDecodable(request);
  const { threadId, id, call } = req.param() as Record<string, string | undefined>;

  // A caller whom the hook refuses is told that, rather than what is wrong with the body.
  const reading = fieldsOf(route, request);
  const access = { request, operation, threadId, body: await reading.catch(() => ({})) };
  const caller = await checkAccess(authorize, access);
  const body = await reading;

  const reply = await route.handle({
    agents,
    request,
    thread: () => agents.thread(threadId ?? ''),
    item: id ?? call ?? '',
    body,
    query: parseFields(route.query ?? NO_FIELDS, req.query(), 'query'),
    from: caller ?? (body.from as string | undefined),
    keyId: route.keyed ? keyIdOf(request, operation, threadId, caller) : undefined,
    async mayCreate(created) {
      await checkAccess(authorize, { ...access, operation: 'createThread', threadId: created });
    },
    onError,
  });
  if (reply instanceof Response) return reply;
  const headers = { 'content-type': 'application/json', 'cache-control': 'no-store' };
  return new Response(JSON.stringify(reply), { status: route.status, headers });
}

async function fieldsOf({ body }: Route, request: Request): Promise<Record<string, unknown>> {
  return body ? parseFields(body, await readBody(request), 'body') : {};
}

/** The router would take a broken escape as it stands, and so reach another id than was meant. */
function assertDecodable({ url }: Request): void {
  try {
    decodeURIComponent(new URL(url).pathname);
  } catch {
    throw new Problem('invalid-input', 'The path is not percent-encoded UTF-8. Write a percent sign as %25.');
  }
}
