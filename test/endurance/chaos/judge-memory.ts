import { textOf } from '../../support/worker-process.content.js';
import type { ToolRun } from '../../support/worker-process.js';
import { photoDigestsOf } from './digests.js';
import { keyOf, replyOf, withFinalResults } from './items-of.js';
import type { Report } from './judge.js';
import type { Item, LoggedRequest, ThreadLog } from './logs.js';

export const CUT = /\n\[\d+ of \d+ characters cut here\..*\]\n/;
const PREFACE = /^(\(.*\)\n)+/;
const PAGE = /\n\[Characters (\d+) to (\d+) of (\d+)\. [^\n]*\]$/;
const NO_OUTPUT =
  /outcome is unknown|before this call had a result|(never|was not) started|(stopped|cancelled) before it started|^This call was stopped[.,] /;
const NO_SUMMARY = 'No summary could be made';

/** Up to this share of the window, a request leaves room for the summary that extends it. */
const ROOMY = 0.8;

/**
 * Holds a thread's requests against all that the model had to be shown. `ended` has the calls that returned, by key.
 * Release 0.1.0 compacted what was unread and asked for summaries with a log, so those rules begin after the upgrade.
 */
export function judgeMemory(thread: ThreadLog, ended: Map<string, ToolRun>, upgradedAt: number, report: Report) {
  judgeContent(thread, ended, report);

  // A reply may be lost with its worker. One that the thread took shows in a later request, or by its calls.
  const taken = new Set([...ended.keys()].map(replyOf));
  for (const { items } of [...thread.requests, ...thread.summaries]) for (const { id } of items) taken.add(id);
  const steps = thread.requests.filter(({ at, reply }) => at > upgradedAt && reply && taken.has(reply.id));
  if (steps.length === 0) return;
  if (thread.ending === 'completed') judgeReading(thread, steps, report);
  judgeSummaries(thread, steps, report);
}

/** Wherever a result or a message stands, it is whole and has its files, or else it says what it lacks. */
function judgeContent(
  { requests, summaries, messages, reads }: ThreadLog,
  ended: Map<string, ToolRun>,
  report: Report,
) {
  const sizes = new Map(messages.map(({ id, photos }) => [id, photos]));
  const photos = memoized((id) => photoDigestsOf(id, sizes.get(id) ?? ended.get(id)?.photos));
  const output = memoized((key) => `${key} done ${textOf(key, ended.get(key)?.bytes ?? 0)}`.trim());

  function isTrue({ id, text = '' }: Item) {
    const shown = text.replace(PREFACE, '');
    if (!reads[id]) return !ended.has(id) || isShown(output(id), shown);
    const { key, offset } = reads[id];
    const [, from, to, length] = PAGE.exec(shown)?.map(Number) ?? [];
    const whole = output(key);
    return from === offset && length === whole.length && isShown(whole.slice(from, to), shown.replace(PAGE, ''));
  }

  for (const { items, files } of [...requests, ...summaries]) {
    const owned: string[] = [];
    for (const item of withFinalResults(items).flatMap((each) => each.quoted ?? each)) {
      const { kind, id, text = '', lacksFiles } = item;
      if (kind === 'reply' || NO_OUTPUT.test(text)) continue;
      if (kind === 'result' && !isTrue(item)) report('garbled', `${id} came as "${text.slice(0, 80)}"`);
      owned.push(...photos(id));
      if (!lacksFiles && !photos(id).every((photo) => files.includes(photo))) report('file-dropped', id);
    }
    if (files.some((file) => !owned.includes(file))) report('garbled', `a strange file, by ${items.at(-1)?.id}`);
  }
}

/** A text that is cut has its true start and end around the note. */
function isShown(whole: string, shown: string) {
  if (!CUT.test(shown)) return shown === whole;
  return whole.startsWith(shown.split('\n[')[0]) && whole.endsWith(shown.slice(shown.lastIndexOf(']\n') + 2));
}

/** Only a request that was answered counts, and none for a summary. */
function judgeReading({ requests, messages }: ThreadLog, steps: LoggedRequest[], report: Report) {
  const read = new Set(requests.flatMap(({ items, reply }) => (reply ? items.map(({ id }) => id) : [])));
  const due = [
    ...steps.flatMap(({ reply }) => Array.from({ length: reply?.calls ?? 0 }, (_, n) => keyOf(reply?.id ?? '', n))),
    ...messages.filter(({ acceptedAt, withdrawnAt }) => acceptedAt > steps[0].at && !withdrawnAt).map(({ id }) => id),
    ...requests.flatMap(({ items }) => items.filter(({ kind }) => kind === 'report').map(({ id }) => id)),
  ];
  for (const id of due) if (!read.has(id)) report('unread', id);
}

function judgeSummaries({ requests, summaries, messages, window }: ThreadLog, steps: LoggedRequest[], report: Report) {
  const hurrying = new Set(messages.filter(({ urgent, kind }) => urgent || kind === 'interrupt').map(({ id }) => id));
  for (const { items } of requests.filter(({ at }) => at > steps[0].at)) {
    const { text = '' } = items[0];
    if (text.includes(NO_SUMMARY) && text !== steps[0].items[0].text) report('forgotten', 'a summary was given up');
  }

  const heads = new Set(requests.map(({ parts }) => parts[0]));
  for (const [index, { at, parts, items }] of summaries.entries()) {
    const earlier = steps.filter((step) => step.at <= at);
    // An overflow leaves the thread with a smaller window, by how much the provider cannot know.
    const hasOverflowed = requests.some((request) => request.overflowed && request.at <= at);
    const last = earlier.at(-1);
    if (!last || hasOverflowed) continue;
    // A reply that is summarized at once shows in no later request, so its request is not among the steps.
    const since = requests.filter((request) => request.at >= last.at && request.at <= at);
    if (since.some(({ tokens }) => tokens > window * ROOMY)) continue;
    if (items.length === 0 || !heads.has(parts[0])) report('cache-missed', `summary ${index} is asked for apart`);
    // A compaction or a change of the agent may have come since.
    const extended = earlier.findLast((step) => step.parts[0] === parts[0] && step.parts[1] === parts[1]);
    // A summary that was given up may reach the provider after the request that it made way for.
    const isStale = extended?.items.some(({ id }) => hurrying.has(id) && !items.some((item) => item.id === id));
    if (!isStale && extended?.parts.some((part, place) => part !== parts[place])) {
      report('cache-missed', `summary ${index} does not extend the request for ${extended.reply?.id}`);
    }
  }
}

function memoized<Value>(make: (name: string) => Value) {
  const made = new Map<string, Value>();
  return (name: string) => made.get(name) ?? (made.set(name, make(name)).get(name) as Value);
}
