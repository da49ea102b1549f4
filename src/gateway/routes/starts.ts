import { z } from 'zod';
import { OPERATIONS, START_FIELDS } from '../../protocol/operations.js';
import { createOnce, hasReceived } from '../idempotency.js';
import { accepted } from '../replies.js';
import { chosenThreadId, name, zodOf } from '../request.js';
import { type HttpRoute, route } from '../route.js';

const start = { method: 'POST', keyed: true, reply: accepted } as const;

const text = z.string().min(1);
const position = z.int().min(1);
const { from, images } = OPERATIONS.prompt.fields;

const reopening = {
  prompt: text.optional().describe('Starts a new turn, instead of going on with the unfinished one.'),
  keepOpen: z.boolean().optional(),
  from: zodOf(from),
};

export const START_ROUTES: HttpRoute[] = [
  route({
    ...start,
    operation: 'startJob',
    path: '/jobs',
    summary: 'Start a job, or with keepOpen a thread',
    body: z.strictObject({
      ...reopening,
      prompt: text,
      images: zodOf(images),
      id: chosenThreadId,
      agent: zodOf(START_FIELDS.agent),
      context: zodOf(START_FIELDS.context),
      labels: zodOf(START_FIELDS.labels),
    }),
    status: 201,
    handle(incoming) {
      const { agent, prompt, images, keepOpen } = incoming.body;
      const message = { text: prompt, images, from: incoming.from };
      return createOnce(incoming, 'job', (id, tenancy) =>
        incoming.agents.start(agent, message, { id, keepOpen, ...tenancy }),
      );
    },
  }),
  route({
    ...start,
    operation: 'fork',
    path: '/threads/{threadId}/fork',
    summary: "Start a new thread after one of this thread's steps",
    body: z.strictObject({
      id: chosenThreadId,
      turn: position.optional(),
      step: position.optional(),
      steer: text.optional().describe('Is delivered in place of the steers that the original got there.'),
      agent: name.optional().describe('Behind an authorize hook, this needs the grant `handOver`.'),
      ...reopening,
    }),
    status: 201,
    handle(incoming) {
      const { from } = incoming;
      const { prompt: text, steer, turn, step, agent, keepOpen } = incoming.body;
      const options = { turn, step, agent, keepOpen, steer, prompt: text && { text, from } };
      return createOnce(incoming, 'fork', (id) => incoming.thread().fork({ ...options, id }));
    },
  }),
  route({
    ...start,
    operation: 'resume',
    path: '/threads/{threadId}/resume',
    summary: 'Reopen a closed thread; needs a worker',
    body: z.strictObject(reopening),
    status: 202,
    async handle({ thread, request, from, keyId: id, body: { prompt: text, keepOpen } }) {
      const isRetry = text && id && (await hasReceived(thread(), id, request));
      if (!isRetry) await thread().resume({ keepOpen, prompt: text && { text, id, from } });
      return { threadId: thread().id };
    },
  }),
];
