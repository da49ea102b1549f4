import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startModelServer } from '../support/model-server/index.js';
import { address } from '../support/temporal.js';

const repository = join(__dirname, '../..');
const project = mkdtempSync(join(tmpdir(), 'midcourse installed é-'));
let packed: string[];

async function run(program: string, args: string[], variables = {}, cwd = project) {
  const env = { ...process.env, TEMPORAL_ADDRESS: address, ...variables };
  return (await promisify(execFile)(program, args, { cwd, env })).stdout;
}
const node = (...args: string[]) => run(process.execPath, args);
const midcourse = (args: string[], variables = {}) =>
  run(join(project, 'node_modules/.bin/midcourse'), args, variables);

beforeAll(async () => {
  const [{ filename, files }] = JSON.parse(
    await run('npm', ['pack', '--json', '--pack-destination', project], {}, repository),
  );
  packed = files.map(({ path }) => path);
  cpSync(join(__dirname, 'project'), project, { recursive: true });
  writeFileSync(join(project, 'package.json'), '{ "private": true }');
  await run('npm', ['install', `./${filename}`, '--prefer-offline', '--no-audit', '--no-fund']);
}, 600_000);

afterAll(() => rmSync(project, { recursive: true, force: true }));

test('the package holds its build and docs, and nothing else', () => {
  expect(packed).toEqual(expect.arrayContaining(['dist/workflow-bundle.js', 'docs/testing.md', 'LICENSE']));
  expect(packed.filter((path) => !/^(dist\/|docs\/|(package\.json|README\.md|LICENSE)$)/.test(path))).toEqual([]);
});

test('every entry gives the same exports to `import` as to `require`', async () => {
  const having = (name: string) => ({ names: expect.arrayContaining([name]), missingFromImport: [] });
  expect(JSON.parse(await node('entries.mjs'))).toEqual({
    midcourse: having('defineAgent'),
    'midcourse/client': having('connect'),
    'midcourse/worker': having('createWorker'),
    'midcourse/workflows': having('agentTurn'),
    'midcourse/providers': having('openaiChat'),
    'midcourse/tools': having('workspaceTools'),
    'midcourse/gateway': having('createGateway'),
    'midcourse/testing': having('scriptedModel'),
  });
});

const HEAVY =
  /\.node$|node_modules\/(@temporalio\/(worker|core-bridge|testing)|openai|@anthropic-ai|zod|midcourse\/dist\/(worker|providers))\//;

test.each([
  ['midcourse/client', false],
  ['midcourse/testing', false],
  ['midcourse/worker', true],
])('whether %s loads a worker, a native module, a provider or zod: %s', async (entry, isHeavy) => {
  const heavy = JSON.parse(await node('loaded-by.cjs', entry)).filter((file: string) => HEAVY.test(file));
  expect(heavy).toEqual(isHeavy ? expect.arrayContaining([expect.stringMatching(/\.node$/)]) : []);
});

test('the CLI writes a config and runs a job, which another of its processes steers', async () => {
  const id = `installed-${randomUUID()}`;
  const model = await startModelServer(async ({ messages }) => {
    if (messages.length > 1) return { text: `Heard: ${messages.at(-1)?.text}` };
    await midcourse(['steer', id, 'In French']);
    return { calls: [{ name: 'list_files', input: {} }] };
  });
  try {
    await midcourse(['init']);
    const answer = await midcourse(['run', 'Look around', '--thread', id], { OPENAI_BASE_URL: model.url });
    expect(answer).toMatch(/^Heard: .*In French\n$/s);
    expect(model.requests[1].messages[2].text).toContain('midcourse.config.ts');
  } finally {
    await model.close();
  }
});

test("a user's test passes under node:test, on a server of its own", async () => {
  expect(await node('--test', '--test-reporter=tap', 'support.test.mjs')).toMatch(/# pass 1\n# fail 0/);
});

test("a user's own worker bundles the workflow, and runs a steered turn as its own workflow's child", async () => {
  expect(await node('own-worker.mjs')).toContain('Closed 7: Refund order 7 / Order 7 is a teapot / Store credit\n');
});
