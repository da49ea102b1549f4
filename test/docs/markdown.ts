import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const repository = join(__dirname, '../..');

const FENCED = /^( *)```(\w*)[^\n]*\n(.*?)^\1```/gms;

export function filesIn(folder: string, extension: RegExp) {
  const names = readdirSync(join(repository, folder), { recursive: true }) as string[];
  return names
    .filter((name) => extension.test(name) && !name.includes('node_modules'))
    .map((name) => join(folder, name));
}

/** Relative to the repository. */
export const PAGES = ['README.md', ...filesIn('docs', /\.md$/), ...filesIn('examples', /\.md$/)].filter((page) =>
  existsSync(join(repository, page)),
);

const read = (page: string) => readFileSync(join(repository, page), 'utf8');
const proseOf = (page: string) => read(page).replace(FENCED, '');

/** `line` is that of the opening fence. */
export function samplesOf(page: string) {
  const text = read(page);
  return [...text.matchAll(FENCED)]
    .filter(([, , language]) => ['ts', 'typescript'].includes(language))
    .map((match) => ({ code: match[3], line: text.slice(0, match.index).split('\n').length }));
}

export function relativeLinksOf(page: string) {
  const prose = proseOf(page).replace(/`[^`\n]*`/g, '');
  return [...prose.matchAll(/\]\(([^)\s]+)|^\[[^\]]+\]: (\S+)|(?:src|href)="([^"]+)"/gm)]
    .map(([, inline, reference, html]) => inline ?? reference ?? html)
    .filter((link) => !/^\w+:/.test(link));
}

/** As GitHub makes them. */
export function anchorsOf(page: string) {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
}
