import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { eventually } from '../../src/system/eventually.js';
import { browserPath, launchBrowser } from '../support/browser.js';
import { type Respond, startModelServer } from '../support/model-server/index.js';

const repository = join(__dirname, '../..');
/** `ai` asks for Node 22. `.ci/run` names one that is new enough. */
const NODE = process.env.MIDCOURSE_TEST_NEWER_NODE ?? process.execPath;
const SCREENSHOTS = join(tmpdir(), 'midcourse-screenshots');
const PATIENCE_MS = 180_000;
const NEVER = new Promise(() => {});

const browserTest = browserPath ? test : test.skip;

jest.setTimeout(900_000);

const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

/** What `npm run example` starts, with data of its own. Without `respond`, it has no key. */
async function startExample(respond?: Respond) {
  const home = mkdtempSync(join(tmpdir(), 'midcourse-example-'));
  cleanups.push(() => rmSync(home, { recursive: true, force: true, maxRetries: 10 }));
  const model = respond && (await startModelServer(respond));
  cleanups.push(() => model?.close());
  const keys = model && {
    MIDCOURSE_MODEL: 'openai-chat/test',
    OPENAI_BASE_URL: model.url,
    ACME_API_KEY: 'key-of-acme',
    GLOBEX_API_KEY: 'key-of-globex',
  };
  const example = spawn(NODE, ['node_modules/.bin/jiti', 'examples/support/start.mts'], {
    cwd: repository,
    env: { ...process.env, ...keys, MIDCOURSE_HOME: home, PORT: '0' },
  });
  const exited = once(example, 'exit');
  cleanups.push(() => example.kill() && exited);
  let output = '';
  for (const stream of [example.stdout, example.stderr]) stream.on('data', (text) => (output += text));
  await eventually(() => /Open http\S+\n/.test(output) || example.exitCode !== null, PATIENCE_MS);
  const url = /Open (http\S+)/.exec(output)?.[1];
  if (!url) throw new Error(output);

  const browser = await launchBrowser();
  cleanups.push(() => browser.close());
  const pageErrors: Error[] = [];
  cleanups.unshift(() => expect([pageErrors, model?.violations ?? []]).toEqual([[], []]));
  return {
    requests: model?.requests ?? [],
    killWorker: () => process.kill(Number([...output.matchAll(/kill -9 (\d+)/g)].at(-1)?.[1]), 'SIGKILL'),
    statusOf: async (user: string, path: string, method = 'GET') =>
      (await fetch(url + path, { method, headers: { 'x-user': user } })).status,
    async open(user: string) {
      const page = await browser.newPage({ viewport: { width: 720, height: 640 } });
      page.setDefaultTimeout(PATIENCE_MS);
      page.on('pageerror', (error) => pageErrors.push(error));
      page.on('dialog', (dialog) => dialog.accept());
      await page.goto(`${url}/?user=${user}`);
      return page;
    },
  };
}

async function type(page: Page, text: string) {
  await page.getByRole('textbox').fill(text);
  await page.getByRole('button', { name: 'Send' }).click();
}

const sees = (page: Page, text: string) => page.getByText(text).first().waitFor();
const bubbles = async (page: Page) =>
  (await page.locator('article:not(:empty)').allInnerTexts()).map((text) => text.replace(/\n+/g, ' | '));

async function photograph(page: Page, name: string) {
  mkdirSync(SCREENSHOTS, { recursive: true });
  await page.screenshot({ path: join(SCREENSHOTS, `${name}.png`), fullPage: true });
}

test('the example type-checks', () => {
  const args = ['node_modules/typescript/bin/tsc', '-p', 'examples/support'];
  expect(spawnSync(process.execPath, args, { cwd: repository, encoding: 'utf8' })).toMatchObject({
    stdout: '',
    status: 0,
  });
});

