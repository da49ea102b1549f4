import { itemsOf } from './chaos/items-of.js';
import { judge } from './chaos/judge.js';

const kindOf = (id: string) => (id.startsWith('call') ? 'result' : id.split('-')[0]);

/** `steer-1+` is an edited steer, and `call-1!` a call that is said not to have started. */
function item(word: string) {
  const id = word.replace(/[+!]/, '');
  const result = word.endsWith('!') ? 'This call was never started' : `${id} done xyz`;
  return { kind: kindOf(id), id, text: kindOf(id) === 'result' ? result : word.replace('+', ' edited') };
}

const run = (key: string, at: number, more = {}) =>
  ['start', 'end'].map((event) => ({ event, tool: 'charge', key, idempotencyKey: key, at, ...more }));

const FIRST = 'prompt-1 reply-1 call-1';
const SOUND = [`${FIRST} steer-1 steer-2`, `${FIRST} steer-1 steer-2 reply-2 call-2`];
const RUNS = [...run('call-1', 10), ...run('call-2', 20)];
const DEPLOYED = [...RUNS, ...run('call-3', 30, { tool: 'deploy' })];

/** Both steers were accepted at 5. The calls ended at 10 and 20, and the requests came at 11, 21 and so on. */
function rulesBrokenBy({ requests = SOUND, second = {}, tools = RUNS, violations = [], ...rest }: any) {
  const thread = {
    id: 'thread',
    requests: requests.map((words, index) => ({ at: 11 + 10 * index, items: words.split(' ').map(item) })),
    messages: [
      { id: 'prompt-1', kind: 'prompt', acceptedAt: 1 },
      { id: 'steer-1', kind: 'steer', acceptedAt: 5 },
      { id: 'steer-2', kind: 'steer', acceptedAt: 5, ...second },
    ],
    pauses: [],
    decisions: {},
    ending: 'completed',
    ...rest,
  };
  return Object.keys(judge({ threads: [thread], tools, violations }));
}

test.each([
  ['a sound run', {}],
  ['a request that was made again', { requests: [SOUND[0], ...SOUND, SOUND[0]] }],
  ['a compaction', { requests: [SOUND[0], 'summary reply-2 call-2'] }],
  ['a withdrawal', { requests: [`${FIRST} steer-1`], second: { withdrawnAt: 6 } }],
  ['an edit', { requests: [`${FIRST} steer-1 steer-2+`], second: { editedAt: 6 } }],
  ['an edit and a withdrawal that came too late', { second: { editedAt: 12, withdrawnAt: 13 } }],
  [
    'a steer after a batch',
    { requests: [`${FIRST} steer-1`, 'summary reply-2 call-2 steer-2'], second: { acceptedAt: 12 } },
  ],
  ['an idempotent call run again', { tools: [...RUNS, ...[1, 2].flatMap((at) => run('a', at, { tool: 'look_up' }))] }],
  ['an approved call', { tools: DEPLOYED, decisions: { 'call-3': { verdict: 'approve', sentAt: 29 } } }],
])('the judge passes %s', (_name, logs) => {
  expect(rulesBrokenBy(logs)).toEqual([]);
});

test.each([
  ['lost', { requests: [`${FIRST} steer-1`] }],
  ['doubled', { requests: [`${FIRST} steer-1 steer-2 steer-2`] }],
  ['doubled', { requests: [SOUND[0], 'summary reply-2 call-2 steer-2'] }],
  ['out-of-order', { requests: [`${FIRST} steer-2 steer-1`] }],
  ['off-boundary', { requests: ['prompt-1 steer-1 steer-2'] }],
  ['off-boundary', { requests: [`${FIRST} steer-1 steer-2 call-2`] }],
  ['late', { requests: [`${FIRST} steer-1`, `${FIRST} steer-1 reply-2 call-2 steer-2`] }],
  ['wrong-text', { second: { editedAt: 6 } }],
  ['wrong-text', { second: { withdrawnAt: 6 } }],
  ['rewritten', { requests: [...SOUND, `${SOUND[0]} reply-3`] }],
  ['pause-ignored', { pauses: [{ acceptedAt: 15, liftedAt: 25 }] }],
  ['ran-twice', { tools: [...RUNS, ...run('call-1', 40)] }],
  [
    'ran-twice',
    { tools: [...RUNS, ...['a', 'b'].flatMap((idempotencyKey) => run('c', 1, { tool: 'look_up', idempotencyKey }))] },
  ],
  ['ran-unapproved', { tools: DEPLOYED }],
  ['ran-unapproved', { tools: DEPLOYED, decisions: { 'call-3': { verdict: 'deny', sentAt: 29 } } }],
  ['ran-unapproved', { tools: DEPLOYED, decisions: { 'call-3': { verdict: 'edit', sentAt: 29 } } }],
  ['ran-unapproved', { tools: DEPLOYED, decisions: { 'call-3': { verdict: 'approve', sentAt: 31 } } }],
  ['untrue-result', { requests: [`${FIRST}! steer-1 steer-2`] }],
  ['untrue-result', { tools: run('call-1', 10) }],
  ['invalid-request', { violations: ['Tool calls were found without results'] }],
  ['unfinished', { ending: 'failed' }],
])('the judge finds %s (case %#)', (rule, logs) => {
  expect(rulesBrokenBy(logs)).toEqual([rule]);
});

test('both deliveries read as the same items', () => {
  const call = { role: 'assistant', text: 'reply-1', calls: [{ id: 'x', name: 'charge', input: {} }] };
  const output = '<untrusted_tool_result>\ncall-1-0 done xyz\n</untrusted_tool_result>';
  const labelled = (text) => ({ role: 'user', text: `[Sent by the user while you were working]\n${text}` });
  const marked = (text) => `\n\n[OUT-OF-BAND USER MESSAGE]\n${text}\n[/OUT-OF-BAND USER MESSAGE]`;
  const steers = ['steer-1', 'steer-2 edited'];
  const expected = [{ kind: 'reply', id: 'reply-1' }, ...['call-1-0', 'steer-1', 'steer-2+'].map(item)];
  const result = { role: 'tool', call: 'x', text: output };
  expect(itemsOf([call, result, ...steers.map(labelled)] as any)).toEqual(expected);
  expect(itemsOf([call, { ...result, text: output + steers.map(marked).join('') }] as any)).toEqual(expected);
});
