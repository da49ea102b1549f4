import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { bearerAuth } from 'hono/bearer-auth';
import { connect, isMidcourseError } from 'midcourse/client';
import { z } from 'zod';

const token = process.env.WEBHOOK_TOKEN;
if (!token) throw new Error('Set WEBHOOK_TOKEN.');

const Comment = z.object({ id: z.string(), ticket: z.int(), text: z.string() });
const agents = await connect({ taskQueue: 'support' });

const app = new Hono().post('/comments', bearerAuth({ token }), async (c) => {
  const comment = Comment.safeParse(await c.req.json().catch(() => null));
  if (!comment.success) return c.text(z.prettifyError(comment.error), 400);
  const { id, ticket, text } = comment.data;
  try {
    // Steers the ticket's running turn, or else starts one. The id makes a repeated delivery harmless.
    await agents.thread(`ticket-${ticket}`).send(text, { id, agent: 'support', from: 'customer' });
    return c.body(null, 202);
  } catch (error) {
    if (isMidcourseError(error, 'invalid-input')) return c.text(error.message, 400);
    throw error;
  }
});

serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(process.env.PORT ?? 3000) }, ({ port }) =>
  console.log(`Listening on http://127.0.0.1:${port}`),
);
