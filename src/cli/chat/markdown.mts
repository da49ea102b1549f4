import { stripVTControlCharacters } from 'node:util';
import { Markdown, type MarkdownTheme, setCapabilities } from '@earendil-works/pi-tui';
import { hasStyles, paint } from './paint.mjs';

// A terminal's own hyperlink would hide where it leads. Without one, the target is printed after the text.
setCapabilities({ images: null, trueColor: false, hyperlinks: false });

const THEME: MarkdownTheme = {
  heading: (text) => text,
  // The library keeps the marks of a lesser heading, and sends them through here.
  bold: (text) => (hasStyles() && /^#{3,6} $/.test(text) ? '' : paint('bold', text)),
  italic: (text) => paint('italic', text),
  underline: (text) => paint('underline', text),
  strikethrough: (text) => (hasStyles() ? paint('strikethrough', text) : `~~${text}~~`),
  code: (text) => (hasStyles() ? paint('green', text) : `\`${text}\``),
  codeBlock: (text) => paint('green', text),
  codeBlockBorder: (text) => paint('dim', text),
  codeBlockIndent: '',
  link: (text) => text,
  linkUrl: (text) => text,
  quote: (text) => text,
  quoteBorder: (text) => paint('dim', text),
  hr: (text) => paint('dim', text),
  listBullet: (text) => text,
};

const FENCE = /^ *(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?=[^`]*$)|~{3,})(.*)/;

export const LONGEST_BLOCK = 8000;

/** A zero-width character that safe text never contains. */
const WEDGE = '\u2066';
/**
 * The library would hide an image's address, and a line that defines a link. A `WEDGE` here turns them into a link and
 * plain text.
 */
const HIDING = /(?<=!)(?=\[)|(?<=\])(?=:)/g;

/** Marks that are more often data, as in 2*3*4, __init__.py and C:\dir\*.md. The parser gets a stand-in for each. */
const LITERAL = /(?<=\d)\*+(?=\d)|(?<=\w)\*(?=\w)|__\w+__|\\[*_\\]?(?![|`\n])/g;
const MARKS = '*_\\';
/** Unicode keeps these for a program's own use. */
const STAND_INS = '\ufdd0\ufdd1\ufdd2';

/** Splits text into blocks that can be rendered separately: at empty lines, outside code and list items. */
export function blocksOf(text: string): string[] {
  const blocks: string[][] = [];
  let fence: string | undefined;
  let isAfterGap = false;
  for (const line of text.split('\n')) {
    if (blocks.length === 0 || (isAfterGap && !fence && /^\S/.test(line))) blocks.push([]);
    blocks.at(-1)?.push(line);
    const [, marks, rest] = FENCE.exec(line) ?? [];
    if (!fence) fence = marks;
    else if (marks?.startsWith(fence) && !rest?.trim()) fence = undefined;
    isAfterGap = line.trim() === '';
  }
  return blocks.map((lines) => lines.join('\n').trimEnd()).filter(Boolean);
}

/** The rows of a block of safe text, or nothing if it is better shown as it was written. */
export function markdownRows(block: string, width: number): string[] | undefined {
  if (isTooCostly(block) || isJson(block)) return undefined;
  const source = block.replace(LITERAL, (text) => swapped(text, MARKS, STAND_INS)).replace(HIDING, WEDGE);
  const rows = new Markdown(source, 0, 0, THEME).render(width);
  if (losesText(block, rows)) return undefined;
  // The library leaves a style open at the end of a wrapped row.
  return rows.map(
    (row) => swapped(row, STAND_INS, MARKS).replaceAll(WEDGE, '').trimEnd() + (row.includes('\x1b') ? '\x1b[0m' : ''),
  );
}

function swapped(text: string, from: string, to: string): string {
  return [...from].reduce((result, mark, index) => result.replaceAll(mark, to.charAt(index)), text);
}

/**
 * Whether rendering lost any text: Markdown drops surplus cells and link titles, and renumbers lists. Tables reorder
 * text, so this compares counts of characters.
 */
function losesText(block: string, rows: string[]): boolean {
  const owed = new Map<string, number>();
  const tally = (text: string, change: number): void => {
    for (const sign of text.match(/[\p{L}\p{N}]/gu) ?? []) owed.set(sign, (owed.get(sign) ?? 0) + change);
  };
  tally(block, 1);
  tally(stripVTControlCharacters(rows.join('\n')), -1);
  return [...owed.values()].some((count) => count > 0);
}

/** The library takes quadratic time on long lines and open emphasis, cubic on open links, and exponential on quotes. */
function isTooCostly(block: string): boolean {
  const count = (marks: RegExp): number => block.match(marks)?.length ?? 0;
  return (
    block.length > LONGEST_BLOCK ||
    /^.{4000}|^(?: *(?:>|[-*+] |\d+[.)] )){9}/m.test(block) ||
    count(/\*+|_+/g) > 600 ||
    count(/\]\(/g) > 100
  );
}

/** A structured answer, whose backslashes and stars are data. */
function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
