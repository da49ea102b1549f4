import { randomUUID } from 'node:crypto';
import { activityInfo } from '@temporalio/activity';
import { connect } from '../../src/client/index.js';
import { agentTool, defineAgent } from '../../src/index.js';
import { labelKeywords } from '../../src/protocol/labels.js';
import { eventually } from '../../src/system/eventually.js';
import { afterTest, assertReplays, calls, eventOf, setUp, tool } from '../support/harness.js';
import { address } from '../support/temporal.js';

const answers = () => ({ text: 'Done' });
const idsOf = (threads) => threads.map(({ id }) => id).sort();

/** The index lags, so this waits for what is expected, and then compares. */
async function settles(read: () => Promise<unknown>, expected: unknown) {
  let found: unknown;
  await eventually(async () => {
    found = await read();
    return JSON.stringify(found) === JSON.stringify(expected);
  }, 30_000);
  expect(found).toEqual(expected);
}

test('labels and the fairness key reach children, activities, the notifier, later turns, forks and resumes', async () => {
  const labels = { tenant: randomUUID(), plan: 'gold' };
  const keys = new Set();
  const heard = new Set();
  const record = (): void => void keys.add(activityInfo().priority?.fairnessKey);
  const respond = ({ messages }) => {
    const { text } = messages.at(-1);
    if (text === 'Delegate') return { calls: [{ name: 'scout', input: { task: 'Work' } }] };
    return text === 'Work' ? calls('work') : answers();
  };
  const work = tool('work', record);
  const onEvent = (_event, thread) => {
    record();
    heard.add(JSON.stringify(thread.labels));
  };
  const t = await setUp(respond, {
    tools: [work, agentTool('scout', { description: 'Delegate' })],
    others: (model) => [defineAgent({ name: 'scout', model, tools: [work] })],
    // An activity that its worker takes at once is never queued, and Temporal gives it no key.
    workerOptions: { onEvent, maxEagerActivityReservationsPerWorkflowTask: 0 },
  });
  await (await t.prompt('Delegate', { labels })).result();
  await (await t.prompt('Work', { labels: { tenant: 'other' } })).result();
  expect((await t.thread.status()).labels).toEqual(labels);
  await t.thread.close();
  await t.thread.result();
  await t.thread.resume({ prompt: 'Work' });
  await t.thread.result();
  const fork = await t.thread.fork({ prompt: 'Work' });
  await fork.result();

  const ids = [t.thread.id, fork.id, (await eventOf(t.thread, 'child.started')).threadId].sort();
  await settles(async () => idsOf(await t.agents.list({ labels, open: false })), ids);
  for (const id of ids) {
    expect((await t.agents.thread(id).status()).labels).toEqual(labels);
    const { searchAttributes, priority } = await t.agents.temporal.workflow.getHandle(id).describe();
    expect(searchAttributes.MidcourseLabels).toEqual(expect.arrayContaining(labelKeywords(labels)));
    expect(priority?.fairnessKey).toBe(labels.tenant);
  }
  await eventually(() => heard.size > 0, 30_000);
  expect([[...keys], [...heard]]).toEqual([[labels.tenant], [JSON.stringify(labels)]]);
  await assertReplays(t.handle);
});

test('a filter matches exactly, whatever the text, and whether or not a worker has run the thread', async () => {
  const t = await setUp(answers, { noWorker: true });
  const group = randomUUID();
  const texts = ['acme', 'ACME', 'acme corp', `x" OR '1'='1' \\`, 'é'.repeat(256)];
  const filler = Object.fromEntries([...'abcdefgh'].map((name) => [name, 'x'.repeat(16)]));
  const threads = [];
  for (const tenant of texts)
    threads.push(await t.agents.start('test', 'Go', { labels: { group, tenant, ...filler } }));
  const assertListed = async (open: boolean) => {
    await settles(async () => idsOf(await t.agents.list({ labels: { group }, open })), idsOf(threads));
    for (const [index, tenant] of texts.entries())
      expect(await t.agents.list({ labels: { group, tenant } })).toMatchObject([
        { id: threads[index].id, labels: { tenant } },
      ]);
  };
  await assertListed(true);
  await t.startWorker();
  for (const thread of threads) await thread.result();
  await assertListed(false);
});

test("labels in the workflow's own input and in a schedule are listed", async () => {
  const t = await setUp(answers);
  const labels = { tenant: randomUUID() };
  const options = { workflowId: t.thread.id, taskQueue: t.taskQueue, args: [{ prompt: 'Go', labels }] };
  await t.agents.temporal.workflow.execute('agentTurn', options);
  await assertReplays(t.handle);
  const { id, labels: stored } = await t.agents.schedules.create(t.taskQueue, { prompt: 'Go', every: '365d', labels });
  afterTest(() => t.agents.schedules.delete(id));
  expect(stored).toEqual(labels);
  await t.agents.schedules.trigger(id);
  await settles(async () => (await t.agents.list({ labels, open: false })).length, 2);
  const job = (await t.agents.list({ labels })).find((thread) => thread.id !== t.thread.id);
  expect((await t.agents.temporal.workflow.getHandle(job.id).describe()).priority?.fairnessKey).toBe(labels.tenant);
});

