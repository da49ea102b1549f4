import { eventsIn, modelInputIn, parseHistory, replay } from '../../src/worker/index.js';
import { collect, outline } from '../support/harness.js';
import { decisionSpy, decisionsIn } from './decisions.js';
import { filesOf, OUTLINES, outlineOf, RELEASES, readSaved } from './saved.js';

describe.each(RELEASES)('histories of %s', (release) => {
  const outlines = JSON.parse(readSaved(release, OUTLINES));
  const files = Object.keys(outlines);
  const saved = (file: string) => parseHistory(readSaved(release, file));

  test('are all there', () => {
    expect(filesOf(release).sort()).toEqual(files.toSorted());
  });

  test('replay, with the same commands and the same decisions', async () => {
    const { decisions, dataConverter } = decisionSpy();
    const outcomes = {};
    const expected = {};
    function* histories() {
      for (const file of files) yield { ...saved(file), file };
    }
    for await (const { history, status, reason } of replay(histories(), { dataConverter }) as AsyncIterable<any>) {
      outcomes[history.file] = { status: reason ?? status, decisions: decisions.splice(0) };
      expected[history.file] = { status: 'ok', decisions: decisionsIn(history) };
    }
    expect(Object.keys(outcomes)).toEqual(files);
    expect(outcomes).toEqual(expected);
  }, 240_000);

  test.each(files)('%s is read as its own release read it', async (file) => {
    expect(await outlineOf({ eventsIn, modelInputIn }, saved(file))).toEqual(outlines[file]);
  });
});

test.each([
  ['open-2.json', 'json/plain', 2, ['user: First', 'assistant: One', 'user: Second']],
  ['open-3.json', 'binary/plain', 3, [expect.stringMatching(/First.*Second.*Summary/s), 'user: Third']],
])("%s gives the model's input from state carried as %s", async (file, encoding, turn, messages) => {
  const history = parseHistory(readSaved('0.1.0', file));
  const carried = history.events[0].workflowExecutionStartedEventAttributes?.input?.payloads?.[1];
  expect(String(carried?.metadata?.encoding)).toBe(encoding);
  const input = await modelInputIn(history, { turn, step: 1 });
  expect([input.system, outline(input)]).toEqual(['Do the task.', messages]);
  await expect(modelInputIn(history, { turn, step: 2 })).rejects.toMatchObject({ code: 'step-not-found' });
});

test('a history that was tampered with fails, and those around it do not', async () => {
  const [steered, waits] = [readSaved('0.1.0', 'steered-1.json'), readSaved('0.1.0', 'waits-1.json')];
  const whole = parseHistory(steered);
  const results = await collect(
    replay([
      { ...whole, events: whole.events.slice(0, 1) },
      parseHistory(steered.replace('"activityType":{"name":"look"}', '"activityType":{"name":"other"}')),
      whole,
      parseHistory(waits.replace('"signalName":"approve"', '"signalName":"deny"')),
      { ...whole, events: whole.events.slice(0, 12) },
      { ...whole, events: whole.events.slice(0, 2) },
    ]),
  );
  expect(results.map(({ status }) => status)).toEqual(['ok', 'mismatch', 'ok', 'mismatch', 'ok', 'ok']);
  expect(results[1].reason).toContain("'other'");
});

test('a file that is not a whole history of a thread is refused with the cause', () => {
  const text = readSaved('0.1.0', 'steered-1.json');
  const { events } = JSON.parse(text);
  const cases: [string, RegExp][] = [
    ['', /JSON/],
    [text.slice(0, 5000), /JSON/],
    ['null', /cannot be read/],
    ['{}', /does not begin with the start/],
    [JSON.stringify({ events: events.toReversed() }), /oldest event first/],
    [JSON.stringify({ events: events.toSpliced(4, 1) }), /event 5 is missing/],
    [text.replace('agentTurn', 'billing'), /"billing", not of a thread/],
    [readSaved('.', 'ui-human-readable.json'), /Download it as "Encoded"/],
  ];
  for (const [json, message] of cases) {
    expect(() => parseHistory(json)).toThrow(
      expect.objectContaining({ code: 'invalid-input', message: expect.stringMatching(message) }),
    );
  }
});

// During a rolling upgrade, a new parent's child can fall to an old worker, which keeps what it does not know.
test.each([
  ['steered-1.json', 'its input', 0],
  ['open-2.json', 'its carried state', 1],
])('%s replays as the child of a newer parent, which %s names', async (file, _where, argument) => {
  const history = parseHistory(readSaved('0.1.0', file));
  const started: any = history.events[0].workflowExecutionStartedEventAttributes;
  const payload = started.input.payloads[argument];
  const parent = { depth: 1, budget: {}, call: 'abcdefghj' };
  payload.data = Buffer.from(JSON.stringify({ ...JSON.parse(Buffer.from(payload.data).toString()), parent }));
  started.parentWorkflowNamespace = 'default';
  started.parentWorkflowExecution = { workflowId: 'parent', runId: 'run' };
  expect(await collect(replay([history]))).toMatchObject([{ status: 'ok' }]);
});
