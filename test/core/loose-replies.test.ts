import fc from 'fast-check';
import { z } from 'zod';
import { readReply } from '../../src/activities/read-reply.js';
import { jsonSchemaOf } from '../../src/agents/define-tool.js';
import { readJson } from '../../src/agents/loose-json.js';
import { NO_USAGE } from '../../src/core/usage.js';
import { defineTool } from '../../src/index.js';

const fields = z.object({
  file_path: z.string().optional(),
  count: z.int().optional(),
  force: z.boolean().optional(),
  tags: z.array(z.string()).optional(),
  edits: z.array(z.object({ line: z.number(), note: z.string().optional() })).optional(),
  level: z.enum(['low', 'high']).optional(),
  owner: z.int().nullable().optional(),
  either: z.union([z.string(), z.array(z.string())]).optional(),
  anything: z.unknown().optional(),
});

function read(reply, { input = fields as any, output = undefined as any, names = ['read_file', 'git__log'] } = {}) {
  const tools = names.map((name) => defineTool({ name, description: '', input, execute() {} }));
  const reading: any = { agent: { tools, output }, definition: { tools }, prefix: '', place: {} };
  return readReply({ text: '', calls: [], stop: 'end', usage: NO_USAGE, ...reply }, reading);
}

async function callOf(json: string, input?: unknown, name = 'read_file') {
  const { calls } = await read({ calls: [{ name, arguments: json }] }, { input });
  return calls[0];
}

describe.each([
  ['zod', fields],
  ['a plain schema', { ...jsonSchemaOf(fields), additionalProperties: false }],
])('arguments under %s', (_kind, schema) => {
  test.each<[string, object]>([
    ['{"tags": "[\\"a\\", \\"b\\"]"}', { tags: ['a', 'b'] }],
    [`{"tags": "['a', 'b']"}`, { tags: ['a', 'b'] }],
    ['{"edits": ["{\\"line\\": \\"3\\", \\"note\\": null}"]}', { edits: [{ line: 3 }] }],
    ['{"count": "12", "force": "False"}', { count: 12, force: false }],
    ['{"count": null, "force": "", "tags": "None", "owner": null}', { owner: null }],
    ['{"owner": "null"}', { owner: null }],
    ['{"file_path": 4711, "level": "HIGH"}', { file_path: '4711', level: 'high' }],
    ['{"filePath": "a"}', { file_path: 'a' }],
    ['"{\\"count\\": 1}"', { count: 1 }],
    ['```json\n{"count": 1}\n```', { count: 1 }],
    ['[{"count": 1}]', { count: 1 }],
    ['{"name": "read_file", "arguments": "{\\"count\\": 1}"}', { count: 1 }],
    ['{"parameters": {"count": 1}}', { count: 1 }],
    ['{}{"count": 1}{"count": 1}', { count: 1 }],
    ['{"count": 1}}<|call|>', { count: 1 }],
    ['{"count": 1, "count": 1}\n</tool_call>', { count: 1 }],
    [`{file_path: 'it\\'s "a"', 'force': True, tags: \\n['a',],}`, { file_path: `it's "a"`, force: true, tags: ['a'] }],
    ['{"file_path": "a\n\tb"}', { file_path: 'a\n\tb' }],
    [
      '{"file_path": "null", "either": "[\\"a\\"]", "anything": "1"}',
      { file_path: 'null', either: '["a"]', anything: '1' },
    ],
  ])('%s has one reading', async (json, input) => {
    expect(await callOf(json, schema)).toEqual({ id: expect.any(String), name: 'read_file', input });
  });

  test.each<[string, RegExp]>([
    ['{"tags": "a, b"}', /tags: .*array/],
    ['{"tags": "[\\"a\\""}', /tags: .*array/],
    ['{"force": "yes"}', /force: .*boolean/],
    ['{"force": 1}', /force: .*boolean/],
    ['{"count": "1,000"}', /count: /],
    ['{"count": "100 100"}', /count: /],
    ['{"count": "010"}', /count: /],
    ['{"count": "1.5"}', /count: /],
    ['{"count": "1234567890123456789"}', /count: /],
    ['{"file_path": 1.0}', /file_path: .*string/],
    ['{"file_path": {"a": 1}}', /file_path: .*string/],
    ['{"edits": [{"line": null}]}', /edits.0.line: /],
    ['{"filePath": "a", "file_path": "b"}', /no such argument: filePath/],
    ['{"path": "a", "count": []}', /count: .*no such argument: path\. It takes: file_path, count/],
    ['{"name": "git__log", "arguments": {}}', /no such argument: name, arguments/],
    ['{"count": 1, "count": 2}', /the key "count" has two values/],
    ['{"count": 1e999}', /too many digits/],
    ['{"count": 1}{"count": 2}', /not valid JSON/],
    ['{"count": 1}, "force": true}', /not valid JSON/],
    ['{"count": 1 2}', /not valid JSON/],
    ['{"file_path": "cut', /not valid JSON/],
    ['{"file_path": "C:\\new\\dir"}', /not valid JSON/],
    ['[{"count": 1}, {"count": 2}]', /must be a JSON object/],
  ])('%s has none or several, and the model is told', async (json, problem) => {
    expect((await callOf(json, schema)).problem).toMatch(problem);
  });
});

