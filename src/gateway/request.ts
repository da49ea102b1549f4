import { z } from 'zod';
import { issuesText } from '../agents/define-tool.js';
import { messageOf } from '../protocol/errors.js';
import type { Field } from '../protocol/fields.js';
import { isObject } from '../protocol/json.js';
import { LABELS, type Labels } from '../protocol/labels.js';
import { LIMITS } from '../protocol/limits.js';
import { clip, preview } from '../protocol/text.js';
import { Problem } from './problem.js';

/** A JSON writer that escapes all but ASCII makes the largest prompt three times as long. */
const TEXT_BODY_BYTES = 4 * LIMITS.promptBytes;
/** Base64 adds a third, and some writers escape its slashes and plus signs. */
const FILES_BODY_BYTES = TEXT_BODY_BYTES + 1.5 * LIMITS.fileBytes;

/** No body stands for `{}`. */
export async function readBody(request: Request, takesLargeFiles: boolean): Promise<unknown> {
  const bytes = await readBytes(request, takesLargeFiles ? FILES_BODY_BYTES : TEXT_BODY_BYTES);
  const isJson = /^application\/json\s*(;|$)/i.test(request.headers.get('content-type') ?? '');
  // Another site's page can post with the user's cookies, but not with this type.
  if (!isJson && (bytes.length > 0 || (request.method === 'POST' && request.headers.has('origin')))) {
    throw new Problem('unsupported-media-type', 'Send "Content-Type: application/json".');
  }
  try {
    return bytes.length > 0 ? JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes)) : {};
  } catch (error) {
    throw new Problem('invalid-input', `The body is not JSON in UTF-8: ${(error as Error).message}.`);
  }
}

async function readBytes({ body, headers }: Request, maxBytes: number): Promise<Buffer> {
  if (!(Number(headers.get('content-length')) > maxBytes)) {
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
      size += chunk.length;
      if (size > maxBytes) break;
      chunks.push(chunk);
    }
    if (size <= maxBytes) return Buffer.concat(chunks);
  }
  // Drain the rest of the body. Cancelling it or leaving it unread would break the connection before the refusal
  // arrives.
  body?.pipeTo(new WritableStream()).catch(() => {});
  throw new Problem('body-too-large', `A body is limited to ${maxBytes} bytes.`);
}

const DETAIL_BYTES = 1024;

/** Validates a body or a query. A null counts as a missing field, since many languages write one that way. */
export function parseRequestPart(schema: z.ZodObject, given: unknown, what: 'body' | 'query'): Record<string, unknown> {
  const isGiven = ([name, value]: [string, unknown]): boolean => value !== null || !Object.hasOwn(schema.shape, name);
  const parsed = schema.safeParse(isObject(given) ? Object.fromEntries(Object.entries(given).filter(isGiven)) : given);
  if (parsed.success) return parsed.data;
  throw new Problem('invalid-input', `Invalid ${what}. ${clip(issuesText(parsed.error.issues), DETAIL_BYTES)}.`);
}

/**
 * Reads the query, and refuses a repeated parameter: a proxy's check and the gateway might each read a different value.
 */
export function queryOf({ url }: Request): Record<string, string> {
  const query = new Map<string, string>();
  for (const [key, value] of new URL(url).searchParams) {
    if (query.has(key))
      throw new Problem('invalid-input', `Invalid query. ${JSON.stringify(preview(key, 64))} is given twice.`);
    query.set(key, value);
  }
  return Object.fromEntries(query);
}

/** Checks a field's form. Sizes in bytes are checked by the client, which names the limit. */
export function zodOf<Value>(field: Field<Value> & { optional: true }): z.ZodOptional<z.ZodType<Value, Value>>;
export function zodOf<Value>(field: Field<Value>): z.ZodType<Value, Value>;
export function zodOf({ schema, optional }: Field): z.ZodType {
  const checked = z.fromJSONSchema(schema);
  return optional ? checked.optional() : checked;
}

// Fields that several requests share.

export const name = z.string().min(1).max(LIMITS.idLength);
export const flag = z.enum(['true', 'false']).transform((value) => value === 'true');

export const labelFilter = z
  .string()
  .transform((text, { issues }): Labels => {
    try {
      return LABELS.parse(JSON.parse(text), 'labels');
    } catch (error) {
      const message = error instanceof SyntaxError ? 'must be a JSON object' : messageOf(error);
      issues.push({ code: 'custom', input: text, message });
      return z.NEVER;
    }
  })
  .describe('A JSON object of strings, all of which a thread must have.');

export const chosenThreadId = name
  .refine((id) => id !== '.' && id !== '..' && id.isWellFormed(), 'a URL cannot hold this id')
  .optional()
  .describe("The new thread's id. Give this or Idempotency-Key.");

export const extent = z.strictObject({
  from: z.enum(['start', 'oldest']).optional().describe('`oldest` reads what retention has left.'),
});

export const waiting = z.strictObject({
  wait: z.coerce.number().int().min(1).max(300).default(25).describe('Seconds to wait before answering 204.'),
});
