import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../src/client/index.js';
import { address, temporalBinary } from '../support/temporal.js';
import { configWith, gate, lastText, project, stepOf } from './project.js';

const REFUND = `defineTool({
  name: 'refund',
  description: 'Refund',
  input: z.object({ as: z.string() }),
  execute: async ({ as }) => {
    (await import('node:fs')).appendFileSync('refunds', as + '\\n');
    return 'Refunded';
  },
})`;
const LOOK_UP = `defineTool({ name: 'look_up', description: 'Find', input: z.object({}), execute: () => 'Damaged' })`;

test('a thread, its saved history and many threads are rerun, and no tool runs', async () => {
  const [asked, steered] = [gate(), gate()];
  const { run, start, id, cwd, model } = await project(
    async (request) => {
      asked.open();
      await steered.opened;
      const as = /credit/.test(lastText(request)) && !/Never/.test(request.system) ? 'credit' : 'cash';
      const calls = [[{ name: 'look_up', input: {} }], [{ name: 'refund', input: { as } }]][stepOf(request)];
      return calls ? { calls } : { text: `完了 \x1b]0;title\x07 by ${request.body.model}` };
    },
    { 'midcourse.config.ts': configWith(`tools: [${LOOK_UP}, ${REFUND}]`) },
  );
  start(['worker']);
  const agents = await connect({ address });
  try {
    await run(['run', 'Refund it', '--thread', id, '--detach']);
    await asked.opened;
    await agents.thread(id).steer('Store credit', { id: 'credit' });
    steered.open();
    await agents.thread(id).result();
  } finally {
    await agents.close();
  }
  const show = ['workflow', 'show', '-w', id, '-o', 'json', '--address', address];
  writeFileSync(join(cwd, 'saved.json'), execFileSync(temporalBinary, show));
  // As a PowerShell redirect writes it.
  writeFileSync(join(cwd, 'strict.md'), '\ufeffNever give credit.\r\n', 'utf16le');
  const query = ['--query', `WorkflowId = "${id}"`];

  const [without, file, many, onWorkers] = await Promise.all([
    run(['rerun', id, '--without-steer', 'credit']),
    run(['rerun', 'saved.json', '--reword', 'credit=Only credit, a=b', '--model', 'openai-chat/other']),
    run(['rerun', ...query, '--instructions', 'strict.md']),
    run(['rerun', ...query, '--on-workers', '--model', 'openai-chat/other', '--json']),
  ]);
  expect(without).toMatchObject({ code: 1, stderr: '' });
  expect(without.stdout).toMatch(/^step 2 +steer credit: Store credit +\| → refund \{"as":"cash"\}$/m);
  expect(without.stdout).toContain('The runs part at turn 1, step 2.\n  1:2 It called refund {"as":"cash"}');

  expect(file).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/\| steer credit: Only credit, a=b\n.*No difference/s),
  });
  expect(file.stdout).toMatch(/by from-config" +\| "完了 .* by other"/);
  // Each of those two characters takes two columns.
  const [heading, answers] = [/^.*RERUN/m, /^.*完了/m].map((row) => row.exec(file.stdout)?.[0].indexOf('|') ?? 0);
  expect(answers).toBe(heading - 2);
  expect(file.stdout).not.toContain('\x1b');

  expect(many).toMatchObject({ code: 1, stderr: expect.stringContaining(`[1/1] different ${id}: 1:2 It called`) });
  expect(many.stdout).toContain('1 thread: 0 the same, 1 different, 0 failed, 0 skipped');

  expect(onWorkers.code).toBe(0);
  expect(JSON.parse(onWorkers.stdout)).toMatchObject({
    ok: true,
    same: 1,
    results: [{ threadId: id, report: { differences: [], rerun: { models: ['openai-chat/other'], steps: 3 } } }],
  });
  expect(readFileSync(join(cwd, 'refunds'), 'utf8')).toBe('credit\n');
  expect(model.requests).toHaveLength(3 + 2 + 3 + 2 + 3);
});

test('bad usage and a query without a match do not pass', async () => {
  const { run, id, cwd } = await project(() => ({ text: 'Unused' }));
  writeFileSync(join(cwd, 'latin.md'), 'Café au lait', 'latin1');
  const results = await Promise.all(
    [
      [],
      [id, 'other'],
      [id, '--limit', '1'],
      [id, '--reword', 'a'],
      [id, '--task-queue', 'other'],
      [id, '--instructions', 'latin.md'],
      ['no.json'],
      [id],
      ['--on-workers', '--query', `WorkflowId = "${id}"`],
    ].map((args) => run(['rerun', ...args])),
  );
  expect(results.map(({ code }) => code)).toEqual([2, 2, 2, 2, 2, 2, 2, 3, 3]);
});
