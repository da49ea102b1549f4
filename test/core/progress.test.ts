import fc from 'fast-check';
import { askModels } from '../../src/activities/ask-models.js';
import { Cooldowns } from '../../src/activities/cooldowns.js';
import { Meter } from '../../src/activities/meter.js';
import { absorb } from '../../src/core/execution.js';
import { FORMAT_1_RULES } from '../../src/core/format-1.js';
import { watchProgress } from '../../src/core/progress.js';
import { newTurn } from '../../src/core/state.js';
import { acceptReply } from '../../src/core/turn.js';
import { NO_USAGE } from '../../src/core/usage.js';
import { ModelError } from '../../src/index.js';
import { jsonBytes } from '../../src/protocol/text.js';
import { withoutWorkflowWords } from '../../src/worker/workflow-words.js';
import { newThread } from './new-thread.js';

const ok = (name, input = {}, text = 'fine') => ({ name, input, status: 'ok', text });
const failing = (name, input = {}, text = 'broken', status = 'error') => ({ name, input, status, text });
const command = (line, output) => ok('shell', { command: line }, `${output}\n[Exit code 1]`);
const cycle =
  (...batches) =>
  (step) =>
    batches[step % batches.length];

/** Runs up to 100 steps. */
function run(batchAt, thread = newThread(), more = {}) {
  thread.state.definition.tools = ['sleep', 'ask'].map((kind) => ({ name: kind, builtin: { kind } }));
  const turn = newTurn(1, 0);
  thread.state.turn = turn;
  while (!turn.ending && turn.steps < 100) {
    const batch = [batchAt(turn.steps)].flat().map((call, index) => ({ ...call, id: `call${turn.steps}n${index}` }));
    const reply = { type: 'model.finished', turn: 1, text: '', calls: batch, stop: 'end', usage: NO_USAGE, ...more };
    acceptReply(thread, turn, reply as any);
    for (const { id, name, status, text } of batch)
      absorb(thread, { type: 'tool.finished', turn: 1, step: turn.steps, call: id, tool: name, status, text });
    watchProgress(thread, turn);
  }
  return { turn, journal: thread.journal };
}

test.each<[string, any, number, number]>([
  ['one failing call', cycle(failing('a')), 3, 6],
  ['one call with its keys in any order', cycle(failing('a', { x: 1, y: 2 }), failing('a', { y: 2, x: 1 })), 3, 6],
  ['a call that is denied', cycle(failing('a', {}, 'No', 'denied')), 3, 6],
  ['a call that times out', cycle(failing('a', {}, 'Late', 'timeout')), 3, 6],
  ['a cycle of two', cycle(failing('a'), failing('b')), 5, 11],
  ['a failing call between equal reads', cycle(failing('edit'), ok('read')), 7, 13],
  ['a failing call between nine equal reads', (step) => (step % 10 ? ok('read') : failing('edit')), 31, 61],
  ['a failing call beside an equal read', cycle([failing('edit'), ok('read')]), 3, 6],
  ['a failing call between short sleeps', cycle(failing('a'), ok('sleep', { seconds: 1 })), 7, 13],
  ['a failing command', cycle(command('make', 'No rule')), 3, 6],
  ['calls that are invalid in ever new ways', (step) => failing('a', { step }), 10, 20],
  ['an error with a request id', (step) => failing('a', {}, `Request ${step} failed`), 10, 20],
])('%s is warned of, and then ends the turn', (_name, batchAt, warnedAt, endedAt) => {
  const { turn, journal } = run(batchAt);
  expect([journal[0].step, turn.steps, turn.ending?.status]).toEqual([warnedAt, endedAt, 'limit']);
  expect(turn.ending?.reason).toContain([batchAt(endedAt - 1)].flat()[0].name);
  for (const { text } of journal) expect(withoutWorkflowWords(text)).toBe('');
});

