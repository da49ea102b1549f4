import { readdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { unescape as decode } from 'node:querystring';

// Models copy paths from chats, shells and links, and cannot tell characters apart that look alike.

/** Each function removes one kind of wrapping from a path. */
const WRAPPINGS: ((path: string) => string)[] = [
  (path) => path.trim(),
  (path) => path.replace(/^@/, ''),
  (path) => path.replace(/^(["'`])(.+)\1$/s, '$2'),
  (path) => path.replace(/\[([^[\]]+)\]\(https?:\/\/\1\/?\)$/, '$1'),
  (path) => path.replace(/^file:\/\/(?:localhost)?(\/.*)/is, (_url, rest: string) => decode(rest)),
  (path) => path.replace(/^~(?=\/|$)/, () => homedir()),
];

const LONGEST_PATH = 4096;
const MOST_WRAPPINGS = 4;

/** The path after each wrapping has been taken off in turn. Empty if it has none. */
export function unwrappings(given: string): string[] {
  const paths: string[] = [];
  for (let path = given; given.length <= LONGEST_PATH && paths.length < MOST_WRAPPINGS; paths.push(path)) {
    const outer = path;
    const inner = WRAPPINGS.map((unwrap) => unwrap(outer)).find((each) => each && each !== outer);
    if (!inner) break;
    path = inner;
  }
  return paths;
}

/**
 * The path as a shell, Windows or a link would read it. Only a guess, since a real name can hold these characters too.
 */
export function unescaped(path: string): string {
  return decode(path.replace(/\\([ ()[\]'&])/g, '$1').replaceAll('\\', '/'));
}

const CJK = '[\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}]';
const SPACE_BY_CJK = new RegExp(`(?<=${CJK}) | (?=${CJK})`, 'gu');

function looksOf(name: string): string {
  return name
    .normalize('NFC')
    .replace(/\p{Zs}/gu, ' ')
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(SPACE_BY_CJK, '');
}

/**
 * Replaces each path step that does not exist by the name in its folder that looks like it, if there is exactly one.
 */
export async function respelled(root: string, steps: string[]): Promise<string[]> {
  const found: string[] = [];
  for (const step of steps) {
    const names = await readdir(join(root, ...found)).catch((): string[] => []);
    const looks = looksOf(step);
    const alike = names.includes(step) ? [] : names.filter((name) => looksOf(name) === looks);
    found.push(alike.length === 1 ? (alike[0] as string) : step);
  }
  return found;
}

/** As JSON, with escapes for the characters that a model would otherwise get wrong again. */
export function spelledOut(path: string): string {
  return JSON.stringify(path).replace(
    /(?! )[\p{Zs}‘’“”]|[\u0300-\u036f]|\u3099|\u309a/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
