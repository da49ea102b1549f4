// biome-ignore-all lint/suspicious/noControlCharactersInRegex: they are what is taken out
import { preview } from '../../protocol/text.js';

const COLOURS = /\x1b\[[\d;]{0,64}m/g;
/** Controls other than tab and line feed, line separators, and the marks that reorder text. */
const UNSAFE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

/** Text that cannot drive a terminal, however it is split into pieces. Colours go; other controls become `�`. */
export function safeText(text: string): string {
  return text
    .replace(COLOURS, '')
    .replace(/\r(?=\n|$)/g, '')
    .replaceAll('\r', '\n')
    .replace(UNSAFE, '\ufffd');
}

/** One safe line of at most `length` characters. */
export function safeLine(text: string, length?: number): string {
  return safeText(preview(text, length));
}

/** JSON that is safe for a terminal and parses to exactly `value`. */
export function safeJson(value: unknown): string {
  return JSON.stringify(value).replace(UNSAFE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Indents a user's, model's or tool's text, so that it cannot pass for one of our headings. */
export function indent(text: string): string {
  return safeText(text).replace(/^(?=.)/gm, '  ');
}

const CELL_LENGTH = 256;

/** Aligned columns under a heading; nothing at all for no rows. */
export function table(heading: string[], rows: (string | undefined)[][]): string {
  if (rows.length === 0) return '';
  const cells = [heading, ...rows].map((row) => row.map((cell) => safeLine(cell ?? '-', CELL_LENGTH)));
  const widths = heading.map((_, column) => cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0));
  const lineOf = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ');
  return cells.map((row) => lineOf(row).trimEnd()).join('\n');
}

export function labelsText(labels: Record<string, string> = {}): string {
  return Object.entries(labels)
    .map(([name, text]) => `${name}=${text}`)
    .join(', ');
}