browserTest('a chat outlasts a reload and a killed worker, and a supervisor steers and approves', async () => {
  let isKilled = false;
  const order7 = (name: string) => [{ name, input: { order: 7 } }];
  const { open, killWorker, requests, statusOf } = await startExample(({ messages }) => {
    const step = messages.filter(({ role }) => role === 'assistant').length;
    if (messages[0].text === 'Show me order 7')
      return step ? { text: 'I cannot find it.' } : { calls: order7('look_up_order') };
    if (messages.at(-1)?.text === 'Tell me a story') return { text: 'Once upon a time', hold: NEVER };
    if (!isKilled) return { text: 'I am sorry. Let me', hold: NEVER };
    return [
      { text: 'Sorry about that. I will look.', calls: order7('look_up_order') },
      { text: 'I will ask for a refund.', calls: order7('refund') },
      { calls: [{ name: 'send_voucher', input: {} }] },
      { text: 'The refund and a voucher are on their way.' },
    ][step];
  });

  const [ada, sam] = [await open('ada'), await open('sam')];
  await sees(sam, 'No customer has written.');
  await type(ada, 'Order 7 arrived broken');
  await sees(ada, 'I am sorry. Let me');
  await type(ada, 'It was a <b>gift</b>');
  await sees(sam, 'It was a <b>gift</b>');

  await ada.reload();
  await sees(ada, 'I am sorry. Let me');
  expect(await bubbles(ada)).toEqual(['Order 7 arrived broken', 'I am sorry. Let me', 'It was a <b>gift</b>']);
  await photograph(ada, '1-reloaded-in-mid-reply');

  killWorker();
  await requests.at(-1)?.closed;
  isKilled = true;
  await sees(ada, 'refund: waiting for a supervisor');
  await sees(sam, 'Allow refund {"order":7}?');
  await sees(sam, 'refund: waiting for a supervisor');
  await photograph(ada, '2-customer-waits');
  await photograph(sam, '3-supervisor-is-asked');

  await Promise.all([sam.waitForResponse(/steer$/), type(sam, 'She is a regular: add a voucher')]);
  await sam.getByRole('button', { name: 'Approve' }).click();
  await sees(ada, 'on their way');
  const stop = ada.getByRole('button', { name: 'Stop' });
  await stop.waitFor({ state: 'detached' });
  const conversation = [
    'Order 7 arrived broken',
    'Sorry about that. I will look. | look_up_order: done',
    'It was a <b>gift</b>',
    'I will ask for a refund. | refund: done | send_voucher: done | The refund and a voucher are on their way.',
  ];
  expect(await bubbles(ada)).toEqual(conversation);
  await sees(sam, 'on their way');
  await sees(sam, 'turn.finished');
  expect((await bubbles(sam)).at(-1)).toContain('She is a regular');
  await photograph(ada, '4-customer-is-answered');
  await photograph(sam, '5-supervisor-has-approved');
  const told = requests
    .at(-1)
    ?.messages.map(({ text }) => text)
    .join('\n');
  expect(told).toMatch(/"\*{4}4242".*gift.*Refunded \$250.*She is a regular/s);

  await type(ada, 'Tell me a story');
  await sees(ada, 'Once upon a time');
  await stop.click();
  await stop.waitFor({ state: 'detached' });
  await ada.reload();
  await sees(ada, 'Tell me a story');
  await eventually(async () => (await bubbles(ada)).length === 5, PATIENCE_MS);
  expect(await bubbles(ada)).toEqual([...conversation, 'Tell me a story']);

  const [bob, gil] = [await open('bob'), await open('gil')];
  await type(bob, 'Show me order 7');
  await sees(bob, 'I cannot find it.');
  expect((await bubbles(bob)).at(-1)).toContain('look_up_order: failed');
  await sees(gil, 'I cannot find it.');
  expect([await sam.getByText('Show me').count(), await gil.getByText('arrived broken').count()]).toEqual([0, 0]);
  expect(
    [requests[0], requests.at(-1)].map((request) => [
      request?.headers.authorization,
      request?.tools.includes('send_voucher'),
    ]),
  ).toEqual([
    ['Bearer key-of-acme', true],
    ['Bearer key-of-globex', false],
  ]);
  expect([
    await statusOf('bob', '/api/chat/ada'),
    await statusOf('gil', '/api/chat/ada'),
    await statusOf('gil', '/api/desk/ada/erase', 'POST'),
    await statusOf('ada', '/api/desk/ada/approve', 'POST'),
    await statusOf('ada', '/hooks', 'POST'),
  ]).toEqual([403, 403, 403, 403, 401]);

  const [erased] = await Promise.all([
    sam.waitForResponse(/erase$/),
    sam.getByRole('button', { name: 'Erase' }).click(),
  ]);
  expect(erased.status()).toBe(204);
  // The thread has ended at once, and Temporal removes its history in its own time.
  expect([404, 409]).toContain(await statusOf('ada', '/api/chat/ada/stop', 'POST'));
});

browserTest('with no key, the scripted model plays the story of the README', async () => {
  const { open } = await startExample();
  const [ada, sam, bob] = [await open('ada'), await open('sam'), await open('bob')];
  await type(ada, 'Order 7 arrived broken');
  await type(bob, 'Order 8 is too hard');
  await sees(sam, 'Allow refund');
  await Promise.all([sam.waitForResponse(/steer$/), type(sam, 'Add a voucher')]);
  await sam.getByRole('button', { name: 'Approve' }).click();
  await sees(ada, 'Order 7 is refunded.');
  await sees(bob, 'Order 8 is refunded.');
  expect((await bubbles(ada)).at(-1)).toMatch(/refund: done.*send_voucher: done/);
});
