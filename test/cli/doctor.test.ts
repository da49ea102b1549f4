import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { promisify } from 'node:util';
import { checkNode } from '../../src/cli/doctor/examine.js';
import { eventually } from '../../src/system/eventually.js';
import { projectFolder } from '../support/cli.js';
import { temporalBinary } from '../support/temporal.js';
import { configWith, lastText, project } from './project.js';

const answers = () => ({ text: 'OK' });
const byCheck = ({ checks }) => Object.fromEntries(checks.map((finding) => [finding.check, finding]));

test('compares Node versions by number', () => {
  const statuses = ['18.20.0', '20.9.0', '20.19.0', '100.0.0'].map((version) => checkNode(version).status);
  expect(statuses).toEqual(['fail', 'fail', 'ok', 'ok']);
});

test('the commands that it gives really fix a namespace, and it sees a worker', async () => {
  const { id, json, start } = await project(answers, {}, { MIDCOURSE_STORE: projectFolder() });
  const doctor = async () => byCheck(await json('doctor', '--namespace', id));
  const apply = (fix: string) => promisify(execFile)(temporalBinary, fix.split(' ').slice(1));

  const { server } = await doctor();
  expect(server).toMatchObject({ status: 'fail', detail: expect.stringContaining(`no namespace "${id}"`) });
  await apply(server.fix.replace('90d', '3d'));
  await eventually(async () => (await doctor()).server.status === 'ok', 60_000);
  const found = await doctor();
  expect(found).toMatchObject({
    retention: { status: 'warn', detail: expect.stringContaining('3 days') },
    attributes: { status: 'warn' },
    workers: { status: 'warn', fix: expect.stringContaining(`midcourse worker --namespace ${id}`) },
  });

  await apply(found.retention.fix);
  await apply(found.attributes.fix);
  start(['worker', '--namespace', id]);
  const troubles = async () => Object.values<any>(await doctor()).filter(({ status }) => status !== 'ok');
  await eventually(async () => (await troubles()).length === 0, 60_000);
  expect(await troubles()).toEqual([]);
});

test('a broken config does not hide the server, and an embedded server is not started', async () => {
  const { cwd, run, json } = await project(answers, { 'midcourse.config.ts': 'export default {}' });
  expect(byCheck(await json('doctor'))).toMatchObject({
    config: { status: 'fail', detail: expect.stringContaining('default export') },
    server: { status: 'ok' },
    model: { status: 'skip' },
  });
  const { code, stdout } = await run(['doctor'], { env: { TEMPORAL_ADDRESS: '' } });
  expect(code).toBe(1);
  expect(stdout).toMatch(/^FAIL +config .*^skip +server .*fix: .*midcourse server start/ms);
  expect(readdirSync(cwd)).not.toContain('.midcourse');
});

test('a server that does not answer fails, and the model is checked all the same', async () => {
  const { run, model } = await project(answers);
  // It listens, but is no Temporal server.
  const { code, stdout } = await run(['doctor', '--steer', '--json', '--address', new URL(model.url).host]);
  expect([code, JSON.parse(stdout).ok]).toEqual([1, false]);
  expect(byCheck(JSON.parse(stdout))).toMatchObject({
    server: { status: 'fail', detail: expect.stringContaining('Cannot reach the Temporal server') },
    model: { status: 'ok' },
    steering: { status: 'skip' },
  });
});

test("asks each model once, children's and fallbacks too, and names the one that fails", async () => {
  const child = "agentTool(defineAgent({ name: 'child', model }), { description: 'Helps' })";
  const { run, model } = await project(
    ({ body }) =>
      body.model === 'spare' ? { status: 401, body: { error: { message: 'Bad key test-key' } } } : answers(),
    { 'midcourse.config.ts': configWith(`fallbacks: [openaiChat({ model: 'spare' })], tools: [${child}]`) },
  );
  const { code, stdout } = await run(['doctor']);
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /^ok +model +\S+from-config \(clerk, child\).*\nok +assumed .*128,000 tokens \(a guess.*no price.*by user-turn.*\nFAIL +model +\S+spare \(clerk\).*OPENAI_API_KEY/m,
  );
  expect(stdout).not.toContain('test-key');
  expect(model.requests).toHaveLength(2);
});

const LOOK_UP = { calls: [{ name: 'look_up_stock', input: { item: 'A-17' } }] };
const afterTool = (reply) => (request) =>
  request.tools.length === 0 ? answers() : request.messages.length === 1 ? LOOK_UP : reply(request);
const echoes = (request) => ({ text: lastText(request) });
const REFUSAL = {
  status: 400,
  body: { type: 'invalid_request_message_order', message: "Unexpected role 'user' after role 'tool'" },
};
const refusesUserTurn = (request) => (request.messages.at(-1).role === 'user' ? REFUSAL : echoes(request));

test.each([
  ['follows the steer', afterTool(echoes), 0, /^ok +steering .*followed the steer, given by user-turn/m],
  ['ignores it', afterTool(answers), 1, /^FAIL +steering .*did not follow it.*\n.*delivery: 'tool-marker'/m],
  ['calls no tool', answers, 1, /^FAIL +steering .*called no tool/m],
  [
    'needs the marker',
    afterTool(refusesUserTurn),
    0,
    /^warn +steering .*\n.*Set steering: \{ delivery: 'tool-marker' \}/m,
  ],
])("--steer tells of a model that %s, and offers it none of the user's tools", async (_, respond, code, verdict) => {
  const { run, model } = await project(respond, { 'midcourse.config.ts': configWith('tools: [pay]') });
  expect(await run(['doctor', '--steer'])).toMatchObject({ code, stdout: expect.stringMatching(verdict) });
  expect([...new Set(model.requests.flatMap(({ tools }) => tools))]).toEqual(['look_up_stock']);
});