test.each<[string, any]>([
  ['polling', cycle(ok('poll'))],
  ['polling after a failure', (step) => (step === 0 ? failing('a') : ok('poll'))],
  ['polling that fails now and then', cycle(ok('poll'), failing('poll'), failing('poll'))],
  ['polling with a slip now and then', (step) => (step % 11 ? ok('poll', { job: 7 }) : failing('poll'))],
  ['a failing test between new edits', (step) => (step % 2 ? failing('test') : ok('edit', { step }))],
  ['new commands that fail', (step) => command(`fix ${step}; make`, 'No rule')],
  ['a command whose output changes', (step) => command('make', `${100 - step} errors`)],
  ['a failing call between long sleeps', cycle(failing('a'), ok('sleep', { seconds: 60 }))],
  ['a command that waits', cycle(command('sleep 2m; test -f done', ''))],
  ['a failing call between answers', cycle(failing('a'), ok('ask'))],
  ['calls that are skipped', cycle(failing('a', {}, 'Skipped', 'skipped'))],
])('%s goes on, with no warning', (_name, batchAt) => {
  const { turn, journal } = run(batchAt);
  expect([turn.ending, journal]).toEqual([undefined, []]);
});

test('a turn in which nothing fails carries nothing', () => {
  expect(run((step) => ok('work', { step })).turn.stall).toBeUndefined();
});

test('any calls that only fail end within 20 steps, after a warning and in little state', () => {
  const call = fc.tuple(fc.nat(3), fc.nat(50), fc.nat(2)).map(([a, b, c]) => failing(`t${a}`, { b }, `error ${c}`));
  const property = fc.property(
    fc.array(fc.array(call, { minLength: 1, maxLength: 40 }), { minLength: 1 }),
    (batches) => {
      const { turn, journal } = run(cycle(...batches));
      expect(turn.steps).toBeLessThanOrEqual(20);
      expect(journal.length).toBeGreaterThan(0);
      expect(jsonBytes(turn.stall)).toBeLessThan(20_000);
    },
  );
  fc.assert(property, { seed: 15, numRuns: 100 });
});

test('the rules of format 1 watch neither failures nor calls that are written as text', () => {
  const old = () => ({ ...newThread(), rules: () => FORMAT_1_RULES });
  expect(run(cycle(failing('a')), old())).toMatchObject({ turn: { steps: 100 }, journal: [] });
  expect(run(cycle([]), old(), { strayCall: true }).turn).toMatchObject({ steps: 1, ending: { status: 'completed' } });
});

describe('attempts at one request', () => {
  const fault = (message, details = {}) => new ModelError('transient', message, details);
  const refused = () => Promise.reject(fault('Bad gateway', { status: 502 }));
  const malformed = () => Promise.reject(fault('Not JSON', { spoilt: 'malformed' }));
  const breaksOff =
    (message) =>
    async ({ onDelta }) => {
      onDelta({ type: 'text', text: 'Half of a' });
      throw fault(message);
    };

  /** The attempt that is not retried, as Temporal would make them. */
  async function lastAttempt(generateAt, fallbacks: any[] = []) {
    const [saved, meter] = [{}, new Meter()];
    for (let number = 1; number <= 40; number++) {
      const model = { id: 'first', generate: generateAt(number - 1) };
      const context = { info: { attempt: number, scheduledTimestampMs: Date.now() }, log: { warn() {} } };
      const attempt = { context, saved, meter, signal: new AbortController().signal };
      const asking = {
        attempt,
        agent: { model, fallbacks },
        definition: {},
        reached: new Set(),
        cooldowns: new Cooldowns(),
      };
      const request: any = { signal: attempt.signal, onDelta() {} };
      const error: any = await askModels(asking as any, (each) => meter.generate(each, request, () => 1)).catch(
        (thrown) => thrown,
      );
      if (error.retryInMs === undefined) return [number, error.message];
    }
    return undefined;
  }

  test('end when no reply can be used', async () => {
    expect(await lastAttempt(cycle(malformed))).toEqual([5, expect.stringMatching(/5 replies in a row.*Not JSON/)]);
    expect(await lastAttempt(cycle(breaksOff('Reset')))).toEqual([10, expect.stringMatching(/10 replies.*Reset/)]);
  });

  test('go on through an outage, also one that cuts replies or holds up only the fallback', async () => {
    expect(await lastAttempt(cycle(refused))).toBeUndefined();
    expect(await lastAttempt(cycle(breaksOff('Overloaded')))).toBeUndefined();
    expect(await lastAttempt(cycle(breaksOff('Reset'), malformed, refused))).toBeUndefined();
    expect(await lastAttempt(cycle(malformed), [{ id: 'second', generate: refused }])).toBeUndefined();
  });
});
