import { safeLine } from './safe-text.js';

const CELL_LENGTH = 256;

/** Aligned columns under a heading; nothing at all for no rows. */
export function table(heading: string[], rows: (string | undefined)[][]): string {
  if (rows.length === 0) return '';
  const cells = [heading, ...rows].map((row) => row.map((cell) => safeLine(cell ?? '-', CELL_LENGTH)));
  const widths = heading.map((_, column) => cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0));
  const lineOf = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ');
  return cells.map((row) => lineOf(row).trimEnd()).join('\n');
}
