import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { plainSchema, portableSchema } from '../../src/core/tool-schemas.js';
import { AWKWARD_SCHEMAS } from '../servers/awkward-schemas.js';

const ajv = new Ajv2020({ strict: false, logger: false, validateFormats: false });
const text = { type: 'string', minLength: 1 };
const objectOf = (properties) => ({ type: 'object', properties });

test('an ordinary schema stays as it is, to the byte', () => {
  const properties = {
    pattern: { description: 'A code.', type: 'string', pattern: '^(a|b)[A-Z.]{2}$', format: 'code' },
    list: { type: 'array', items: { $ref: '#/$defs/a' }, maxItems: 9, default: [] },
    either: { anyOf: [{ type: 'integer', exclusiveMinimum: 0 }, { type: 'null' }] },
    名前: text,
  };
  const schema = {
    $id: 'x',
    ...objectOf(properties),
    required: ['list'],
    additionalProperties: false,
    $defs: { a: text },
  };
  expect(JSON.stringify(portableSchema(schema))).toBe(JSON.stringify(schema));
});

test.each([
  [{ ...text, pattern: '\\S' }, text, 'pattern: \\S'],
  [{ ...text, pattern: '^.+$' }, text, 'pattern: ^.+$'],
  [{ ...text, pattern: '^a|b$' }, text, 'pattern: ^a|b$'],
  [{ ...text, pattern: '^(?P<x>$' }, text, 'pattern: ^(?P<x>$'],
  [{ ...text, maxLength: 2000 }, text, 'maxLength: 2000'],
  [{ type: 'string', minLength: 5, maxLength: 1 }, { type: 'string' }, 'minLength: 5, maxLength: 1'],
  [{ type: 'array', items: [text] }, { type: 'array', items: text }, `items: ${JSON.stringify([text])}`],
  [{ type: 'number', exclusiveMinimum: true }, { type: 'number' }, 'exclusiveMinimum: true'],
  [{ type: 'text' }, {}, 'type: text'],
  [{ $ref: '#/nowhere' }, {}, '$ref: #/nowhere'],
])('what a server refuses in %j moves to its description', (bad, kept, note) => {
  expect(portableSchema(objectOf({ text, bad: { ...bad, description: 'Mine.' } })).properties).toEqual({
    text,
    bad: { ...kept, description: `Mine. (JSON Schema: ${note})` },
  });
});

test('a union at the top is merged, and an illegal property is only described', () => {
  expect(portableSchema(AWKWARD_SCHEMAS.union)).toMatchObject({
    ...objectOf({ kind: { anyOf: [{ const: 'a' }, { const: 'b' }] } }),
    description: expect.stringContaining(JSON.stringify(AWKWARD_SCHEMAS.union.oneOf)),
  });
  expect(portableSchema(AWKWARD_SCHEMAS.union).properties).not.toHaveProperty('$top');
});

test('a schema that refers to its root is still recursive', () => {
  const portable = portableSchema(AWKWARD_SCHEMAS.recursive);
  expect(JSON.stringify(portable)).not.toContain('"#"');
  const nested = (name: unknown) => ({ name: 'a', children: [{ name: 'b', children: [{ name }] }] });
  expect([ajv.validate(portable, nested('c')), ajv.validate(portable, nested(3))]).toEqual([true, false]);
});

test('the plain form says in words what it leaves out', () => {
  const schema = {
    ...objectOf({
      count: { $ref: '#/$defs/count' },
      kind: { const: 'a' },
      repo: { type: ['string', 'null'], title: 'Repo' },
    }),
    required: ['count', 'gone'],
    additionalProperties: false,
    $defs: { count: { type: 'integer', exclusiveMinimum: 0, maximum: Number.MAX_SAFE_INTEGER } },
  };
  expect(plainSchema(schema)).toEqual({
    ...objectOf({
      count: { type: 'integer', description: '(JSON Schema: exclusiveMinimum: 0)' },
      kind: { type: 'string', enum: ['a'] },
      repo: { anyOf: [{ type: 'string' }, { type: 'null' }] },
    }),
    required: ['count'],
  });
});

