import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { anchorsOf, PAGES, relativeLinksOf, repository } from './markdown.js';

function resolves(page: string, link: string) {
  const [path, anchor] = link.split('#').map(decodeURIComponent);
  const target = path ? join(dirname(page), path) : page;
  if (!existsSync(join(repository, target))) return false;
  return !anchor || !target.endsWith('.md') || anchorsOf(target).includes(anchor);
}

test.each(PAGES)('the relative links of %s resolve', (page) => {
  expect(relativeLinksOf(page).filter((link) => !resolves(page, link))).toEqual([]);
});

test('a missing file or heading would be noticed', () => {
  expect(relativeLinksOf('examples/README.md')).toContain('../docs/providers.md');
  const links = ['testing.md#gate', 'testing.md#fence', 'tests.md'];
  expect(links.map((link) => resolves('docs/providers.md', link))).toEqual([true, false, false]);
});
