import { Session } from 'node:inspector/promises';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { holdsCall } from '../../src/activities/loose-calls.js';
import { readReply } from '../../src/activities/read-reply.js';
import { continuationOf, pack, unpack } from '../../src/core/carry.js';
import { record } from '../../src/core/execution.js';
import * as framing from '../../src/core/fence.js';
import { drainInbox } from '../../src/core/inbox.js';
import { closeThread } from '../../src/core/lifecycle.js';
import { memosOf } from '../../src/core/memo.js';
import { render } from '../../src/core/render.js';
import { receive } from '../../src/core/signals.js';
import { pendingSteersOf, statusOf } from '../../src/core/status.js';
import { openCalls } from '../../src/core/transcript.js';
import { acceptReply, endTurn } from '../../src/core/turn.js';
import { NO_USAGE } from '../../src/core/usage.js';
import { textField } from '../../src/protocol/fields.js';
import { imageProblem } from '../../src/protocol/files.js';
import { clip, jsonBytes, preview } from '../../src/protocol/text.js';
import { display, modelSummary, toolSummary } from '../../src/workflows/display.js';
import { anyJson, anyObject, anySignal, anyText, ODD_NAMES, SIGNALS, schemaOf } from './any-json.js';
import { newThread } from './new-thread.js';

let mockDetails = '';
jest.mock('@temporalio/workflow', () => ({
  proxySinks: () => ({}),
  setCurrentDetails(details) {
    mockDetails = details;
  },
}));

const SEED = 20_270_102;
const WAITS = ['approval', 'question', 'running'];

/** A thread in the middle of a batch, whose calls wait for approval, ask a question and run, by turns. */
function inBatch(calls: object[], tools: object[] = []) {
  const thread = newThread();
  Object.assign(thread.state.definition, { instructions: '', tools });
  receive(thread, 'prompt', 'Go');
  const { turn } = thread.state;
  const reply: any = {
    type: 'model.finished',
    turn: 1,
    step: 1,
    id: 'reply',
    text: '',
    calls,
    stop: 'end',
    usage: NO_USAGE,
  };
  acceptReply(thread, turn, reply);
  for (const [index, { id }] of reply.calls.entries()) turn.calls[id] = { state: WAITS[index % WAITS.length] };
  return thread;
}

/** All that a workflow task or a query makes of the state. */
async function look(thread) {
  await display(thread);
  expect(mockDetails.isWellFormed() && mockDetails.length < 20_000).toBe(true);
  JSON.stringify([statusOf(thread, undefined), pendingSteersOf(thread)]);
  for (const memo of memosOf(thread.journal.splice(0))) expect(jsonBytes(memo)).toBeLessThan(30_000);
  const carried: any = pack(thread);
  const stored = carried.map((part) => (ArrayBuffer.isView(part) ? part : JSON.parse(JSON.stringify(part))));
  expect(sorted(unpack(continuationOf(thread.state), stored).state)).toBe(sorted(thread.state));
}

const sorted = (state) =>
  JSON.stringify(
    Object.entries(state)
      .filter(([, value]) => value !== undefined)
      .sort(([a], [b]) => a.localeCompare(b)),
  );

test('no signal, reply or result makes the core throw, and each signal leaves an event', async () => {
  const seen = new Set<string>();
  const ids = ['call0', 'call1', 'call2'];
  const argumentsOfCall = fc.oneof(
    anyObject,
    anyJson,
    anyText,
    anyJson.map((json) => `{"question":${json}}`),
  );
  const property = fc.asyncProperty(
    fc.array(fc.record({ name: anyText, arguments: argumentsOfCall }), { minLength: 3, maxLength: 3 }),
    fc.array(anySignal([...ids, ...ids, ...ODD_NAMES.slice(0, 3)]), { minLength: 10, maxLength: 30 }),
    anyText,
    async (asked, signals, text) => {
      const reading: any = { agent: {}, definition: { tools: [] }, prefix: '', context: {} };
      const { calls } = await readReply({ text, calls: asked, stop: 'end', usage: NO_USAGE }, reading);
      for (const { input } of calls) expect((toolSummary(input) ?? '').isWellFormed()).toBe(true);
      const thread = inBatch(calls.map((call, index) => ({ ...call, id: ids[index] })));
      const { turn } = thread.state;
      for (const id of ids.slice(1)) receive(thread, 'steer', { id, text: 'Pending' });
      await look(thread);
      for (const { signal, json } of signals) {
        const before = thread.journal.length;
        receive(thread, signal, JSON.parse(json));
        expect(thread.journal.length).toBeGreaterThan(before);
        const { type } = thread.journal[before];
        if (!/ignored|rejected|repeated/.test(type)) seen.add(signal);
      }
      await look(thread);
      for (const { id, name } of openCalls(thread.state.transcript.entries))
        record(thread, { type: 'tool.finished', turn: 1, step: 1, call: id, tool: name, status: 'ok', text });
      expect(modelSummary(2, drainInbox(thread, turn)).isWellFormed()).toBe(true);
      const route: any = { model: 'any', delivery: 'tool-marker', generation: 0 };
      const { messages } = render(thread.state.definition, route, thread.state.transcript.entries, 0);
      expect(messages.every((message) => message.text.isWellFormed())).toBe(true);
      endTurn(thread, turn);
      closeThread(thread, 'finished');
      await look(thread);
    },
  );
  await fc.assert(property, { seed: SEED, numRuns: 100, endOnFailure: true });
  expect([...seen]).toEqual(expect.arrayContaining(['steer', 'prompt', 'editSteer', 'interrupt', 'approve', 'answer']));
  expect(Object.keys(Object.prototype)).toEqual([]);
});

