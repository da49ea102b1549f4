import type { ToolRun } from '../../support/worker-process.js';
import { withFinalResults } from './items-of.js';
import type { Report } from './judge.js';
import type { Logs } from './logs.js';

const AT_MOST_ONCE = ['charge', 'deploy'];
const NOT_RUN = /never started|(stopped|cancelled) before it started|denied, and did not run/;
const GIVEN_UP = /outcome is unknown|never started|(stopped|cancelled) before it started/;
const TOOL_OUTPUT = /^(\(.*\)\n)*call-\S+ done \S/;

/** Holds the tools' own log against the decisions made, and against what the model was told. */
export function judgeCalls({ threads, tools, upgradedAt }: Logs, report: Report) {
  const decisions = Object.assign({}, ...threads.map((thread) => thread.decisions));
  const starts = new Map<string, ToolRun>();
  const givenUpAt = new Map<string, number>();
  for (const { at, items } of threads.flatMap(({ requests }) => requests.toReversed())) {
    for (const { id, kind, text = '' } of withFinalResults(items))
      if (kind === 'result' && GIVEN_UP.test(text)) givenUpAt.set(id, at);
  }
  for (const run of tools.filter(({ event }) => event === 'start')) {
    const { key, tool, idempotencyKey, edited = false, at } = run;
    const first = starts.get(key);
    if (!first) starts.set(key, run);
    else if (AT_MOST_ONCE.includes(tool)) report('ran-twice', `${tool} ${key}`);
    else if (first.idempotencyKey !== idempotencyKey) report('ran-twice', `${tool} ${key}, under two keys`);

    // An inline call may run again with its workflow task, and a workflow is only asked to cancel. Release 0.1.0
    // started whatever it had been handed.
    if (tool !== 'peek' && tool !== 'ship' && at > Math.max(upgradedAt, givenUpAt.get(key) ?? Infinity)) {
      report('ran-given-up', `${tool} ${key} started after the model was told of its end`);
    }

    const { verdict = 'none', sentAt = Infinity } = decisions[key] ?? {};
    if (tool === 'deploy' && (at < sentAt || verdict !== (edited ? 'edit' : 'approve'))) {
      report('ran-unapproved', `${key}, whose decision was ${at < sentAt ? 'not yet made' : verdict}`);
    }
  }

  const ended = new Set(tools.filter(({ event }) => event === 'end').map(({ key }) => key));
  for (const { items } of threads.flatMap(({ requests }) => requests)) {
    for (const { id, text = '' } of withFinalResults(items).filter(({ kind }) => kind === 'result')) {
      if (NOT_RUN.test(text) && starts.has(id))
        report('untrue-result', `${id} ran, but its result is "${text.slice(0, 160)}"`);
      if (TOOL_OUTPUT.test(text) && !(ended.has(id) && text.includes(`${id} done`))) {
        report('untrue-result', `${id} did not return "${text.slice(0, 160)}"`);
      }
    }
  }
}
