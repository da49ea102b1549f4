import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { findTool } from '../../src/activities/catalog.js';
import { mcp, mcpFromFile } from '../../src/tools/index.js';
import { afterTest, calls, gatedTool, setUp, tool } from '../support/harness.js';
import { folderWith, until } from './helpers.js';

const NOTICE = 'The MCP server "odd" is not available in this turn';

/** It does not start while its folder has the file `down`. */
function downServer() {
  const cwd = folderWith({ down: '' });
  const entry = { command: process.execPath, args: [join(__dirname, 'servers/odd-server.cjs')], cwd };
  return { entry, repair: () => rmSync(join(cwd, 'down')) };
}

test('by default, a server that does not start fails the job, with its last words', async () => {
  const { startJob, requests } = await setUp([], { tools: [mcp({ name: 'odd', ...downServer().entry })] });
  await expect((await startJob()).result()).rejects.toThrow(/"odd" is not available.*Cannot log in/s);
  expect(requests).toEqual([]);
});

test('without an optional server the turn goes on and the model is told, until a turn starts with it', async () => {
  const { entry, repair } = downServer();
  const file = join(folderWith(), '.mcp.json');
  writeFileSync(file, JSON.stringify({ mcpServers: { odd: { ...entry, optional: true } } }));
  const [source] = mcpFromFile(file, { filter: (name) => name === 'a_b' });
  const work = gatedTool('work');
  const script = [calls('work'), 'Without it', calls('odd__a_b'), 'With it'];
  const { prompt, requests } = await setUp(script, { tools: [work.tool, source] });

  const first = await prompt();
  await work.reached;
  repair();
  await until(() => source.tools().catch(() => false));
  work.open();
  expect((await first.result()).text).toBe('Without it');
  expect((await (await prompt()).result()).text).toBe('With it');

  const seen = requests.map(({ system, tools }) => [system.includes(NOTICE), tools.join()]);
  expect(seen).toEqual([
    [true, 'work'],
    [true, 'work'],
    [false, 'work,odd__a_b'],
    [false, 'work,odd__a_b'],
  ]);
  expect(requests[0].system).not.toContain('Cannot log in');
  expect(requests[3].messages.at(-1).text).toContain('a_b');
});

test('an optional server that has failed is not asked again at once, nor waited for when it hangs', async () => {
  let asked = 0;
  let hangs = false;
  const server = createServer((_, response) => ++asked && (hangs || response.writeHead(503).end()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const source = mcp({ name: 'odd', url: `http://127.0.0.1:${(server.address() as any).port}`, optional: true });
  afterTest(() => source.close().then(() => server.close().closeAllConnections()));
  await expect(source.tools()).rejects.toThrow('HTTP 503');
  [asked, hangs] = [0, true];
  const now = jest.spyOn(Date, 'now').mockReturnValue(Date.now() - 60_000);
  afterTest(() => now.mockRestore());
  await expect(source.tools()).rejects.toThrow('HTTP 503');
  expect(asked).toBe(0);
  now.mockImplementation(() => performance.timeOrigin + performance.now() + 60_000);
  await expect(source.tools()).rejects.toThrow('HTTP 503');
  await until(() => asked > 0);
});

test("a source that hangs does not hold up another's tool", async () => {
  const tools = [{ tools: () => new Promise(() => {}) }, { tools: async () => [tool('work')] }];
  expect(await findTool({ tools } as any, 'work')).toMatchObject({ name: 'work' });
});
