import { z } from 'zod';
import type { JsonObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';

// Fields that several requests share. Sizes in bytes are checked by the client, which names the limit.

export const name = z.string().min(1).max(LIMITS.idLength);
export const text = z.string().min(1);
export const jsonObject = z.record(z.string(), z.unknown()) as z.ZodType as z.ZodType<JsonObject, JsonObject>;
export const position = z.int().min(1);
export const flag = z.enum(['true', 'false']).transform((value) => value === 'true');

export const sender = {
  from: name.optional().describe("Who sent it, for the record. The authorization hook's sender replaces it."),
};

export const identified = { id: name.optional().describe('The same id sent again changes nothing.'), ...sender };

export const opening = {
  agent: name.optional().describe('For a new thread. May be left out where the workers have a single agent.'),
  context: jsonObject.optional().describe("For a new thread: JSON that the agent's tools and instructions can read."),
};

export const images = z
  .array(z.strictObject({ mediaType: z.string(), data: z.string().describe('Base64') }))
  .optional();

export const newThreadId = name
  .refine((id) => id !== '.' && id !== '..' && id.isWellFormed(), 'a URL cannot hold this id')
  .optional()
  .describe("The new thread's id. Give this or Idempotency-Key.");

export const extent = z.strictObject({
  from: z.enum(['start', 'oldest']).optional().describe('`oldest` reads what retention has left.'),
});

export const waiting = z.strictObject({
  wait: z.coerce.number().int().min(1).max(300).default(25).describe('Seconds to wait before answering 204.'),
});
