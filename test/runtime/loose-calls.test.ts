import { z } from 'zod';
import { assertReplays, calls, eventOf, eventsOf, folderStore, outline, setUp, tool } from '../support/harness.js';
import { assertExtends } from '../support/model-server/index.js';

const AS_TEXT = '<tool_call>\n{"name": "work", "arguments": {}}\n</tool_call>';

test('a repaired call is the one that is approved, run and shown to the model', async () => {
  const ran: unknown[] = [];
  const input = z.object({ ids: z.array(z.bigint()), on: z.coerce.date(), note: z.string().optional() });
  const book = tool('book', (given) => ran.push(given), { input, needsApproval: true });
  const written = { name: 'functions.book', input: { ids: '[1, "2"]', on: '2030-01-31', note: null } };
  const t = await setUp([{ calls: [written] }, 'Done'], { tools: [book] });
  await t.startJob();
  const repaired = { ids: ['1', '2'], on: '2030-01-31' };
  const asked = await eventOf(t.thread, 'approval.requested');
  expect([asked.tool, asked.input]).toEqual(['book', repaired]);
  await t.thread.approve(asked.call);
  expect((await t.thread.result()).status).toBe('completed');
  expect(ran).toEqual([{ ids: [1n, 2n], on: new Date('2030-01-31') }]);
  expect(t.requests[1].messages[1].calls).toMatchObject([{ name: 'book', input: repaired }]);
});

test("the runtime's own read_result gets the repairs too", async () => {
  const readOn = ({ messages }) => {
    const call = /as call "(\w+)"/.exec(messages.at(-1).text)?.[1];
    return { calls: [{ name: 'read_result', input: { call, offset: '100000', pattern: null } }] };
  };
  const work = tool('work', () => `${'x'.repeat(100_000)}the end`);
  const t = await setUp([calls('work'), readOn, 'Done'], { tools: [work], store: folderStore().url });
  await (await t.startJob()).result();
  expect(outline(t.requests[2]).at(-1)).toContain('the end');
});

test('a call that is written as text or in the reasoning is asked for again, and only a real one runs', async () => {
  const [work, finish] = [jest.fn(() => 'worked'), jest.fn()];
  const answer = `Such a call looks like this:\n\`\`\`\n${AS_TEXT}\n\`\`\``;
  const t = await setUp([AS_TEXT, { text: '', reasoning: AS_TEXT }, calls('work'), AS_TEXT, AS_TEXT, answer], {
    tools: [tool('work', work)],
    middleware: [{ finish }],
  });
  expect(await (await t.startJob()).result()).toMatchObject({ status: 'completed', text: answer, steps: 6 });
  expect([work.mock.calls.length, finish.mock.calls.length]).toEqual([1, 1]);
  for (const index of [1, 2]) expect(outline(t.requests[index]).at(-1)).toMatch(/^user: .*nothing was run/);
  for (const [index, request] of t.requests.slice(1).entries()) assertExtends(t.requests[index], request);
  await assertReplays(t.handle);
});

test('a model that only writes its calls as text fails the job, which says why and can be resumed', async () => {
  const t = await setUp([AS_TEXT, AS_TEXT, AS_TEXT, AS_TEXT, 'Done'], { tools: [tool('work')] });
  await expect((await t.startJob()).result()).rejects.toThrow(/as text in 3 replies.*tool parser/);
  expect(await eventsOf(t.thread, 'output.invalid')).toHaveLength(2);
  await t.thread.resume();
  expect(await t.thread.result()).toMatchObject({ status: 'completed', text: 'Done' });
});
