import { spawn, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { on, once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { z } from 'zod';
import { defineAgent, defineTool } from '../../src/index.js';
import { startTestEnvironment, type TestEnvironment } from '../../src/testing/index.js';
import { BUCKET, hasSeaweed, startSeaweed } from '../store/seaweed.js';
import { type ModelServer, startModelServer } from '../support/model-server/index.js';
import { address } from '../support/temporal.js';
import { createProject, type Project, pack, removeProjects, repository } from './projects.js';

const OLDEST = '1.24.0';
const HISTORY = join(repository, 'test/histories/0.1.0/steered-1.json');
const INSTALL_MS = 900_000;

/** `npm install midcourse`, which brings the newest SDK. */
const plain = createProject('plain');
/** A service on the oldest SDK's client, which adds both packages, and later takes their advice. */
const older = createProject('older');
/** `npm install midcourse-client`. */
const small = createProject('small');
/** The client package, where a project has `common` at another version than its client. */
const mixed = createProject('mixed');

let packed: string[];
let model: ModelServer;
let env: TestEnvironment;

/** What `talk.cjs` sees of the model below. */
const TALK = { live: 'Looking', answer: 'In French', forked: 'In German', resumed: 'Once more' };

async function steered(threadId: string) {
  for await (const { type } of env.client.thread(threadId).events()) if (type === 'steer.queued') return;
}

beforeAll(async () => {
  const [whole, client] = [await pack(repository), await pack(join(repository, 'packages/client'))];
  packed = whole.files;
  await Promise.all([
    plain.install(whole.tarball),
    older.install('--save-exact', `@temporalio/client@${OLDEST}`, whole.tarball, client.tarball),
    small.install(client.tarball),
    mixed.install(client.tarball, '@temporalio/client', `@temporalio/common@${OLDEST}`),
  ]);
  model = await startModelServer(({ messages }) =>
    messages.length > 1
      ? { text: messages.at(-1)?.text.split('\n').at(-1) }
      : {
          text: 'Looking',
          hold: steered(messages[0].text),
          calls: [{ name: 'ref__echo', input: { message: 'hello' } }],
        },
  );
  const input = z.object({ message: z.string() });
  const echo = defineTool({
    name: 'ref__echo',
    description: 'Echo',
    input,
    execute: ({ message }) => `Echo: ${message}`,
  });
  env = await startTestEnvironment({
    address,
    agents: [defineAgent({ name: 'chat', model: model.model(), tools: [echo] })],
  });
}, INSTALL_MS);

afterAll(async () => {
  await env?.stop();
  await model?.close();
  removeProjects();
}, 300_000);

const versionIn = ({ folder }: Project, name: string) =>
  JSON.parse(readFileSync(join(folder, 'node_modules/@temporalio', name, 'package.json'), 'utf8')).version;

const bundlesIn = (cache: string) => join(cache, 'midcourse/bundles');

test('the package holds its build and docs, and nothing else', () => {
  expect(packed).toEqual(expect.arrayContaining(['dist/workflow-bundle.js', 'docs/testing.md', 'LICENSE']));
  expect(
    packed.filter((path) => !/^(dist\/|docs\/|(package\.json|(README|CHANGELOG)\.md|LICENSE)$)/.test(path)),
  ).toEqual([]);
});

test('every entry gives the same exports to `import` as to `require`', async () => {
  const having = (name: string) => ({ names: expect.arrayContaining([name]), missingFromImport: [] });
  expect(JSON.parse(await plain.node(['entries.mjs']))).toEqual({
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
  const heavy = JSON.parse(await plain.node(['loaded-by.cjs', entry])).filter(
    (file: string) => HEAVY.test(file) && !file.endsWith('package.json'),
  );
  expect(heavy).toEqual(isHeavy ? expect.arrayContaining([expect.stringMatching(/\.node$/)]) : []);
});

test("only the CLI calls `import()`, which Jest refuses, and the chat's library needs no native module", async () => {
  const code = (path: string) => readFileSync(join(plain.folder, 'node_modules/midcourse', path), 'utf8');
  const library = packed.filter((path) => /^dist\/(?!cli\/|workflow-bundle).*\.js$/.test(path));
  expect(library.filter((path) => /(?<!`)\bimport\(/.test(code(path)))).toEqual([]);
  const modules = packed.filter((path) => path.endsWith('.mjs'));
  expect(modules).not.toEqual([]);
  await plain.node(['-e', modules.map((path) => `import('./node_modules/midcourse/${path}');`).join('')]);
  expect(plain.installed().filter((file) => file.endsWith('.node') && !/^@(temporalio|swc)\//.test(file))).toEqual([]);
});

test('the client package is under 60 MB, with no native module', () => {
  expect(small.megabytesOnDisk()).toBeLessThan(60);
  expect(small.installed().filter((file) => /\.node$|@temporalio\/worker$/.test(file))).toEqual([]);
});

test.each([
  ['midcourse/client', 'newest', plain],
  ['midcourse/client', 'oldest', older],
  ['midcourse-client', 'newest', small],
  ['midcourse-client', 'oldest', older],
])("a service talks through %s, beside the %s SDK's own client", async (client, _, project) => {
  expect(JSON.parse(await project.node(['service.cjs', client, env.taskQueue]))).toEqual({
    ...TALK,
    types: expect.arrayContaining(['tool.finished', 'steer.delivered', 'turn.finished']),
    transcript: expect.stringContaining('Echo: hello'),
    refusal: 'thread-not-found',
  });
});

test('both clients have the same exports, and take each other’s errors and types', async () => {
  const script = `
    import assert from 'node:assert/strict';
    import * as whole from 'midcourse/client';
    import * as small from 'midcourse-client';
    assert.deepEqual(Object.keys(small), Object.keys(whole));
    const failed = new small.JobFailedError('id', {});
    console.log(whole.isMidcourseError(failed, 'job-failed'), small.isMidcourseError(new whole.MidcourseError('no-worker', '')));`;
  expect(await older.node(['--input-type=module', '-e', script])).toBe('true true\n');
  const tsc = [
    join(repository, 'node_modules/typescript/bin/tsc'),
    '--noEmit',
    '--strict',
    '--module',
    'node20',
    '--types',
    'node',
  ];
  // The SDK's own declarations have errors, which users pass over with `skipLibCheck`.
  const check = async (project: Project, file: string) =>
    (await project.node([...tsc, file]).catch(({ stdout }) => stdout)).match(
      /^(?!node_modules\/(?!midcourse))\S.*/gm,
    ) ?? [];
  expect(await check(older, 'both-clients.ts')).toEqual([]);
  // Without the whole package, so that a declaration or a dependency which is missing shows.
  writeFileSync(join(small.folder, 'wrong.ts'), "import { connect } from 'midcourse-client';\nconnect(1);");
  expect(await check(small, 'wrong.ts')).toEqual([expect.stringMatching(/^wrong\.ts\(2,/)]);
});

const ADVICE = /but found client 1\.24\.0, .* Run: npm install (--save-exact( @temporalio\/\w+@1\.24\.0){7})$/m;
const refusalOf = (running: Promise<unknown>) => running.then(String, ({ stderr }) => stderr);

let advised: Promise<unknown> | undefined;
/** Runs the command that `older` is told to, once. */
const takeAdvice = () =>
  (advised ??= refusalOf(older.midcourse(['list'])).then((refusal) =>
    older.install(...(ADVICE.exec(refusal) as string[])[1].split(' ')),
  ));

test('the client package says what to install too', async () => {
  expect(await refusalOf(mixed.node(['loaded-by.cjs', 'midcourse-client']))).toMatch(
    /common 1\.24\.0, .* Run: npm install --save-exact( @temporalio\/(client|common|proto)@1\.24\.0){3}$/m,
  );
});

describe('where npm has added the newest worker beside the oldest client', () => {
  test.each(['midcourse/worker', 'midcourse/testing'])('%s says what to install', async (entry) => {
    expect(await refusalOf(older.node(['-r', '@temporalio/client', 'loaded-by.cjs', entry]))).toMatch(ADVICE);
  });

  test.each([[['worker']], [['steer', 'some-thread', 'Hello']]])('so does the command %j', async (args) => {
    expect((await refusalOf(older.midcourse(args))).trim().split('\n')).toEqual([expect.stringMatching(ADVICE)]);
  });
});

describe('the workflow bundle', () => {
  beforeAll(takeAdvice, INSTALL_MS);

  const replayWith = (project: Project, XDG_CACHE_HOME: string) =>
    project.exec(process.execPath, ['replay.cjs', HISTORY], { XDG_CACHE_HOME });

  test('is ready on the SDK that the package was built with', async () => {
    const ready = readFileSync(join(repository, 'dist/workflow-bundle.sdk'), 'utf8');
    expect((await replayWith(plain, plain.cache)).stdout).toBe('ok\n');
    expect(existsSync(bundlesIn(plain.cache))).toBe(versionIn(plain, 'worker') !== ready);
  });

  test('is built on another by workers that start together, and then kept in private', async () => {
    expect(versionIn(older, 'worker')).toBe(OLDEST);
    const first = await Promise.all([replayWith(older, older.cache), replayWith(older, older.cache)]);
    expect(first.map(({ stdout }) => stdout)).toEqual(['ok\n', 'ok\n']);
    const folder = bundlesIn(older.cache);
    const kept = () =>
      readdirSync(folder)
        .map((name) => statSync(join(folder, name)))
        .map(({ ino, mode }) => ({ ino, mode: mode & 0o777 }));
    const before = kept();
    expect(before).toEqual([{ ino: expect.any(Number), mode: 0o600 }]);
    expect((await replayWith(older, older.cache)).stdout).toBe('ok\n');
    expect(kept()).toEqual(before);
  });

  test('is built at each start where no cache can be made', async () => {
    const { stdout, stderr } = await replayWith(older, join(older.folder, 'package.json'));
    expect([stdout, stderr]).toEqual(['ok\n', expect.stringMatching(/cannot be kept.*XDG_CACHE_HOME/)]);
  });

  test('is not taken from a folder that others can write', async () => {
    const cache = join(older.folder, 'shared-cache');
    mkdirSync(bundlesIn(cache), { recursive: true });
    chmodSync(bundlesIn(cache), 0o777);
    writeFileSync(join(bundlesIn(cache), readdirSync(bundlesIn(older.cache))[0]), 'not a bundle');
    const { stdout, stderr } = await replayWith(older, cache);
    expect([stdout, stderr]).toEqual(['ok\n', expect.stringContaining('others can write')]);
  });
});

describe.each([
  ['newest', plain],
  ['oldest', older],
])('on the %s SDK', (_, project) => {
  beforeAll(takeAdvice, INSTALL_MS);

  test('the CLI writes a config and runs a job, which another of its processes steers', async () => {
    const id = `installed-${randomUUID()}`;
    const model = await startModelServer(async ({ messages }) => {
      if (messages.length > 1) return { text: `Heard: ${messages.at(-1)?.text}` };
      await project.midcourse(['steer', id, 'In French']);
      return { calls: [{ name: 'list_files', input: {} }] };
    });
    try {
      await project.midcourse(['init']);
      const answer = await project.midcourse(['run', 'Look around', '--thread', id], { OPENAI_BASE_URL: model.url });
      expect(answer).toMatch(/^Heard: .*In French\n$/s);
      expect(model.requests[1].messages[2].text).toContain('midcourse.config.ts');
    } finally {
      await model.close();
    }
  });

  test("a user's test passes under node:test, on a server of its own", async () => {
    expect(await project.node(['--test', '--test-reporter=tap', 'support.test.mjs'])).toMatch(/# pass 1\n# fail 0/);
  });

  test('a saved history is rerun by the testing kit, on a model that is scripted from it', async () => {
    expect(await project.node(['rerun.mjs', HISTORY])).toBe('unrecorded-call, none\n');
  });

  test("a user's own worker bundles the workflow, and runs a steered turn as its own workflow's child", async () => {
    expect(await project.node(['own-worker.mjs'])).toContain(
      'Closed 7: Refund order 7 / Order 7 is a teapot / Store credit\n',
    );
  });

  test("a user's tests pass under default Jest, with the real providers, MCP and Redis", async () => {
    const redis = await startRedis();
    const variables = {
      MODEL_URL: model.url,
      MCP_SERVER: require.resolve('@modelcontextprotocol/server-everything/dist/index.js'),
      REDIS_URL: redis?.url,
      EXPECTED: JSON.stringify(TALK),
    };
    const args = [require.resolve('jest/bin/jest'), '--json', '--testTimeout=60000', 'jest.test.cjs'];
    const report = await project.node(args, variables).finally(redis?.stop);
    expect(JSON.parse(report).numPassedTests).toBe(redis ? 5 : 4);
  }, 300_000);
});

describe('a store in a bucket', () => {
  const SDK = '@aws-sdk/client-s3';

  test('without the SDK, a worker and a client say at their start what to install', async () => {
    const variables = { MIDCOURSE_STORE: 's3://bucket' };
    const advice = `Run: npm install ${SDK}@3`;
    expect(await refusalOf(small.node(['bucket.cjs', 'midcourse-client'], variables))).toContain(advice);
    const refusal = await refusalOf(plain.midcourse(['worker', '--model', 'openai-chat/any'], variables));
    expect(refusal.trim().split('\n')).toEqual([expect.stringContaining(advice)]);
  });

  (hasSeaweed ? test : test.skip)(
    'works from the client package, and under default Jest',
    async () => {
      await Promise.all([small.install(SDK), plain.install(SDK)]);
      const s3 = await startSeaweed();
      try {
        const variables = { ...s3.variables, MIDCOURSE_STORE: `s3://${BUCKET}/installed` };
        const pruned = await small.node(['bucket.cjs', 'midcourse-client'], variables);
        expect(JSON.parse(pruned)).toMatchObject({ threads: 1, foreign: 0, failed: [] });
        const args = [require.resolve('jest/bin/jest'), '--json', '--testTimeout=60000', 'bucket.test.cjs'];
        expect(JSON.parse(await plain.node(args, variables)).numPassedTests).toBe(1);
        expect(await s3.keys('installed')).toHaveLength(4);
      } finally {
        await s3.stop();
      }
    },
    INSTALL_MS,
  );
});

/** Nothing where neither program is installed. */
async function startRedis() {
  const program = ['valkey-server', 'redis-server'].find((name) => !spawnSync(name, ['--version']).error);
  if (!program) return undefined;
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as any;
  await once(probe.close(), 'close');
  const server = spawn(program, ['--port', `${port}`, '--bind', '127.0.0.1', '--save', '']);
  for await (const [output] of on(server.stdout, 'data', { close: ['end'] }))
    if (/Ready to accept/i.test(output)) break;
  return { url: `redis://127.0.0.1:${port}`, stop: () => server.kill() };
}