test('a schema that coerces gets what was meant, and one that preprocesses gets what it expects', async () => {
  const coercing = z.object({ force: z.coerce.boolean(), when: z.coerce.date().optional() });
  expect((await callOf('{"force": "false", "when": null}', coercing)).input).toEqual({ force: false });
  const parsing = z.object({ ids: z.preprocess((text: string) => text.slice(1, -1).split(','), z.array(z.string())) });
  expect(await callOf('{"ids": "[1,2]"}', parsing)).toEqual(expect.objectContaining({ input: { ids: '[1,2]' } }));
  const own = z.object({ input: z.object({ count: z.int() }) });
  expect((await callOf('{"input": {"count": 1}}', own)).input).toEqual({ input: { count: 1 } });
});

test('valid arguments are never changed, and ones that are encoded again at any depth come back whole', async () => {
  const text = fc.oneof(fc.string(), fc.json(), fc.constantFrom('null', 'None', '', '```', "'", '1.0'));
  const valid = fc.record(
    {
      file_path: text,
      count: fc.integer(),
      force: fc.boolean(),
      tags: fc.array(text),
      edits: fc.array(fc.record({ line: fc.integer(), note: text }, { requiredKeys: ['line'] })),
      owner: fc.option(fc.integer()),
    },
    { requiredKeys: [] },
  );
  const property = fc.asyncProperty(valid, text, fc.infiniteStream(fc.boolean()), async (input, either, coins) => {
    const loosened = (value) => {
      if (typeof value === 'string') return value;
      const entries = Object.entries(value ?? {}).map(([key, inner]) => [key, loosened(inner)]);
      const whole = Array.isArray(value) ? entries.map(([, inner]) => inner) : Object.fromEntries(entries);
      const loose = value && typeof value === 'object' ? whole : value;
      return coins.next().value ? JSON.stringify(loose) : loose;
    };
    const strict = { ...input, either, anything: either };
    expect(await callOf(JSON.stringify(strict))).toEqual(expect.objectContaining({ input: strict }));
    expect(await callOf(JSON.stringify(loosened(input)))).toEqual({ id: expect.any(String), name: 'read_file', input });
  });
  await fc.assert(property, { seed: 15, numRuns: 300 });
});

test('JSON is read as JSON.parse reads it, and none that is cut short is read at all', () => {
  const property = fc.property(fc.jsonValue(), fc.nat(4), fc.nat(), (value, indent, cut) => {
    const json = JSON.stringify([value], null, indent);
    expect(readJson(json)).toMatchObject({ value: JSON.parse(json) });
    expect(readJson(json.slice(0, cut % json.length)).problem).toContain('not valid JSON');
  });
  fc.assert(property, { seed: 15, numRuns: 500 });
});

describe('a name', () => {
  test.each([
    'functions.read_file',
    'functions.read_file:3',
    'default_api:read_file',
    'read_file<|channel|>commentary',
    'read_filecommentary',
    '<function=read_file>',
    ' "read_file"\n',
    'read_file()',
    'read_fileread_file',
    'ReadFile',
    'read-file',
  ])('%j is read_file', async (name) => {
    expect(await callOf('{}', fields, name)).toEqual({ id: expect.any(String), name: 'read_file', input: {} });
  });

  test.each([
    'read',
    'read_files',
    'read_file_analysis',
    'read-file-commentary',
    'github.read_file',
    'read_filegit__log',
    'log',
    '',
  ])('%j is no tool', async (name) => {
    expect((await callOf('{}', fields, name)).problem).toContain('The tools are: read_file, git__log');
  });

  test('that fits two tools is neither, unless it is exact', async () => {
    const calls = ['Get_User', 'getUser'].map((name) => ({ name, arguments: '{}' }));
    const reply = await read({ calls }, { names: ['get_user', 'getUser'] });
    expect(reply.calls.map(({ problem }) => problem)).toEqual([expect.stringContaining('no such tool'), undefined]);
  });
});

