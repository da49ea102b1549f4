import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { lastText, project, stepOf } from './project.js';

const NO_MODEL = { env: { OPENAI_BASE_URL: '', OPENAI_API_KEY: '' } };

const tellTime = (request) =>
  stepOf(request) === 0
    ? { calls: [{ name: 'current_time', input: { timeZone: 'Asia/Tokyo' } }] }
    : { text: lastText(request) };

test.each([
  ['before a model is set', [], NO_MODEL, /^gpt/],
  ["with the environment's model", [], {}, /^gpt/],
  ['with --model', ['--model', "openai-chat/it's\\odd"], NO_MODEL, /^it's\\odd$/],
])('a config written %s runs at once, without node_modules', async (_, args, options, name) => {
  const { cwd, run, model } = await project(tellTime);
  expect(await run(['init', ...args], options)).toMatchObject({ code: 0, stderr: '' });
  expect(readFileSync(join(cwd, 'midcourse.config.ts'), 'utf8')).not.toContain('test-key');
  expect(await run(['run', 'What time is it?'])).toMatchObject({ code: 0, stdout: expect.stringContaining('GMT+9') });
  expect(model.requests[0].body.model).toMatch(name);
});

test.each(['midcourse.config.ts', 'midcourse.config.mjs'])('leaves an existing %s alone', async (file) => {
  const { cwd, run } = await project(tellTime, { [file]: 'mine' });
  expect(await run(['init'])).toMatchObject({ code: 4, stderr: expect.stringContaining(`${file} exists already`) });
  expect(readdirSync(cwd).sort()).toEqual(['.git', file]);
  expect(readFileSync(join(cwd, file), 'utf8')).toBe('mine');
});

test('writes nothing for a model that it does not know', async () => {
  const { cwd, run } = await project(tellTime);
  expect(await run(['init', '--model', 'gpt'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('provider/name'),
  });
  expect(readdirSync(cwd)).toEqual(['.git']);
});
