import { Hono } from 'hono';
import type { Agents } from '../client/index.js';
import { MidcourseError } from '../protocol/errors.js';
import { answer } from './answer.js';
import { type Authorize, tokenCheck } from './authorize.js';
import { Problem, problemOf } from './problem.js';
import { ROUTES } from './routes/index.js';

export interface GatewayOptions {
  /** From `connect()`. */
  agents: Agents;
  /** A bearer token. It or `authorize` is required; given both, a request has to pass both. */
  token?: string;
  authorize?: Authorize;
  /** Where the gateway is mounted, such as `/agents`. */
  basePath?: string;
  /** Gets the errors that callers are not shown. `console.error` by default. */
  onError?(error: unknown): void;
}

export type Gateway = (request: Request) => Promise<Response>;

/** A fetch-style handler. It holds no state, so any number can serve the same threads. */
export function createGateway(options: GatewayOptions): Gateway {
  const { agents, token, authorize, basePath = '/', onError = console.error } = options;
  if (token === undefined && !authorize) {
    throw new MidcourseError('invalid-config', 'The gateway needs a "token" or an "authorize" hook.');
  }
  const checkToken = token === undefined ? undefined : tokenCheck(token);
  const services = { agents, authorize: authorize ?? (() => true), onError };

  const app = new Hono().basePath(basePath);
  for (const path of new Set(ROUTES.map((route) => route.path))) {
    const routes = ROUTES.filter((route) => route.path === path);
    const allow = routes.map(({ method }) => method).join(', ');
    app.all(path.replace(/\{(\w+)\}/g, ':$1'), ({ req }) => {
      const route = routes.find(({ method }) => method === req.method);
      if (!route) throw new Problem('method-not-allowed', `This path takes ${allow}.`, { allow });
      return answer(services, route, req);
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