test('a namespace without the attribute lists by label, and pages', async () => {
  const t = await setUp(answers, { noWorker: true });
  const namespace = `bare-${randomUUID()}`;
  const retention = { workflowExecutionRetentionPeriod: { seconds: 86_400 } } as any;
  await t.agents.temporal.workflowService.registerNamespace({ namespace, ...retention });
  const agents = await connect({ address, namespace, taskQueue: t.taskQueue });
  afterTest(agents.close);
  await eventually(() => agents.start('test', 'Go').then(Boolean, () => false), 30_000);
  const tenantOf = (index: number) => (index % 15 === 0 ? 'small' : 'big');
  const threads = await Promise.all(
    Array.from({ length: 104 }, (_, index) => agents.start('test', 'Go', { labels: { tenant: tenantOf(index) } })),
  );
  await settles(async () => (await agents.list()).length, 105);
  expect(await agents.listPage()).toMatchObject({ threads: { length: 100 }, next: expect.any(String) });

  const pages = [];
  let after: string | undefined;
  do {
    const page = await agents.listPage({ labels: { tenant: 'small' }, limit: 3, after });
    pages.push(page.threads);
    after = page.next;
  } while (after);
  expect(pages.map(({ length }) => length)).toEqual([3, 3, 1]);
  expect(idsOf(pages.flat())).toEqual(idsOf(threads.filter((_, index) => tenantOf(index) === 'small')));
  await expect(agents.listPage({ after: 'nonsense' })).rejects.toMatchObject({ code: 'invalid-input' });
});

test('a list has a thread that moves to the front while it is being read', async () => {
  const t = await setUp(answers);
  const labels = { tenant: randomUUID() };
  const isIndexed = async (id: string) => {
    const { runId } = await t.agents.thread(id).describe();
    const query = `RunId = "${runId}" AND ExecutionStatus = "Completed"`;
    for await (const _ of t.agents.temporal.workflow.list({ query })) return true;
    return false;
  };
  const threads = [];
  for (let count = 0; count < 2; count++) {
    threads.push(await t.agents.start('test', 'Go', { labels }));
    await threads[count].result();
  }
  await settles(async () => idsOf(await t.agents.list({ labels, open: false })), idsOf(threads));

  // The first page holds only the newer thread, and then the older one gets a new execution.
  const service = t.agents.temporal.workflowService;
  const fetchPage = service.listWorkflowExecutions.bind(service);
  const [older, newer] = threads;
  let hasMoved = false;
  const spy = jest.spyOn(service, 'listWorkflowExecutions').mockImplementation((async (request) => {
    if (!request.query.includes('MidcourseLabels') || hasMoved) return fetchPage(request);
    const query = `${request.query} AND WorkflowId IN ("${older.id}", "${newer.id}")`;
    const page = await fetchPage({ ...request, query, pageSize: 1 });
    hasMoved = true;
    await older.resume({ prompt: 'Again' });
    await older.result();
    await eventually(() => isIndexed(older.id), 30_000);
    return page;
  }) as any);
  afterTest(() => spy.mockRestore());
  expect(idsOf(await t.agents.list({ labels }))).toEqual(idsOf(threads));
});

test('a list gives the last outcome and the cost, and a resumed thread once', async () => {
  const t = await setUp(answers, { modelOptions: { price: { input: 1000, output: 1000 } } });
  const labels = { tenant: randomUUID() };
  const summaries = async () =>
    (await t.agents.list({ labels })).map(({ open, outcome, costUsd }) => ({ open, outcome, costUsd }));
  const expectListed = async (open: boolean) => {
    const { costUsd } = (await t.thread.status()).usage;
    expect(costUsd).toBeGreaterThan(0);
    await settles(summaries, [{ open, outcome: 'completed', costUsd }]);
  };
  await (await t.prompt('Go', { labels })).result();
  await expectListed(true);
  await t.thread.close();
  await t.thread.result();
  await t.thread.resume({ prompt: 'Again' });
  await t.thread.result();
  await expectListed(false);
  const { threads, next } = await t.agents.listPage({ labels, limit: 1 });
  expect([...threads, ...(next ? await t.agents.list({ labels, after: next }) : [])]).toHaveLength(1);
});

test.each([
  [{ tenant: undefined }, /labels.tenant must be a string/],
  [{ tenant: '' }, /labels.tenant must be a string/],
  [{ 'a=b': 'c' }, /the name of the label "a=b"/],
  [{ a: 'é'.repeat(256), b: 'é'.repeat(256) }, /the limit is 1 KB/],
  [new Map([['tenant', 'acme']]), /must be an object of strings/],
  [Object.fromEntries([...'abcdefghijk'].map((name) => [name, name])), /labels are 11; the limit is 10/],
])('labels of the form %j are refused', async (labels: any, cause) => {
  const t = await setUp(answers, { noWorker: true });
  await expect(t.startJob('Go', { labels })).rejects.toThrow(cause);
  await expect(t.prompt('Go', { labels })).rejects.toThrow(cause);
  await expect(t.agents.list({ labels })).rejects.toThrow(cause);
});
