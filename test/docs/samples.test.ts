import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { filesIn, PAGES, repository, samplesOf } from './markdown.js';

const compilerOptions = {
  target: 'es2023',
  lib: ['es2024'],
  module: 'node20',
  moduleDetection: 'force',
  types: ['node'],
  strict: true,
  skipLibCheck: true,
  noEmit: true,
};

const outer = mkdtempSync(join(tmpdir(), 'midcourse-samples-'));
const project = join(outer, 'project');
afterAll(() => rmSync(outer, { recursive: true }));

function write(file: string, text: string) {
  mkdirSync(dirname(join(project, file)), { recursive: true });
  writeFileSync(join(project, file), text);
}

test("the docs' samples, the examples and the config of `init` type-check against the built package", () => {
  write('package.json', '{ "type": "module" }');
  write('tsconfig.json', JSON.stringify({ compilerOptions }));
  symlinkSync(join(repository, 'node_modules'), join(outer, 'node_modules'));
  mkdirSync(join(project, 'node_modules'));
  symlinkSync(repository, join(project, 'node_modules/midcourse'));

  // Padded, so that an error names the page's own line.
  for (const page of PAGES)
    for (const { code, line } of samplesOf(page)) write(`${page}@${line}.ts`, '\n'.repeat(line) + code);
  for (const file of filesIn('examples', /\.m?ts$/)) cpSync(join(repository, file), join(project, file));
  const node = (...args: string[]) =>
    spawnSync(process.execPath, args, { cwd: project, env: process.env, encoding: 'utf8' });
  expect(node(join(repository, 'dist/cli/main.js'), 'init').status).toBe(0);
  // Shows that the package's types are really applied.
  write('wrong.ts', "import { defineAgent } from 'midcourse';\ndefineAgent(1);");

  const { stdout } = node(join(repository, 'node_modules/typescript/bin/tsc'), '--pretty', 'false');
  expect(stdout.trim().split('\n')).toEqual([expect.stringMatching(/^wrong\.ts\(2,/)]);
  expect(PAGES.flatMap(samplesOf).length).toBeGreaterThan(0);
});
