import { z } from 'zod';
import { agentTool, askUserTool, defineAgent } from '../../src/index.js';
import { eventually } from '../../src/system/eventually.js';
import { replay } from '../../src/worker/index.js';
import { afterTest, collect, eventOf, eventsOf, gate, setUp, tool } from '../support/harness.js';
import { encrypting } from './aes-codec.cjs';

const call = (name: string, input = {}) => ({ name, input });
const refusal = (status: number, message: string, more = {}) => ({ status, body: { error: { message } }, ...more });

/** Every canary in a response of the server, with the field that holds it. */
function canariesIn(value: any, path = ''): string[] {
  if (typeof value === 'string') return (value.match(/CANARY_[a-z]+/g) ?? []).map((found) => `${found} at ${path}`);
  if (ArrayBuffer.isView(value)) return canariesIn(Buffer.from(value as Uint8Array).toString('latin1'), path);
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, field]) => [
    ...canariesIn(key, path),
    ...canariesIn(field, `${path}.${key}`),
  ]);
}

/** Puts a canary wherever conversation content goes, and returns those that the server can read. */
async function exposedCanaries(dataConverter) {
  const [working, retrying] = [gate(), gate()];
  const fail = () => {
    throw new Error('CANARY_thrown');
  };
  const tools = [
    tool('work', () => working.pass().then(() => 'CANARY_output'), { description: 'CANARY_description' }),
    tool('fail', fail),
    tool('peek', () => 'CANARY_inline', { inline: true }),
    tool('pay', undefined, { needsApproval: true }),
    askUserTool(),
    agentTool('scout', { description: 'Delegate' }),
  ];
  const batch = [call('work', { note: 'CANARY_input' }), call('fail'), call('peek', { note: 'CANARY_peeked' })];
  const script = [
    { text: 'CANARY_reply', reasoning: 'CANARY_reasoning', calls: [...batch, call('CANARY_invented')] },
    // Enough for an outage, of which the workflow is told.
    ...Array(5).fill(refusal(503, 'CANARY_passing', { headers: { 'retry-after-ms': '10' } })),
    () => retrying.pass().then(() => ({ calls: [call('pay', { to: 'CANARY_payee' })] })),
    { calls: [call('ask_user', { question: 'CANARY_question' })] },
    { calls: [call('scout', { task: 'CANARY_task' })] },
    ...Array(3).fill('{"CANARY_invalid": 1}'),
    refusal(400, "This model's maximum context length is 8192 tokens. CANARY_overflow"),
    'CANARY_summary',
    refusal(400, 'CANARY_echo'),
    'CANARY_result',
    refusal(400, 'CANARY_failure'),
    'CANARY_later',
  ];
  const others = (model) => [defineAgent({ name: 'scout', model, output: z.strictObject({}) })];
  const instructions = 'CANARY_instructions';
  const { agents, thread, handle, taskQueue } = await setUp(script, { tools, others, instructions, dataConverter });
  const service = agents.temporal.workflowService;
  const namespace = 'default';
  const seen: unknown[] = [];
  async function inspect() {
    const { executions } = await service.listWorkflowExecutions({ namespace, query: `TaskQueue = "${taskQueue}"` });
    const described = (execution) => service.describeWorkflowExecution({ namespace, execution });
    seen.push(executions, await described({ workflowId: thread.id }));
    for (const { execution } of executions) seen.push(await described(execution));
    return executions;
  }

  await agents.start('test', 'CANARY_prompt', {
    id: thread.id,
    context: { user: 'CANARY_context' },
    labels: { user: 'CANARY_label' },
  });
  await working.reached;
  await thread.steer('CANARY_steer', { id: 'CANARY_id', from: 'CANARY_sender' });
  await handle.signal('steer', { text: 'CANARY_malformed', ifMissed: 'CANARY_option' });
  expect(await thread.pendingSteers()).toMatchObject([{ text: 'CANARY_steer' }]);
  await inspect();
  working.open();
  await retrying.reached;
  const why = { reason: expect.stringContaining('CANARY_passing') };
  expect(await thread.status()).toMatchObject({ retrying: why, outage: why });
  await inspect();
  retrying.open();
  const approval = await eventOf(thread, 'approval.requested');
  await inspect();
  await thread.approve(approval.call, { input: { to: 'CANARY_edited' } });
  await thread.answer((await eventOf(thread, 'question.asked')).call, 'CANARY_answer');
  await expect(thread.result()).rejects.toMatchObject({
    code: 'job-failed',
    message: expect.stringContaining('CANARY_echo'),
  });
  await thread.resume();
  expect(await thread.result()).toMatchObject({ status: 'completed', text: 'CANARY_result' });

  const scheduleId = thread.id;
  await agents.schedules.create(scheduleId, { agent: 'test', prompt: 'CANARY_scheduled', every: '365d', paused: true });
  afterTest(() => agents.schedules.delete(scheduleId));
  await agents.schedules.trigger(scheduleId);
  await eventually(async () => (await agents.schedules.describe(scheduleId)).recent.length > 0, 60_000);
  const { prompt, recent } = await agents.schedules.describe(scheduleId);
  expect(prompt).toBe('CANARY_scheduled');
  await expect(agents.thread(recent[0].threadId).result()).rejects.toThrow('CANARY_failure');
  const forked = await thread.fork({ turn: 1, step: 1, steer: 'CANARY_forked' });
  expect(await forked.result()).toMatchObject({ text: 'CANARY_later' });

  expect(await eventsOf(thread, 'transcript.compacted')).toMatchObject([{ summary: { text: 'CANARY_summary' } }]);
  expect(await thread.steers()).toMatchObject([{ from: 'CANARY_sender' }, { outcome: { status: 'rejected' } }]);
  expect(JSON.stringify(await thread.transcript())).toContain('CANARY_inline');
  expect(JSON.stringify(await thread.workingTranscript())).toContain('CANARY_summary');
  expect((await thread.modelInput({ turn: 1, step: 2 })).messages.at(-1)?.text).toContain('CANARY_steer');

  // The job, its child, its resumption, the scheduled job and the fork.
  await eventually(async () => (await inspect()).filter(({ closeTime }) => closeTime).length === 5, 60_000);
  const histories = await collect(agents.histories({ query: `TaskQueue = "${taskQueue}"` }));
  expect((await collect(replay(histories, { dataConverter }))).map(({ status }) => status)).toEqual(
    Array(5).fill('ok'),
  );
  const scheduler = agents.temporal.workflow.getHandle(`temporal-sys-scheduler:${scheduleId}`);
  seen.push(histories, await scheduler.fetchHistory(), await service.describeSchedule({ namespace, scheduleId }));
  seen.push((await service.listSchedules({ namespace })).schedules);
  return canariesIn(seen);
}

test('with an encrypting codec, the server holds no conversation content, and every read works', async () => {
  expect(await exposedCanaries(encrypting('secret'))).toEqual([]);
});

test('without one, the same search finds every kind of content', async () => {
  const found = (await exposedCanaries(undefined)).map((canary) => /_([a-z]+)/.exec(canary)?.[1]);
  const kinds = `prompt context label instructions description reply reasoning input output thrown peeked inline invented steer
    id sender malformed passing payee edited question answer task invalid overflow summary echo result scheduled failure forked`;
  expect(found).toEqual(expect.arrayContaining(kinds.split(/\s+/)));
});
