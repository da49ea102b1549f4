import { z } from 'zod';
import { jsonSchemaOf } from '../../src/agents/define-tool.js';

const text = { type: 'string' };
const tree = z.object({
  name: z.string(),
  get children() {
    return z.array(tree).optional();
  },
});

/** Properties that some server refuses, or that make llama.cpp drop its grammar. */
const PROPERTIES = {
  unanchored: { ...text, pattern: '\\S' },
  escapes: { ...text, pattern: '^\\d{4}-[\\w-]+$' },
  lookahead: { ...text, pattern: '^(?!a)b$' },
  repeated: { ...text, pattern: '^a{1,5000}$' },
  long: { ...text, maxLength: 65536 },
  many: { type: 'array', items: text, maxItems: 5000 },
  huge: { type: 'integer', maximum: 1e30 },
  bare: { type: 'array' },
  anyItems: { type: 'array', items: true },
  tuple: { type: 'array', prefixItems: [text, { type: 'number' }], items: false },
  oldTuple: { type: 'array', items: [text] },
  oldBound: { type: 'number', minimum: 0, exclusiveMinimum: true },
  anything: true,
  nothing: false,
  misnamed: { type: 'any' },
  noBranches: { anyOf: [] },
  dangling: { $ref: '#/nowhere' },
  nullable: { type: ['string', 'null'], enum: ['a/b', null] },
};

export const AWKWARD_SCHEMAS = {
  properties: { type: 'object', properties: PROPERTIES },
  zod: jsonSchemaOf(
    z
      .object({
        email: z.email(),
        at: z.iso.datetime(),
        id: z.uuid(),
        pair: z.tuple([z.string(), z.int().positive()]),
        counts: z.record(z.string(), z.number()),
        shape: z.discriminatedUnion('kind', [z.object({ kind: z.literal('a') }), z.object({ kind: z.literal(2) })]),
        note: z.string().nullable(),
        extra: z.unknown(),
      })
      .partial(),
  ),
  recursive: jsonSchemaOf(tree),
  union: { oneOf: [{ properties: { kind: { const: 'a' } } }, { properties: { kind: { const: 'b' }, $top: text } }] },
};
