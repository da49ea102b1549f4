import { wrapTextWithAnsi } from '@earendil-works/pi-tui';
import { safeText } from '../terminal/text.js';
import type { Line } from './lines.js';
import { blocksOf, LONGEST_BLOCK, markdownRows } from './markdown.mjs';
import { paint, type Style } from './paint.mjs';

/** Every row has a margin, so that no reply can pass for the user's words or for the chat's own. */
const LOOKS: Record<Line['kind'], { first: string; rest: string; style?: Style }> = {
  user: { first: '> ', rest: '> ', style: 'cyan' },
  reply: { first: '  ', rest: '  ' },
  detail: { first: '· ', rest: '  ', style: 'dim' },
  notice: { first: '* ', rest: '  ', style: 'yellow' },
  problem: { first: '! ', rest: '  ', style: 'red' },
  exact: { first: '│ ', rest: '│ ', style: 'bold' },
};
const MARGIN = 2;

/** Splitting text into graphemes takes quadratic time on Node 20, so longer paragraphs are wrapped in pieces. */
const PIECES = /.{1,2000}(?= |$)|.{1,2000}/gsu;

/** Safe rows that fit `width`, except for an `exact` line's, which the terminal wraps. Only a reply is Markdown. */
export function rowsOf({ kind, text }: Line, width: number): string[] {
  const { first, rest, style } = LOOKS[kind];
  const safe = safeText(text);
  const rowsIn = (): string[] => {
    if (kind === 'exact') return safe.split('\n');
    if (kind !== 'reply') return plainRows(safe, width);
    return blocksOf(safe)
      .flatMap((block) => ['', ...(markdownRows(block, inner(width)) ?? plainRows(block, width))])
      .slice(1);
  };
  return rowsIn().map((row, index) => paint(style, (index === 0 ? first : rest) + row));
}

/** The last rows of a reply that is still growing. Only the blocks that show are rendered. */
export function lastRowsOf(text: string, width: number, count: number): string[] {
  const blocks = blocksOf(safeText(text));
  const rows: string[] = [];
  for (let block = blocks.pop(); block !== undefined && rows.length <= count; block = blocks.pop()) {
    const shown =
      block.length > LONGEST_BLOCK
        ? plainRows(tailOf(block, width, count), width).map((row) => LOOKS.reply.rest + row)
        : rowsOf({ kind: 'reply', text: block }, width);
    rows.unshift('', ...shown.slice(-count));
  }
  return rows.slice(1).slice(-count);
}

function tailOf(text: string, width: number, count: number): string {
  // Cutting at fixed places keeps the rows from being wrapped anew with each token.
  const screenful = width * count;
  const start = Math.max(0, Math.floor(text.length / screenful) - 1) * screenful;
  return text.slice(start).toWellFormed().split('\n').slice(-count).join('\n');
}

function plainRows(text: string, width: number): string[] {
  return text
    .replaceAll('\t', '    ')
    .split('\n')
    .flatMap((paragraph) => paragraph.match(PIECES) ?? [''])
    .flatMap((piece) => wrapTextWithAnsi(piece, inner(width)));
}

function inner(width: number): number {
  return Math.max(2, width - MARGIN);
}
