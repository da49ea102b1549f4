import { Worker } from '@temporalio/worker';
import { parseHistory } from '../../src/worker/index.js';
import { builtBundle, replacedOnce } from '../support/bundle.js';
import { collect } from '../support/harness.js';
import { decisionSpy, decisionsIn } from './decisions.js';
import { readSaved } from './saved.js';

/** A history of 0.1.0, and a change to the built bundle that it must notice: what to replace, and by what. */
// biome-ignore format: a row is a line
const MUTATIONS = [
  ['rollover-by-events-1', 'historyEvents: 4000', 'historyEvents: 400'],
  ['rollover-by-events-1', 'historyEvents: 4000', 'historyEvents: 4200'],
  ['rollover-by-size-1', 'historyBytes: 4096', 'historyBytes: 3500'],
  ['rollover-by-size-1', 'historyBytes: 4096', 'historyBytes: 5600'],
  ['rollover-suggested-1', 'historyLength > 200', 'historyLength > 400'],
  ['flood-1', 'isHistoryOver(1.75)', 'isHistoryOver(1.8)'],
  ['compacted-by-tokens-1', 'const FULL_SHARE = 0.8', 'const FULL_SHARE = 0.3'],
  ['compacted-by-tokens-1', 'const FULL_SHARE = 0.8', 'const FULL_SHARE = 0.85'],
  ['compacted-by-tokens-1', 'const RECENT_STEPS = 0.2', 'const RECENT_STEPS = 0.3'],
  ['compacted-by-bytes-2', 'TRANSCRIPT_BYTES = 4096', 'TRANSCRIPT_BYTES = 4150'],
  ['compacted-by-bytes-2', 'TRANSCRIPT_BYTES = 4096', 'TRANSCRIPT_BYTES = 4000'],
  ['just-fits-1', 'carriedBytes: 1800', 'carriedBytes: 1650'],
  ['too-large-at-end-1', 'carriedBytes: 1800', 'carriedBytes: 1900'],
  ['full-inbox-1', 'inboxBytes: 256', 'inboxBytes: 255'],
  ['full-inbox-1', 'inboxBytes: 256', 'inboxBytes: 257'],
  ['full-queue-1', 'promptBytes: 1024', 'promptBytes: 1040'],
  ['long-answers-1', 'JOURNAL_BYTES = 128', 'JOURNAL_BYTES = 115'],
  ['long-answers-2', 'JOURNAL_BYTES = 128', 'JOURNAL_BYTES = 140'],
  ['long-prompts-1', 'JOURNAL_BYTES = 1100', 'JOURNAL_BYTES = 990'],
  ['long-journal-1', 'JOURNAL_BYTES = 1100', 'JOURNAL_BYTES = 1130'],
  ['long-journal-1', 'MEMO_BYTES = 1024', 'MEMO_BYTES = 1130'],
  ['agent-missing-1', 'attempts: 64', 'attempts: 63'],
  ['tool-missing-1', 'attempts: 64', 'attempts: 65'],
  ['agent-missing-1', 'betweenRests: 16', 'betweenRests: 17'],
  ['tools-missing-together-1', '.sleep)(restMs);', '.sleep)(restMs).finally(() => {});'],
  ['deadline-1', 'for (;;) {\n        startClock();', 'for (;;) {'],
  ['deadline-after-rollover-2', 'let isTimed = false;', 'let isTimed = turn.pinned;'],
];

/** What a replay of the history on this bundle gets wrong. */
async function replayOn(code: string, name: string) {
  const history = parseHistory(readSaved('0.1.0', `${name}.json.br`));
  const { decisions, dataConverter } = decisionSpy();
  const options = { workflowBundle: { code }, dataConverter };
  const [{ error }] = await collect(Worker.runReplayHistories(options, [{ workflowId: history.threadId, history }]));
  if (error) return error.name === 'DeterminismViolationError' ? 'other commands' : error.message;
  return String(decisions) === String(decisionsIn(history)) ? 'nothing' : 'other decisions';
}

const bundle = builtBundle();

test('the bundle as it is built gets nothing wrong', async () => {
  expect(await replayOn(bundle, 'compacted-by-tokens-1')).toBe('nothing');
});

test.each(MUTATIONS)('%s notices %j becoming %j', async (name, from, to) => {
  expect(await replayOn(replacedOnce(bundle, name, from, to), name)).toMatch(/^other (commands|decisions)$/);
});
