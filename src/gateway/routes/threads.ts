import { z } from 'zod';
import type { JobFailedError } from '../../client/index.js';
import { isMidcourseError } from '../../protocol/errors.js';
import { STATE_FILTERS } from '../../protocol/workflow.js';
import * as replies from '../replies.js';
import { extent, flag, labelFilter, name, waiting } from '../request.js';
import { type HttpRoute, READ, route } from '../route.js';
import { eventStream, longPoll } from '../waiting.js';

export const THREAD_ROUTES: HttpRoute[] = [
  route({
    ...READ,
    operation: 'listThreads',
    path: '/threads',
    summary: 'List threads: open ones first, then the newest',
    query: z.strictObject({
      open: flag.optional(),
      agent: name.optional(),
      state: z.enum(STATE_FILTERS).optional(),
      labels: labelFilter.optional(),
      limit: z.coerce.number().int().min(1).max(10_000).optional().describe('100 by default.'),
      after: z.string().min(1).optional().describe('The `next` of the page before.'),
    }),
    reply: z.object({ threads: z.array(replies.threadSummary), next: z.string().optional() }),
    handle: ({ agents, query }) => agents.listPage(query),
  }),
  route({
    ...READ,
    operation: 'describe',
    path: '/threads/{threadId}',
    summary: 'Tell whether a thread exists and is open',
    reply: replies.description,
    handle: ({ thread }) => thread().describe(),
  }),
  route({
    operation: 'delete',
    method: 'DELETE',
    path: '/threads/{threadId}',
    summary: 'Erase a thread, with its child agents and its stored files; safe to repeat',
    status: 200,
    reply: replies.accepted,
    async handle({ thread }) {
      await thread().delete();
      return { threadId: thread().id };
    },
  }),
  route({
    ...READ,
    operation: 'status',
    path: '/threads/{threadId}/status',
    summary: 'Get the phase, the usage and the calls that await a person; needs a worker',
    reply: replies.status,
    handle: ({ thread }) => thread().status(),
  }),
  route({
    ...READ,
    operation: 'result',
    path: '/threads/{threadId}/result',
    summary: 'Wait for a thread to close, and get the result of its last turn, failed or not',
    query: waiting,
    reply: replies.turnResult,
    handle: (incoming) =>
      longPoll(incoming, (options) => incoming.thread().result(options)).catch((error: unknown) => {
        if (!isMidcourseError(error, 'job-failed')) throw error;
        return (error as JobFailedError).result;
      }),
  }),
  route({
    ...READ,
    operation: 'transcript',
    path: '/threads/{threadId}/transcript',
    summary: 'Get everything said in a thread, or a page of it',
    query: extent.extend({
      last: z.coerce.number().int().min(1).optional().describe('At most this many entries, the newest.'),
      before: name.optional().describe("Only what came before: a page's `before`, or the cursor of an event."),
    }),
    reply: replies.entryPage,
    handle: ({ thread, query }) => thread().transcriptPage(query),
  }),
  route({
    ...READ,
    operation: 'file',
    path: '/threads/{threadId}/files/{ref}',
    summary: 'Download an image or a PDF that an entry or an event refers to',
    downloads: true,
    reply: z.string().meta({ format: 'binary' }),
    async handle({ thread, params: { ref = '' } }) {
      const { mediaType, data } = await thread().file(ref);
      return new Response(Buffer.from(data, 'base64'), {
        headers: {
          'content-type': mediaType,
          // Anyone may have sent the file, so a browser must not run any of it under the gateway's origin.
          'content-disposition': `attachment; filename="${ref}.${mediaType.split('/')[1]}"`,
          'content-security-policy': "default-src 'none'; sandbox",
          'x-content-type-options': 'nosniff',
          'cache-control': 'no-store',
        },
      });
    },
  }),
  route({
    ...READ,
    operation: 'events',
    path: '/threads/{threadId}/events',
    summary: 'Follow a thread as server-sent events',
    query: z.strictObject({
      after: z.string().optional().describe('The cursor of the last event seen. Last-Event-ID replaces it.'),
      from: z.enum(['start', 'oldest', 'recent', 'now']).optional().describe('Where to begin without a cursor.'),
      follow: flag.optional().describe('With false, the stream ends after the events so far.'),
    }),
    streams: true,
    reply: replies.event,
    handle: (incoming) =>
      eventStream(incoming, {
        ...incoming.query,
        after: incoming.request.headers.get('last-event-id') || incoming.query.after,
      }),
  }),
];
