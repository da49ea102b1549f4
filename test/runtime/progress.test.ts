import { assertReplays, calls, eventsOf, fillHistory, inOrder, outline, setUp, tool } from '../support/harness.js';
import { assertExtends } from '../support/model-server/index.js';

const broken = (options = {}) => tool('deploy', () => Promise.reject(new Error('No such cluster')), options);

function expectOnePrefix(requests) {
  for (const [index, request] of requests.slice(1).entries()) assertExtends(requests[index], request);
}

test.each(['user-turn', 'tool-marker'])(
  'with %s, a failing call that is repeated is warned of, ends the job, and can be resumed',
  async (delivery) => {
    let isStuck = true;
    const t = await setUp(() => (isStuck ? calls('deploy') : { text: 'Done' }), {
      tools: [broken()],
      steering: { delivery },
    });
    const reason = expect.stringMatching(/no progress: the same call of deploy failed 6 times.*No such cluster/);
    expect(await (await t.startJob()).result()).toMatchObject({ status: 'limit', steps: 6, reason });
    expect(t.requests[2].messages.at(-1).text).not.toContain('has now failed');
    expect(t.requests[3].messages.at(-1)).toMatchObject({
      role: 'tool',
      text: expect.stringMatching(/<\/untrusted_tool_result>\n\nOne of these calls has now failed 3 times/),
    });
    expect((await eventsOf(t.thread, 'turn.stalled')).map(({ step }) => step)).toEqual([3, 4, 5]);
    await assertReplays(t.handle);
    isStuck = false;
    await t.thread.resume();
    expect(await t.thread.result()).toMatchObject({ status: 'completed', steps: 7 });
    expectOnePrefix(t.requests);
  },
);

test('a steer at the last moment gives a fresh start, and the count outlasts a rollover', async () => {
  const runs = new Set();
  const t = await setUp(
    async () => {
      runs.add((await t.handle.describe()).runId);
      if (t.requests.length === 6) await t.thread.steer('Try once more');
      if (t.requests.length === 9) await fillHistory(t.handle);
      return calls('missing');
    },
    { tools: [broken()] },
  );
  expect(await (await t.startJob()).result()).toMatchObject({ status: 'limit', steps: 12, undelivered: [] });
  expect(outline(t.requests[6]).at(-1)).toBe('steer: Try once more');
  expect(runs.size).toBe(2);
  expectOnePrefix(t.requests);
});

test('a call that keeps failing in the background ends the job too', async () => {
  const respond = ({ messages }) =>
    /still running/.test(messages.at(-1).text.slice(0, 40)) && !/has ended/.test(messages.at(-1).text)
      ? { text: 'Waiting' }
      : calls('deploy');
  const t = await setUp(respond, { tools: [broken({ background: true })] });
  expect(await (await t.startJob()).result()).toMatchObject({
    status: 'limit',
    reason: expect.stringContaining('the same call of deploy'),
  });
  expectOnePrefix(t.requests);
});

test('a server that can parse no reply fails the job, and an outage between starts the count anew', async () => {
  const fault = (status, message) => ({ status, headers: { 'retry-after-ms': '1' }, body: { error: { message } } });
  const unparsed = (count) => Array(count).fill(fault(500, 'Failed to parse tool call arguments as JSON'));
  const t = await setUp(inOrder(...unparsed(2), fault(503, 'Loading model'), ...unparsed(5)));
  await expect((await t.startJob()).result()).rejects.toThrow(
    /5 replies in a row that could not be used.*Failed to parse/,
  );
  expect(t.requests).toHaveLength(8);
});
