import { judgeCalls } from './judge-calls.js';
import { judgeMessages } from './judge-messages.js';
import type { Logs } from './logs.js';

export type Rule =
  | 'lost'
  | 'doubled'
  | 'out-of-order'
  | 'off-boundary'
  | 'late'
  | 'wrong-text'
  | 'rewritten'
  | 'pause-ignored'
  | 'ran-twice'
  | 'ran-unapproved'
  | 'untrue-result'
  | 'invalid-request'
  | 'unfinished';

export type Report = (rule: Rule, detail: string) => void;

/** What the logs show to have gone wrong, by rule. Empty if nothing did. */
export function judge(logs: Logs) {
  const findings: Partial<Record<Rule, string[]>> = {};
  const report: Report = (rule, detail) => {
    findings[rule] ??= [];
    if (!findings[rule].includes(detail)) findings[rule].push(detail);
  };
  for (const violation of logs.violations) report('invalid-request', violation);

  const endedAt = new Map<string, number>();
  // An inline call counts as finished from its start, so it proves nothing about what came before its boundary.
  for (const { event, tool, key, at } of logs.tools.toReversed()) {
    if (event === 'end' && tool !== 'peek') endedAt.set(key, at);
  }
  for (const thread of logs.threads) {
    const reportHere: Report = (rule, detail) => report(rule, `${thread.id}: ${detail}`);
    if (thread.ending !== 'completed') reportHere('unfinished', thread.ending);
    judgeMessages(thread, endedAt, reportHere);
  }
  judgeCalls(logs, report);
  return findings;
}
