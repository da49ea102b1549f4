import type { z } from 'zod';
import type { Agents, Thread } from '../client/index.js';
import type { SignalName } from '../protocol/operations.js';
import type { Tenancy } from './tenancy.js';

export type Operation =
  | SignalName
  | ('startJob' | 'listThreads' | 'describe' | 'status' | 'result' | 'transcript' | 'events' | 'resume' | 'fork')
  | ('turnResult' | 'steers' | 'pendingSteers' | 'steerOutcome' | 'controlOutcome' | 'file')
  | ('delete' | 'openapi');

/** A request that has been authorized and validated. */
export interface RouteRequest<Body = Record<string, unknown>, Query = Record<string, unknown>> {
  agents: Agents;
  request: Request;
  /** The path's thread. */
  thread(): Thread;
  /** The path's other parameters. */
  params: Record<string, string>;
  body: Body;
  query: Query;
  /** The hook's sender, or else the body's. */
  from: string | undefined;
  /** The id that the request's `Idempotency-Key` maps to. */
  keyId: string | undefined;
  /** Throws unless the caller may create a thread of this id. Gives that thread's context and labels. */
  mayCreate(threadId: string): Promise<Tenancy>;
  onError(error: unknown): void;
}

/** One declaration serves routing, validation and the OpenAPI document. */
export interface HttpRoute<
  Body extends z.ZodObject = z.ZodObject,
  Query extends z.ZodObject = z.ZodObject,
  Reply extends z.ZodType = z.ZodType,
> {
  operation: Operation;
  method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  /** With its parameters in braces. */
  path: string;
  summary: string;
  description?: string;
  body?: Body;
  query?: Query;
  /** Whether it reads `Idempotency-Key`. */
  keyed?: boolean;
  status: 200 | 201 | 202;
  reply: Reply;
  /** The reply is a stream, and `reply` describes each of its events. */
  streams?: boolean;
  /** The reply is the bytes of a file. */
  downloads?: boolean;
  handle(incoming: RouteRequest<z.output<Body>, z.output<Query>>): Promise<z.input<Reply> | Response>;
}

/** What the routes that only read have in common. */
export const READ = { method: 'GET', status: 200 } as const;

export function route<Body extends z.ZodObject, Query extends z.ZodObject, Reply extends z.ZodType>(
  declared: HttpRoute<Body, Query, Reply>,
): HttpRoute {
  return declared as HttpRoute;
}

export function pathParameters(path: string): string[] {
  return path.match(/(?<=\{)\w+(?=\})/g) ?? [];
}
