import { SCENARIOS } from '../scenarios/index.js';
import type { Scenario } from '../scenarios/scenario.js';
import { figure, type Measurement, mediansOf, type Results } from './results.js';

const PANELS = {
  steps: ['Time a step, 100 steps', 'ms, less is better'],
  context: ['Time a step, 200,000 tokens', 'ms, less is better'],
  throughput: ['50 agents at once', 'steps a second, more is better'],
  pace: ['CPU for a request of 10 s', 'ms, less is better'],
  first: ['Time to the first request', 'ms, less is better'],
  history: ['History for 200 steps', 'MB, less is better'],
  lag: ['Token lag', 'ms, less is better'],
  actions: ['Billed actions a streamed step', 'fewer is better'],
};
const [WIDTH, LABEL, BAR, LINE, HEAD] = [460, 165, 170, 22, 34];

// An image cannot know its page's theme, so it brings a ground of its own and follows the reader's preference.
const STYLE = `
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.ground { fill: #fff; stroke: #d1d9e0 } .title { font-weight: 600 } .unit { fill: #59636e }
.ours { fill: #0969da } .theirs { fill: #afb8c1 } line { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .ground { fill: #0d1117; stroke: #3d444d } .unit { fill: #9198a1 }
  .ours { fill: #4493f8 } .theirs { fill: #656c76 } line { stroke: #f0f6fc }
}`;

/** Bars of the medians on the tuned server, each with a line from the least to the most of its runs. */
export function chartOf(results: Results): string {
  const panels = Object.entries(PANELS).flatMap(([name, [title, unit]]) => {
    const measurement = results[name]?.tuned;
    if (!measurement) return [];
    const heading = `<text y="20"><tspan class="title">${title}</tspan><tspan class="unit" dx="8">${unit}</tspan></text>`;
    return [{ heading, bars: barsOf(SCENARIOS[name] as Scenario, measurement) }];
  });
  const groups: string[] = [];
  let top = 10;
  for (let first = 0; first < panels.length; first += 2) {
    const pair = panels.slice(first, first + 2);
    for (const [column, { heading, bars }] of pair.entries()) {
      groups.push(`<g transform="translate(${20 + column * WIDTH} ${top})">`, heading, ...bars, '</g>');
    }
    top += HEAD + Math.max(...pair.map(({ bars }) => bars.length)) * LINE + 12;
  }
  const [width, height] = [2 * WIDTH + 20, top + 4];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">`,
    '<title>midcourse beside other agent runtimes</title>',
    `<style>${STYLE}\n</style>`,
    `<rect class="ground" x="0.5" y="0.5" width="${width - 1}" height="${height - 1}" rx="8"/>`,
    ...groups,
    '</svg>\n',
  ].join('\n');
}

function barsOf(scenario: Scenario, measurement: Measurement): string[] {
  const median = mediansOf(scenario, measurement);
  const metric = Object.keys(scenario.metrics)[0] as string;
  const rows = Object.entries(measurement.rows);
  const longest = Math.max(...rows.flatMap(([, { samples }]) => samples[metric] ?? []));
  const x = (value: number): number => LABEL + Math.max(1, Math.round((value / longest) * BAR));
  return rows.map(([row, { samples, note }], index) => {
    const y = HEAD + index * LINE;
    const text = (at: number, words: string): string => `<text x="${at}" y="${y + 12}">${words}</text>`;
    const values = samples[metric];
    if (!values) return text(0, row) + text(LABEL, note ?? '');
    const [least, most] = [x(Math.min(...values)), x(Math.max(...values))];
    const kind = row.startsWith('midcourse') ? 'ours' : 'theirs';
    return [
      text(0, row),
      `<rect class="${kind}" x="${LABEL}" y="${y}" width="${x(median(row)) - LABEL}" height="16" rx="2"/>`,
      `<line x1="${least}" x2="${most}" y1="${y + 8}" y2="${y + 8}"/>`,
      text(most + 6, figure(median(row)) + (note ? ', terminated' : '')),
    ].join('');
  });
}
