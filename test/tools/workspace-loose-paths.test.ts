import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { folderWith, toolsIn } from './helpers.js';

const SHOT = 'Shot at 9.41\u202fAM.txt';
const files = {
  'src/a b.md': 'plain',
  [SHOT]: 'shot',
  'l’e\u0301cran/x.txt': 'screen',
  '报告2030.txt': 'report',
  '@types/a.ts': 'scoped',
  'types/a.ts': 'unscoped',
  'two\u00a0ways': '',
  'two\u202fways': '',
  '.env': 'KEY=1',
};
const root = folderWith(files);
const call = toolsIn(root);

describe.each([
  ['@src/a b.md', 'src/a b.md'],
  ['@"src/a b.md"', 'src/a b.md'],
  [' `src/a b.md`\n', 'src/a b.md'],
  ['src/a b.md\n', 'src/a b.md'],
  ['src/a\\ b.md', 'src/a b.md'],
  ['src\\a b.md', 'src/a b.md'],
  ['src/a%20b.md', 'src/a b.md'],
  ['src/a\u00a0b.md', 'src/a b.md'],
  ['src/[a b.md](http://a b.md)', 'src/a b.md'],
  [pathToFileURL(join(root, 'src/a b.md')).href, 'src/a b.md'],
  [`~/${relative(homedir(), root)}/src/a b.md`, 'src/a b.md'],
  ['Shot at 9.41 AM.txt', SHOT],
  ["l'écran/x.txt", 'l’e\u0301cran/x.txt'],
  ['报告 2030.txt', '报告2030.txt'],
])('%j', (path, real) => {
  test('is read, and the model learns the real path', async () => {
    const [line, note] = (await call('read_file', { path })).split('\n');
    expect(line).toBe(`1\t${files[real]}`);
    expect(JSON.parse(/^\[Its path is (.*)\.\]$/.exec(note)?.[1] ?? '0')).toBe(real);
  });

  test('is not changed under that spelling, which an approver would have seen', async () => {
    const before = readdirSync(root, { recursive: true });
    for (const change of [
      () => call('write_file', { path, content: 'new' }),
      () => call('edit_file', { path, old_text: files[real], new_text: 'new' }),
    ]) {
      const message = await change().catch((error) => error.message);
      expect(JSON.parse(/Write the path as (".*"), or/.exec(message)?.[1] ?? '0')).toBe(real);
    }
    expect(readdirSync(root, { recursive: true })).toEqual(before);
    expect(readFileSync(join(root, real), 'utf8')).toBe(files[real]);
  });
});

test('a name that exists stands for itself, and one that fits two files for neither', async () => {
  expect(await call('read_file', { path: '@types/a.ts' })).toBe('1\tscoped');
  expect(await call('read_file', { path: '"@types/a.ts"' })).toContain('1\tscoped');
  expect(await call('list_files', { path: '@src' })).toBe('src/a b.md');
  await expect(call('read_file', { path: 'two ways' })).rejects.toThrow('does not exist');
});

test('a new file gets no wrapping into its name, unless that is asked for', async () => {
  const own = folderWith({ '@types/a.ts': '' });
  const write = (path) => toolsIn(own)('write_file', { path, content: '' });
  await expect(write('@new.ts')).rejects.toThrow('Write the path as "new.ts", or as "./@new.ts"');
  await expect(write('src\\new.ts')).rejects.toThrow('Write the path as "src/new.ts", or as');
  await expect(write('new\\ file.ts')).rejects.toThrow('Write the path as "new file.ts", or as');
  await expect(write('~/midcourse-none.ts')).rejects.toThrow('outside the workspace');
  for (const path of ['./@new.ts', '@types/b.ts', '50%25.txt']) await write(path);
  expect(readdirSync(own, { recursive: true }).sort()).toEqual([
    '50%25.txt',
    '@new.ts',
    '@types',
    '@types/a.ts',
    '@types/b.ts',
  ]);
});

test('no spelling reaches what is hidden or outside', async () => {
  const outside = folderWith({ 'secret.txt': 'secret' });
  const own = folderWith({ '.env': 'KEY=1', '.gitignore': 'a\u00a0b\n', 'a\u00a0b': 'ignored' });
  symlinkSync(outside, join(own, 'way\u00a0out'));
  const paths = ['@.env', '%2Eenv', 'a b', 'way out/secret.txt', pathToFileURL(join(outside, 'secret.txt')).href];
  for (const path of [...paths, `${relative(own, outside)}/secret.txt`.replaceAll('/', '\\')])
    await expect(toolsIn(own)('read_file', { path })).rejects.toThrow(/ignored by git|outside|does not exist/);
});
