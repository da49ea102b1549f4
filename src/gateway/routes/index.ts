import { z } from 'zod';
import { type HttpRoute, route } from '../route.js';
import { OUTCOME_ROUTES } from './outcomes.js';
import { SIGNAL_ROUTES } from './signals.js';
import { START_ROUTES } from './starts.js';
import { THREAD_ROUTES } from './threads.js';

export const ROUTES: HttpRoute[] = [
  ...START_ROUTES,
  ...THREAD_ROUTES,
  ...SIGNAL_ROUTES,
  ...OUTCOME_ROUTES,
  route({
    operation: 'openapi',
    method: 'GET',
    path: '/openapi.json',
    summary: 'Get this document',
    status: 200,
    reply: z.object({ openapi: z.string() }),
    async handle({ request }) {
      // Loaded on use, since few gateways are ever asked for this document.
      const { openApiDocument } = require('../openapi.js') as typeof import('../openapi.js');
      return openApiDocument(ROUTES, new URL('.', request.url).pathname.replace(/(.)\/$/, '$1'));
    },
  }),
];