describe('work', () => {
  const session = new Session();
  beforeAll(async () => {
    session.connect();
    await session.post('Profiler.enable');
    await session.post('Profiler.startPreciseCoverage', { callCount: true });
  });
  afterAll(() => session.disconnect());

  /** How many calls of the product's own functions it takes, which no load on the machine changes. */
  async function workOf(act: () => unknown) {
    await session.post('Profiler.takePreciseCoverage');
    await act();
    const { result } = await session.post('Profiler.takePreciseCoverage');
    const functions = result
      .filter(({ url }) => /\/src\/(core|protocol|workflows)\//.test(url))
      .flatMap((each) => each.functions);
    return functions.reduce((sum, { ranges }) => sum + ranges[0].count, 0);
  }

  const VALUES = {
    string: 'x'.repeat(201),
    integer: 1,
    boolean: false,
    object: {},
    array: [{ mediaType: 'image/gif', data: 'R0lGODlh' }],
  };

  /** With the required fields and an id, or with all fields. */
  function argumentOf(signal, id: string, isFull: boolean) {
    const { properties, required } = schemaOf(signal);
    const names = isFull ? Object.keys(properties) : [...required, 'id'].filter((name) => name in properties);
    const fieldOf = ({ enum: choices, type, maxLength }: any) => choices?.[1] ?? (maxLength ? id : VALUES[type]);
    return Object.fromEntries(names.map((name) => [name, fieldOf(properties[name])]));
  }

  test.each(SIGNALS)('for a flood of %s is the same behind a long backlog as behind a short one', async (signal) => {
    async function floodBehind(backlog: number) {
      const thread = inBatch([{ id: 'call', name: 'work', input: {} }]);
      for (let index = 0; index < backlog; index++) {
        receive(thread, 'prompt', { id: `p${index}`, text: 'x' });
        receive(thread, 'steer', { id: `s${index}`, text: 'x' });
      }
      const ids = Array.from({ length: 20 }, (_, index) => [`new${index}`, `s${backlog - 1 - index}`]).flat();
      const flood = () => {
        for (const id of ids)
          for (const isFull of [false, true])
            receive(thread, signal, argumentOf(signal, id + (isFull && id[0] === 'n' ? '!' : ''), isFull));
      };
      // The first may go through the backlog once.
      receive(thread, 'steer', VALUES.string);
      return workOf(flood);
    }
    const [short, long] = [await floodBehind(20), await floodBehind(400)];
    expect(short).toBeGreaterThan(80);
    expect(long).toBeLessThan(short * 1.2);
  });

  test('for ending a turn, and for showing a batch, grows as their size does', async () => {
    async function workFor(size: number) {
      const thread = inBatch(
        Array.from({ length: size }, (_, index) => ({ id: `c${index}`, name: 'work', input: {} })),
      );
      for (let index = 0; index < size; index++) receive(thread, 'send', 'x');
      for (let index = 0; index < size; index++) receive(thread, 'prompt', 'x');
      // Each call that begins to wait asks for this.
      const showing = await workOf(() => Promise.all(Array.from({ length: size }, () => display(thread))));
      return [showing, await workOf(() => endTurn(thread, thread.state.turn))];
    }
    const [small, large] = [await workFor(100), await workFor(400)];
    for (const index of [0, 1]) expect(large[index] / small[index]).toBeLessThan(4.5);
  });
});

test('no text makes a regular expression go back over it again and again', () => {
  // Quadratic work on this much would take many minutes, where linear work takes milliseconds.
  const LENGTH = 500_000;
  const phrases = [
    framing.FENCE.open,
    framing.MARKER.open,
    ...Object.values<any>(framing).filter((value): value is string => typeof value === 'string'),
    '"\\',
    '1234567890123456',
    'R0lGOD=',
    '```',
    '<tool_call>{',
    '[work(',
    '</parameter> ',
  ];
  const beginning = fc.tuple(fc.constantFrom(...phrases), fc.nat(30)).map(([phrase, end]) => phrase.slice(0, end));
  const filler = fc.oneof(
    beginning.filter(Boolean),
    fc.constantFrom(' ', '\u200b', '\u0301', '\u0345', '_', '=', '1', '\\', '"', '`', '\ud800'),
  );
  const property = fc.property(beginning, filler, (start, fill) => {
    const text = `${start.padEnd(LENGTH, fill)}!`;
    const scan = () => {
      void readReply(
        { text, calls: [{ name: text, arguments: JSON.stringify({ text }) }], stop: 'length', usage: NO_USAGE },
        { agent: {}, definition: { tools: [] } } as any,
      );
      holdsCall(text, ['work']);
      imageProblem({ mediaType: 'image/gif', data: text.slice(1) });
      return [framing.defuse(text), preview(text), clip(text, 1000), textField(Infinity).parse(text, 'text')];
    };
    // Jest's own timeout cannot stop a regular expression.
    const [defused] = runInNewContext('scan()', { scan }, { timeout: 60_000 });
    expect(defused.length).toBeLessThanOrEqual(text.length);
  });
  fc.assert(property, { seed: SEED, numRuns: 40, endOnFailure: true });
});
