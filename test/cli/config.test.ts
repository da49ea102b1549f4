import { projectFolder } from '../support/cli.js';
import { connectToTestServer } from '../support/temporal.js';
import { configWith, project } from './project.js';

const hello = () => ({ text: 'Hello.' });

test('a TypeScript config with a BOM and CRLF loads without node_modules, and its codec covers every command', async () => {
  const codec = `{
    encode: async (payloads) => payloads.map((p) => ({ ...p, data: Buffer.from(p.data ?? []).map((byte) => byte ^ 42) })),
    decode(payloads) { return this.encode(payloads); },
  }`;
  const config = `${configWith("instructions: 'Sé breve.'", `dataConverter: { payloadCodecs: [${codec}] }`)}setInterval(() => {}, 1000);`;
  const { id, run, json, model } = await project(hello, {
    'midcourse.config.ts': `\ufeff${config.replaceAll('\n', '\r\n')}`,
  });
  expect(await run(['run', 'A secret', '--thread', id])).toMatchObject({ code: 0, stdout: 'Hello.\n' });
  expect(model.requests[0]).toMatchObject({ system: 'Sé breve.', body: { model: 'from-config' } });
  expect(await json('transcript', id)).toMatchObject([{ text: 'A secret' }, { text: 'Hello.' }]);

  const server = await connectToTestServer();
  const { events } = await server.client.workflow.getHandle(id).fetchHistory();
  await server.teardown();
  const input = Buffer.from(events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0]?.data ?? []);
  expect(input.map((byte) => byte ^ 42).toString()).toContain('A secret');
});

test('without the config of a thread that has a codec, no command sends it any content', async () => {
  const codec = `{
    encode: async (payloads) => payloads.map((p) => ({ ...p, metadata: { encoding: Buffer.from('binary/secret') } })),
    decode: async (payloads) => payloads.map((p) => ({ ...p, metadata: { encoding: Buffer.from('json/plain') } })),
  }`;
  const { id, run } = await project(hello, {
    'midcourse.config.ts': configWith('', `dataConverter: { payloadCodecs: [${codec}] }`),
  });
  expect((await run(['prompt', id, 'Hi'])).code).toBe(0);
  const elsewhere = { cwd: projectFolder({}) };
  for (const command of ['steer', 'prompt', 'interrupt'])
    expect(await run([command, id, 'A secret'], elsewhere)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--config'),
    });
  expect((await run(['pause', id], elsewhere)).code).toBe(0);

  const server = await connectToTestServer();
  const { events } = await server.client.workflow.getHandle(id).fetchHistory();
  await server.teardown();
  const signals = events?.flatMap((event) => event.workflowExecutionSignaledEventAttributes?.signalName ?? []);
  expect(signals).toEqual(['prompt', 'pause']);
});

const AGENTS = "{ agents: [defineAgent({ name: 'only', model: openaiChat({ model: 'm' }) })] }";

test.each([
  [
    'my agénts.mjs',
    `import { defineAgent } from 'midcourse'; import { openaiChat } from 'midcourse/providers'; import 'zod'; export default ${AGENTS}`,
  ],
  [
    'agents.js',
    `const { defineAgent } = require('midcourse'); const { openaiChat } = require('midcourse/providers'); module.exports = ${AGENTS}`,
  ],
])('--config loads %s', async (name, text) => {
  const { run } = await project(hello, { [name]: text });
  expect(await run(['run', 'Hi', '--config', name, '--agent', 'other'])).toMatchObject({
    code: 2,
    stderr: 'midcourse: There is no agent "other". The agents are: only.\n',
  });
});

const inConfig = (text: string) => ({ 'midcourse.config.ts': text });

