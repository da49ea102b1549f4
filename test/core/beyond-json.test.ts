import { z } from 'zod';
import { jsonSchemaOf, validateArguments } from '../../src/agents/define-tool.js';
import { defineAgent, defineTool } from '../../src/index.js';
import { scriptedModel } from '../../src/testing/scripted-model.js';

const declare = (field) =>
  defineTool({ name: 'book', description: '', input: z.object({ field }), execute: () => 'done' });
const NOON = '2030-01-31T12:00:00Z';
const DATE = { type: 'string', format: 'date-time' };
const DIGITS = { type: 'string', pattern: '^-?[0-9]+$' };

test.each<[string, any, unknown, unknown, object]>([
  ['a coerced date', z.coerce.date().describe('When'), NOON, new Date(NOON), { ...DATE, description: 'When' }],
  ['a date', z.date(), NOON, new Date(NOON), DATE],
  ['a date with a default', z.date().default(() => new Date()), NOON, new Date(NOON), DATE],
  ['a list of dates', z.array(z.date()), [NOON], [new Date(NOON)], { type: 'array', items: DATE }],
  ['a date in a union', z.union([z.date(), z.null()]), NOON, new Date(NOON), { anyOf: [DATE, { type: 'null' }] }],
  ['a preprocessed date', z.preprocess((text: string) => new Date(text), z.date()), NOON, new Date(NOON), DATE],
  ['a coerced bigint', z.coerce.bigint(), '1234567890123456789', 1234567890123456789n, DIGITS],
  ['a bigint', z.int64().default(1n), '0', 0n, DIGITS],
  ['a transform', z.string().transform((text) => text.length), 'abc', 3, { type: 'string' }],
  ['a custom check', z.custom((value) => value === 1), 1, 1, {}],
])('%s is described as JSON, and reaches the tool', async (_name, field, written, value, described) => {
  const { input } = declare(field);
  expect(jsonSchemaOf(input).properties).toEqual({ field: described });
  expect(await validateArguments(input, { field: written } as any)).toEqual({ value: { field: value } });
  defineAgent({ name: 'agent', model: scriptedModel([]), output: field });
});

test.each<[any, unknown, RegExp]>([
  [z.date(), '03/04/2030', /^field: expected a date such as/],
  [z.date(), '2030-02-31', /^field: expected a date such as/],
  [z.date().max(new Date(0)), NOON, /^field: Too big/],
  [z.coerce.date(), 'soon', /^field: expected a date such as/],
  [z.coerce.date(), null, /^field: expected a date such as/],
  [z.bigint(), '1.5', /^field: expected a whole number/],
])('a value that is no such thing is refused in words that a model can act on (%#)', async (field, written, said) => {
  expect((await validateArguments(declare(field).input, { field: written } as any)).problem).toMatch(said);
});

test('a type that no JSON matches is refused, with its place and a way out', () => {
  expect(() => declare(z.set(z.string()))).toThrow(/z\.set\(\) at "field"\. Use z\.array/);
  expect(() => declare(z.array(z.object({ by: z.map(z.string(), z.number()) })))).toThrow('"field.by". Use z.record');
});
