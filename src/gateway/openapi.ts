import { STATUS_CODES } from 'node:http';
import { z } from 'zod';
import { COMPONENTS, problem } from './replies.js';
import type { Route } from './route.js';

type JsonSchema = z.core.JSONSchema.BaseSchema;

export function openApiDocument(routes: Route[], basePath: string): { openapi: string } & Record<string, unknown> {
  const schemas = z.registry<{ id: string }>();
  /** A schema without a name of its own takes its operation's. */
  const refTo = (schema: z.ZodType, name: string): JsonSchema => {
    const id = schemas.get(schema)?.id ?? name;
    if (!schemas.has(schema)) schemas.add(schema, { id });
    return { $ref: uri(id) };
  };
  for (const [schema, id] of COMPONENTS) refTo(schema, id);

  const paths: Record<string, Record<string, unknown>> = {};
  for (const route of routes) {
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: operationOf(route, refTo) };
  }
  const generated = Object.entries(z.toJSONSchema(schemas, { io: 'input', uri }).schemas);
  return {
    openapi: '3.1.0',
    info: { title: 'midcourse', version: require('../../package.json').version },
    servers: [{ url: basePath }],
    security: [{ token: [] }],
    paths,
    components: {
      schemas: Object.fromEntries(generated.map(([id, { $schema, $id, ...schema }]) => [id, schema])),
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
    },
  };
}

function uri(id: string): string {
  return `#/components/schemas/${id}`;
}

function operationOf(route: Route, refTo: (schema: z.ZodType, name: string) => JsonSchema): object {
  const { operation, summary, body, query, status, streams } = route;
  const name = operation.replace(/^./, (letter) => letter.toUpperCase());
  const reply = { schema: refTo(route.reply, `${name}Reply`) };
  const empty = streams ? 'The thread is closed, and has no more events.' : query?.shape.wait && 'Not yet: ask again.';
  return {
    operationId: operation,
    summary,
    parameters: parametersOf(route),
    requestBody: body && {
      required: !body.safeParse({}).success,
      content: { 'application/json': { schema: refTo(body, `${name}Request`) } },
    },
    responses: {
      [status]: {
        description: streams ? "Each event's data is JSON of this form." : STATUS_CODES[status],
        content: { [streams ? 'text/event-stream' : 'application/json']: reply },
      },
      204: empty && { description: empty },
      default: {
        description: 'A refusal or a failure. Branch on its code.',
        content: { 'application/problem+json': { schema: refTo(problem, 'Problem') } },
      },
    },
  };
}

function parametersOf({ path, query, keyed, streams }: Route): object[] {
  const schema = { type: 'string' };
  const inPath = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({ name, in: 'path', required: true, schema }));
  const inQuery = Object.entries((query && z.toJSONSchema(query, { io: 'input' }).properties) ?? {});
  const header = (name: string, description: string): object => ({ name, in: 'header', description, schema });
  return [
    ...inPath,
    ...inQuery.map(([name, field]) => ({ name, in: 'query', schema: field })),
    ...(keyed ? [header('Idempotency-Key', 'A request with the same key takes effect once.')] : []),
    ...(streams ? [header('Last-Event-ID', 'The stream goes on after this event.')] : []),
  ];
}
