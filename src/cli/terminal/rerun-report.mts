import { visibleWidth, wrapTextWithAnsi } from '@earendil-works/pi-tui';
import type { RerunResult } from '../../client/index.js';
import { addUsage, NO_USAGE } from '../../core/usage.js';
import type { Difference, RerunReport, RunOutline, StepOutline, TurnOutline } from '../../protocol/rerun.js';
import { count, marked, usageLine } from './event-line.js';
import { safeLine } from './text.js';

const LABEL_WIDTH = 9;
const LINES_A_CELL = 8;
const LISTED = 10;

/** The two runs side by side. Of a stretch of steps that are alike, only the first and the last are shown. */
export function reportText({ differences, recorded, rerun }: RerunReport, columns = 110): string {
  const width = Math.max(20, Math.floor((Math.min(columns, 160) - LABEL_WIDTH - 3) / 2));
  const row = (label: string, left: string[], right: string[]): string[] => {
    const [ours, theirs] = [wrapped(left, width), wrapped(right, width)];
    return Array.from({ length: Math.max(ours.length, theirs.length) }, (_, line) =>
      `${(line ? '' : label).padEnd(LABEL_WIDTH)}${padded(ours[line] ?? '', width)} | ${theirs[line] ?? ''}`.trimEnd(),
    );
  };
  const both = (label: string, cell: (run: RunOutline) => string): string[] =>
    row(label, [cell(recorded)], [cell(rerun)]);

  const turnLines = (turn: TurnOutline): string[] => {
    const other = rerun.turns.find((played) => played.turn === turn.turn);
    const heading = safeLine(`Turn ${turn.turn}${turn.prompt ? `: ${turn.prompt}` : ''}`, 2 * width);
    if (!other) return ['', heading, ...row('ended', endOf(turn), ['not rerun'])];
    const pairs = Array.from({ length: Math.max(turn.steps.length, other.steps.length) }, (_, index) =>
      [turn, other].map(({ steps }) => steps[index]),
    );
    const isPlain = pairs.map(([a, b]) => !a?.steers.length && String(actionsOf(a)) === String(actionsOf(b)));
    // After the rerun has stopped, the rest of the recording says little.
    const isLeftOut = (index: number): boolean =>
      index > other.steps.length + 1 || [index - 1, index, index + 1].every((near) => isPlain[near]);
    const steps = pairs.flatMap(([left, right], index) => {
      if (!isLeftOut(index)) return row(`step ${(left ?? right)?.step}`, actionsOf(left), actionsOf(right));
      return isLeftOut(index - 1) ? [] : ['…'];
    });
    return ['', heading, ...steps, ...row('ended', endOf(turn), endOf(other))];
  };
  return [
    ...row('', ['RECORDED'], ['RERUN']),
    ...both('agent', ({ agents }) => agents.join(', ')),
    ...both('model', ({ models }) => models.join(', ')),
    ...both('steps', ({ steps }) => String(steps)),
    ...both('cost', ({ usage }) => usageLine(usage)),
    ...recorded.turns.flatMap(turnLines),
    '',
    ...verdictOf(differences),
  ].join('\n');
}

function actionsOf(step: StepOutline | undefined): string[] {
  if (!step) return [];
  const steers = step.steers.map((steer) => `${marked('steer', steer)} ${steer.id}: ${steer.text}`);
  const calls = step.calls.map(
    ({ tool, input, problem }) => `→ ${problem ? '(invalid) ' : ''}${tool} ${JSON.stringify(input)}`,
  );
  return [...steers, ...(calls.length > 0 ? calls : ['answers'])];
}

function endOf({ status, text, reason }: TurnOutline): string[] {
  return [reason ? `${status}: ${reason}` : status, ...(text.trim() ? [`"${text.trim()}"`] : [])];
}

function wrapped(texts: string[], width: number): string[] {
  return texts.flatMap((text) => wrapTextWithAnsi(safeLine(text, width * LINES_A_CELL), width));
}

function padded(text: string, width: number): string {
  return text + ' '.repeat(Math.max(0, width - visibleWidth(text)));
}

function verdictOf(differences: Difference[]): string[] {
  const [first] = differences;
  if (!first) return ['No difference.'];
  const more = differences.length - LISTED;
  return [
    `The runs part at turn ${first.turn}, step ${first.step}.`,
    ...differences.slice(0, LISTED).map((difference) => `  ${differenceLine(difference)}`),
    ...(more > 0 ? [`  And ${more} more.`] : []),
  ];
}

function differenceLine({ turn, step, text }: Difference): string {
  return `${turn}:${step} ${safeLine(text, 800)}`;
}

type Verdict = 'same' | 'different' | 'failed' | 'skipped';

function kindOf({ report, error }: RerunResult): Verdict {
  if (!report) return error ? 'failed' : 'skipped';
  return report.differences.length > 0 ? 'different' : 'same';
}

export function resultLine(result: RerunResult): string {
  const first = result.report?.differences[0];
  const why = first ? differenceLine(first) : result.error && safeLine(result.error, 800);
  return `${kindOf(result)} ${safeLine(result.threadId, 256)}${why ? `: ${why}` : ''}`;
}

export function summaryOf(results: RerunResult[]): Record<Verdict, number> & { ok: boolean } {
  const counts = { same: 0, different: 0, failed: 0, skipped: 0 };
  for (const result of results) counts[kindOf(result)] += 1;
  return { ok: counts.different + counts.failed === 0, ...counts };
}

export function summaryText(results: RerunResult[]): string {
  const { same, different, failed, skipped } = summaryOf(results);
  const total = (side: 'recorded' | 'rerun'): string => {
    const runs = results.flatMap(({ report }) => report?.[side] ?? []);
    const usage = runs.reduce((sum, run) => addUsage(sum, run.usage), NO_USAGE);
    const steps = runs.reduce((sum, run) => sum + run.steps, 0);
    return `${side.padEnd(LABEL_WIDTH)}${count(steps, 'step')}, ${usageLine(usage)}`;
  };
  return [
    ...results.filter((result) => ['different', 'failed'].includes(kindOf(result))).map(resultLine),
    total('recorded'),
    total('rerun'),
    `${count(results.length, 'thread')}: ${same} the same, ${different} different, ${failed} failed, ${skipped} skipped`,
  ].join('\n');
}
