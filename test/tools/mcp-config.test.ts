// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the file format has its own placeholders
import { join } from 'node:path';
import { mcp, mcpFromFile } from '../../src/tools/index.js';
import { callerOf, folderWith } from './helpers.js';

const fileWith = (text: string) => join(folderWith({ '.mcp.json': text }), '.mcp.json');
const withServer = (entry: unknown) => JSON.stringify({ mcpServers: { docs: entry } });

test('reads a file as Windows saves it, and expands variables', async () => {
  process.env.TEST_NODE = process.execPath;
  process.env.TEST_EMPTY = '';
  const mcpServers = {
    ref: {
      type: 'stdio',
      command: '${TEST_NODE}',
      args: [require.resolve('@modelcontextprotocol/server-everything/dist/index.js')],
      env: { A: '${TEST_UNSET:-$&}/${TEST_EMPTY:-b}/${TEST_EMPTY}', PORT: 1 },
      autoApprove: ['get-env'],
    },
    web: { type: 'http', url: 'https://mcp.invalid', headers: { Authorization: 'Bearer ${TEST_UNSET:-x}' } },
    off: { command: '${TEST_UNSET}', disabled: true },
  };
  const text = `\ufeff${JSON.stringify({ mcpServers }, null, 2).replaceAll('\n', '\r\n')}`;
  const sources = mcpFromFile(fileWith(text), { needsApproval: true });
  expect(sources).toHaveLength(2);
  const tools = await sources[0].tools();
  const env = await callerOf(tools)('ref__get-env').finally(sources[0].close);
  expect(JSON.parse(env)).toMatchObject({ A: '$&/b/', PORT: '1' });
  expect(tools.filter((tool) => !tool.needsApproval)).toEqual([]);
});

test.each([
  ['', 'JSON at line 1'],
  ['{\n"key": hush }', 'JSON at line 2'],
  ['{"servers":{}}', '"mcpServers"'],
  [withServer('hush'), '"docs": expected an object'],
  [withServer({}), '"docs": "command": give a "command" or a "url"'],
  [withServer({ command: 'x', args: 'hush' }), '"docs": "args"'],
  [withServer({ command: '${TEST_UNSET}' }), '"docs": the environment variable TEST_UNSET is not set'],
  [withServer({ type: 'sse', url: 'https://mcp.invalid' }), '"docs": the type "sse" is not supported'],
  [withServer({ url: 'hush' }), '"docs": "url": must be an http'],
  [withServer({ url: 'https://me:hush@mcp.invalid' }), '"docs": "url": put credentials in "headers"'],
  [withServer({ url: 'https://mcp.invalid', headers: { Key: 'hush\nhush' } }), '"docs": "headers.Key"'],
])('refuses %j, naming the file and quoting no value', (text, problem) => {
  const path = fileWith(text);
  expect(() => mcpFromFile(path)).toThrow(`${path}: `);
  expect(() => mcpFromFile(path)).toThrow(problem);
  expect(() => mcpFromFile(path)).not.toThrow('hush');
});

test('refuses a missing file and a misspelt option', () => {
  expect(() => mcpFromFile(join(folderWith(), 'none.json'))).toThrow(/none.json: ENOENT/);
  expect(() => mcp({ name: 'a', command: 'x', needApproval: true } as any)).toThrow('needApproval');
});