test.each<[string, Record<string, string>, string[], RegExp]>([
  ['a syntax error', inConfig('const a = {;'), ['run', 'Hi'], /Cannot load .*midcourse\.config\.ts.*:1:11/s],
  ['no agents', inConfig('export default {}'), ['steer', 'x', 'Hi'], /midcourse\.config\.ts: its default export/],
  ['a misspelt field', inConfig(configWith('', 'dataconverter: {}')), ['list'], /"dataconverter" is not one of/],
  ['two configs', { ...inConfig(''), 'midcourse.config.js': '' }, ['list'], /Choose one with --config/],
  ['a missing config', {}, ['run', 'Hi', '--config', 'gone.ts'], /no config file at .*gone\.ts/],
  ['--write with a config', inConfig(configWith('')), ['run', 'Hi', '--write'], /--write is for the default agent/],
  ['--model with --detach', {}, ['run', 'Hi', '--detach', '--model', 'openai/m'], /cannot be used with/],
  ['a model without a provider', {}, ['run', 'Hi', '--model', 'm'], /provider\/name/],
  ['a blank prompt', {}, ['run', ' '], /text is blank/],
  ['a context that is no object', {}, ['run', 'Hi', '--context', '[]'], /must be a JSON object/],
  ['an image that is none', { 'a.png': 'text' }, ['run', 'Hi', '--image', 'a.png'], /a\.png.*not a PNG/],
  ['a broken MCP file', { 'm.json': '{' }, ['run', 'Hi', '--mcp', 'm.json'], /m\.json: not valid/],
  ['a turn that is no number', {}, ['steer', 'x', 'Hi', '--turn', '1x'], /whole number/],
  ['an unknown command', {}, ['stear'], /Did you mean .*steer/],
])('%s is a usage error that names its cause', async (_, files, args, message) => {
  const { run } = await project(hello, files);
  expect(await run(args)).toEqual({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
});

test('other refusals name their cause too, and with --json give its code', async () => {
  const { id, run } = await project(hello);
  const noModel = await run(['run', 'Hi'], { env: { OPENAI_API_KEY: '', OPENAI_BASE_URL: '' } });
  expect(noModel).toMatchObject({ code: 2, stderr: expect.stringContaining('--model provider/name') });
  expect(await run(['run'], { input: Buffer.from([0xff, 0xfe, 65, 0]) })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('UTF-8'),
  });
  expect(await run(['run'], { input: 'x'.repeat(2_000_000) })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('limit'),
  });
  const unknown = await run(['steer', id, 'Hi', '--json']);
  expect([unknown.code, JSON.parse(unknown.stdout).error.code]).toEqual([3, 'thread-not-found']);
});

const withAlias = (from: string) => `import { word } from '${from}'; throw new Error('loaded ' + word);`;
const WORDS = {
  'src/words.ts': "export { word } from '@/deep/word.js';",
  'src/deep/word.ts': "export const word = 'it';",
};

test.each<[string, Record<string, string>, string]>([
  ['paths', { 'tsconfig.json': '{ "compilerOptions": { "paths": { "@/*": ["./src/*"] } } }' }, '@/words'],
  [
    'extends, comments and baseUrl',
    {
      'tsconfig.json': '\ufeff{\r\n// Shared\r\n"extends": "./base/tsconfig",\r\n}',
      'base/tsconfig.json': '{ "compilerOptions": { /* up */ "baseUrl": "../src", "paths": { "@/*": ["*"] } } }',
    },
    'words',
  ],
  ['a base that is not installed, if it needs none', { 'tsconfig.json': '{ "extends": "gone" }' }, './src/deep/word'],
])('a config loads under a tsconfig with %s', async (_, files, from) => {
  const { run, cwd } = await project(hello, { ...WORDS, ...files, ...inConfig(withAlias(from)) });
  const { stderr } = await run(['list', '--config', `${cwd}/midcourse.config.ts`], { cwd: projectFolder() });
  expect(stderr).toContain('loaded it');
});

test('an alias that a broken tsconfig leaves unresolved names the tsconfig', async () => {
  const { run } = await project(hello, { 'tsconfig.json': '{ "extends": "gone" }', ...inConfig(withAlias('@/words')) });
  expect((await run(['list'])).stderr).toMatch(/@\/words.*tsconfig.json was not used.*gone/);
});

test('a folder that is named like a config is none', async () => {
  const { run } = await project(hello, { 'midcourse.config.js/notes': '', 'midcourse.config.ts': configWith('') });
  expect(await run(['run', 'Hi'])).toMatchObject({ code: 0, stdout: 'Hello.\n' });
});
