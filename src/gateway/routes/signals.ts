import { z } from 'zod';
import type { Thread } from '../../client/index.js';
import { isControl, OPERATIONS, offered, type SignalName } from '../../protocol/operations.js';
import { ALL_PRIVILEGES } from '../authorize.js';
import { sendOnce } from '../idempotency.js';
import { sent } from '../replies.js';
import { zodOf } from '../request.js';
import { type HttpRoute, pathParameters, route } from '../route.js';

export const SIGNAL_ROUTES: HttpRoute[] = (Object.keys(OPERATIONS) as SignalName[]).map(routeOf);

function routeOf(signal: SignalName): HttpRoute {
  const { summary, fields, route: line, control } = offered(signal);
  const [method, path] = line.split(' ') as [HttpRoute['method'], string];
  const inPath = pathParameters(path);
  const rest = Object.entries(fields).filter(([name]) => !inPath.includes(name));
  const schema = z.strictObject(Object.fromEntries(rest.map(([name, field]) => [name, zodOf(field)])));
  const idField = control?.idField ?? 'id';
  return route({
    operation: signal,
    method,
    path: `/threads/{threadId}${path}`,
    summary,
    description: grantsFor(signal),
    // Many clients and proxies drop the body of a DELETE.
    ...(method === 'DELETE' ? { query: schema } : { body: schema }),
    keyed: true,
    status: 202,
    reply: sent,
    async handle(incoming) {
      const { thread, params, body, query, from } = incoming;
      const input = { ...query, ...body, ...params, from: from ?? query.from } as Record<string, unknown>;
      const ownId = input[idField] as string | undefined;
      const sendAs = (id: string | undefined): Promise<{ id: string }> =>
        send(thread(), signal, { ...input, [idField]: id });
      const id = control ? (await sendAs(ownId ?? incoming.keyId)).id : await sendOnce(incoming, ownId, sendAs);
      return { threadId: thread().id, id };
    },
  });
}

function grantsFor(signal: SignalName): string | undefined {
  const { fields } = offered(signal);
  const needs = [
    Object.hasOwn(ALL_PRIVILEGES, signal) && `this needs the grant \`${signal}\``,
    fields.role && 'the roles `operator` and `event` need a grant of that name',
    fields.urgent && '`urgent` needs the grant `urgent`',
  ].filter(Boolean);
  return needs.length > 0 ? `Behind an authorize hook, ${needs.join(', and ')}.` : undefined;
}

function send(thread: Thread, signal: SignalName, input: Record<string, unknown>): Promise<{ id: string }> {
  const { text, ...options } = input;
  return isControl(signal) ? thread.control(signal, input) : thread[signal](String(text), options);
}