test('references that double at each level give a plain form of bounded size', () => {
  const level = (index: number) =>
    objectOf({ a: { $ref: `#/$defs/${index + 1}` }, b: { $ref: `#/$defs/${index + 1}` } });
  const $defs = { ...Array.from({ length: 40 }, (_, index) => level(index)), 40: text };
  expect(JSON.stringify(plainSchema({ ...level(0), $defs })).length).toBeLessThan(50_000);
});

function expectPlain(schema) {
  const { type, description = '', properties = {}, required, items, anyOf = [], enum: words = [], ...others } = schema;
  expect(others).toEqual({});
  expect([typeof type, anyOf.length > 0, typeof description]).toEqual([type ? 'string' : 'undefined', !type, 'string']);
  expect(Boolean(items)).toBe(type === 'array');
  for (const word of words) expect(word).toMatch(/^[^/]+$/);
  for (const inner of [...Object.values(properties), ...anyOf, ...(items ? [items] : [])]) expectPlain(inner);
}

test.each(Object.entries(AWKWARD_SCHEMAS))('both forms are valid: %s', (_, schema) => {
  for (const form of [portableSchema, plainSchema]) ajv.compile(form(schema));
  expectPlain(plainSchema(schema));
});

const value = fc.letrec((tie) => ({
  any: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom('a', 'a/b', '', 0, 2.5, true, null),
    fc.array(tie('any'), { maxLength: 2 }),
    fc.dictionary(fc.constantFrom('a', 'b'), tie('any')),
  ),
})).any;

const schemas = (wrong: fc.Arbitrary<unknown>[]) =>
  fc.letrec((tie) => {
    const inner = fc.oneof({ maxDepth: 2 }, fc.constantFrom(true, {}, text, { $ref: '#/$defs/d' }), tie('schema'));
    const list = fc.array(inner, { minLength: 1, maxLength: 2 });
    const keywords = {
      type: fc.constantFrom('string', 'object', 'array', 'integer', ['string', 'null'], ['array', 'object']),
      properties: fc.dictionary(fc.constantFrom('a', 'b'), fc.oneof(inner, fc.constant({ $ref: '#' }))),
      required: fc.subarray(['a', 'b']),
      pattern: fc.constantFrom('\\S', '^a$'),
      enum: fc.subarray(['a', 'a/b', 0, null], { minLength: 1 }),
      ...{
        items: inner,
        additionalProperties: inner,
        not: inner,
        prefixItems: list,
        anyOf: list,
        oneOf: list,
        allOf: list,
      },
    };
    const entry = fc.oneof(
      ...Object.entries(keywords).map(([keyword, given]) => fc.tuple(fc.constant(keyword), fc.oneof(given, ...wrong))),
    );
    return { schema: fc.array(entry, { maxLength: 3 }).map(Object.fromEntries) };
  }).schema;

test('the portable form accepts whatever the schema does', () => {
  fc.assert(
    fc.property(schemas([]), fc.array(value, { minLength: 30, maxLength: 30 }), (a, values) => {
      const schema = { ...objectOf({ a }), $defs: { d: { type: 'string', pattern: '\\S' } } };
      // As the servers' grammars read it.
      const shown = JSON.parse(JSON.stringify(portableSchema(schema)).replaceAll('"oneOf":', '"anyOf":'));
      const [whole, portable] = [schema, shown].map((each) => ajv.compile(each));
      for (const input of values.map((a) => ({ a }))) if (whole(input)) expect(portable(input)).toBe(true);
    }),
    { seed: 1, numRuns: 200 },
  );
});

test('any schema, however wrong, has a valid portable form and a plain one', () => {
  fc.assert(
    fc.property(schemas([value]), (given) => {
      const schema = { ...given, $defs: { d: { anyOf: [text, { type: 'array', items: { $ref: '#/$defs/d' } }] } } };
      expect(ajv.validateSchema(portableSchema(schema))).toBe(true);
      expectPlain(plainSchema(schema));
    }),
    { seed: 1, numRuns: 500 },
  );
});
