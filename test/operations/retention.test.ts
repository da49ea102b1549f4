import { eventually } from '../../src/system/eventually.js';
import { collect, eventsOf, outline, setUp } from '../support/harness.js';

test('once an execution has been deleted, reading it is refused, the rest can be read, and the thread runs on', async () => {
  const { agents, thread, prompt, requests } = await setUp(['One', 'Two', 'Three']);
  for (const text of ['First', 'Second']) await (await prompt(text)).result();
  const [{ runId, cursor }] = await eventsOf(thread);
  const workflowExecution = { workflowId: thread.id, runId };
  await agents.temporal.workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution });
  const handle = agents.temporal.workflow.getHandle(thread.id, runId);
  await eventually(() => handle.fetchHistory().then(() => false, Boolean), 80_000);

  for (const read of [
    () => eventsOf(thread),
    () => collect(thread.events({ after: cursor })),
    () => thread.steers(),
    () => thread.modelInput({ turn: 1, step: 1 }),
    () => thread.fork({ turn: 1, step: 1 }),
  ]) {
    await expect(read()).rejects.toMatchObject({ code: 'history-expired' });
  }
  const remaining = await collect(thread.events({ from: 'oldest', follow: false }));
  expect(remaining.filter(({ type }) => type === 'turn.started')).toMatchObject([{ turn: 2 }]);
  expect(await collect(agents.histories({ threadId: thread.id }))).toHaveLength(2);

  expect(await (await prompt('Third')).result()).toMatchObject({ text: 'Three' });
  expect(outline(requests[2])).toEqual([
    'user: First',
    'assistant: One',
    'user: Second',
    'assistant: Two',
    'user: Third',
  ]);
  // Nothing has been compacted, so the thread still carries it all.
  const said = await thread.transcript();
  expect(said.map(({ text }) => text)).toEqual(['First', 'One', 'Second', 'Two', 'Third', 'Three']);
});