describe('a call that is written as text', () => {
  const json = '{"name": "read_file", "arguments": {"file_path": "a"}}';
  const tagged = `<tool_call>\n${json}\n</tool_call>`;

  test.each([
    tagged,
    `Let me look.\n${tagged}\nI will wait for the result.`,
    `Let me look.<tool_call>${json}</tool_call>`,
    `<tool_call>\n${json}`,
    `${json}\n</tool_call>`,
    '<tool_call>',
    'I will run it.\n<tool_call>{"name": "bash", "arguments": {}}</tool_call>',
    '<tool_call>\n<function=read_file>\n<parameter=file_path>\n```\na\n</parameter>\n</function>\n</tool_call>',
    '<function=read_file>{"file_path": "a"}</function>',
    `<tools>\n${json}\n</tools>`,
    '<invoke name="read_file">\n</invoke>',
    '<parameter=file_path>\na\n</parameter>\n</function>',
    '<tool_call>read_file\n<arg_key>file_path</arg_key><arg_value>a</arg_value></tool_call>',
    '<minimax:tool_call>\n<invoke name="read_file">\n</invoke>\n</minimax:tool_call>',
    '<｜DSML｜function_calls>\n<｜DSML｜invoke name="read_file">\n</｜DSML｜invoke>\n</｜DSML｜function_calls>',
    '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read_file<｜tool▁sep｜>{}<｜tool▁call▁end｜>',
    'Now. <|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>{}<|tool_call_end|>',
    '<|tool_call>call:read_file{file_path:<|"|>a<|"|>}<tool_call|>',
    '[TOOL_CALLS]read_file[ARGS]{"file_path": "a"}',
    `<|python_tag|>${json}`,
    '<|start|>assistant<|channel|>commentary to=functions.read_file <|constrain|>json<|message|>{}',
    'to=functions.read_file json{"file_path": "a"}',
    '[read_file(file_path="a")]',
    '```tool_code\nprint(read_file(file_path="a"))\n```',
    json,
    `\`\`\`json\n[${json}]\n\`\`\``,
  ])('%j is no answer', async (text) => {
    expect(await read({ text })).toMatchObject({ text, calls: [], strayCall: true });
  });

  test.each([
    'The server parses <tool_call> tags, such as those for read_file.',
    '<tool_call> tags wrap a call of read_file.',
    '<tool_call></tool_call> is what wraps read_file.',
    'Calls begin with <tool_call>',
    `Qwen writes <tool_call>${json}</tool_call>, and the server parses that.`,
    `It looks like \`<tool_call>${json}</tool_call>\``,
    `It looks like this:\n\`\`\`xml\n${tagged}\n\`\`\``,
    `\`\`\`\n${tagged}\n\`\`\``,
    `The log says:\n> <tool_call>${json}</tool_call>`,
    'For example:\n<tool_call>\n{"name": "get_weather"}\n</tool_call>\nThe server parses that.',
    JSON.stringify({ found: tagged }),
    '{"name": "Ada", "arguments": ["one"]}',
    '{"name": "read_file", "description": "Reads", "parameters": {}}',
    '[see(this)]',
    '<build>\n  <tools>\n    <tool name="gcc"/>\n  </tools>\n</build>',
    '<coverage>\n  <function name="main">12</function>\n</coverage>',
    '<sequence>\n  <invoke name="checkCredit"/>\n</sequence>',
  ])('%j stays an answer', async (text) => {
    expect((await read({ text })).strayCall).toBeUndefined();
  });

  test('counts in the reasoning only if nothing else was said, and never without tools', async () => {
    expect((await read({ reasoning: `I need the file. ${tagged}` })).strayCall).toBe(true);
    expect((await read({ reasoning: tagged, text: 'No need.' })).strayCall).toBeUndefined();
    expect((await read({ text: tagged }, { names: [] })).strayCall).toBeUndefined();
  });

  test('is no output, unless it is plain JSON that the schema asks for', async () => {
    const output = z.object({ name: z.string() });
    expect(await read({ text: tagged }, { output })).toEqual(
      expect.not.objectContaining({ output: expect.anything() }),
    );
    expect((await read({ text: json }, { output })).output).toEqual({ name: 'read_file' });
  });
});

describe('a structured answer', () => {
  const output = z.object({ total: z.number(), note: z.string().optional() });

  test.each([
    '```JSON\n{"total": 7}\n```',
    'Here it is:\n```json\n{"total": 7}\n```\nAnything else?',
    'Here it is: {"total": 7}',
    '"{\\"total\\": 7}"',
    "{'total': '7', 'note': None}<|im_end|>",
  ])('%j has one reading', async (text) => {
    expect((await read({ text }, { output })).output).toEqual({ total: 7 });
  });

  test.each([
    '```json\n{"total": 7}\n```\nor\n```json\n{"total": 8}\n```',
    'Either:\n{"total": 7}\n{"total": 8}',
    'It is not {"total": 7}',
    '{"total": 7} is wrong',
  ])('%j is sent back', async (text) => {
    expect((await read({ text }, { output })).outputProblem).toContain('not valid JSON');
  });

  test('travels as JSON, whatever its schema makes of it', async () => {
    const rich = z.object({ at: z.date(), id: z.bigint(), seen: z.array(z.int()).transform((list) => new Set(list)) });
    const text = '{"at": "2030-01-31", "id": "1234567890123456789", "seen": [1, 1]}';
    expect((await read({ text }, { output: rich })).output).toEqual({
      at: '2030-01-31T00:00:00.000Z',
      id: '1234567890123456789',
      seen: [1],
    });
  });
});
