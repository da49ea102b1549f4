// Standard output stays empty: `npm pack --json` and `npm start` pass it on to their callers.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CATALOGUES, writeCatalogue } from './catalogue.mjs';
import { writeClientPackage } from './client-package.mjs';
import { fingerprint, isStamped } from './fingerprint.mjs';

const require = createRequire(import.meta.url);
const INPUTS = [
  'src',
  'scripts/build.mjs',
  'scripts/catalogue.mjs',
  'scripts/client-package.mjs',
  'tsconfig.json',
  'package.json',
  'package-lock.json',
];
const STAMP = 'dist/.fingerprint';
const TERMINAL_LIBRARY = '@earendil-works/pi-tui';

async function compile() {
  const tsc = join(dirname(require.resolve('typescript/package.json')), 'bin/tsc');
  // `npm run typecheck` checks the types, so that a half-finished edit can still be run and tested.
  const [code] = await once(spawn(process.execPath, [tsc, '--noCheck'], { stdio: ['ignore', 2, 2] }), 'exit');
  if (code !== 0) throw new Error('tsc failed');
}

/** Edits each compiled file whose path within `dist` matches. */
function rewrite(paths, edit) {
  for (const path of readdirSync('dist', { recursive: true })) {
    if (!paths.test(path.replaceAll(sep, '/'))) continue;
    const file = join('dist', path);
    writeFileSync(file, edit(readFileSync(file, 'utf8'), file));
  }
}

/**
 * `import()` becomes a lazy `require`: Jest refuses it by default, and its loader adds to the time of every short command.
 * Only a file that loads one of our ES modules keeps it.
 */
function lowerDynamicImports() {
  const options = { supported: { 'dynamic-import': false }, charset: 'utf8' };
  rewrite(/\.js$/, (code) =>
    code.includes('import(') && !/import\([^)]*\.mjs/.test(code)
      ? require('esbuild').transformSync(code, options).code
      : code,
  );
}

/**
 * A `#private` mark would make the `Thread` of midcourse and that of the client package different types. A generic class
 * gets a member that is never set instead, since TypeScript does not infer its parameter from its methods alone.
 */
function typeClassesByShape() {
  rewrite(/\.d\.ts$/, (code) =>
    code.replace(/(class \w+<(\w+).*\n *)#private;/g, "$1readonly '~type'?: $2;").replace(/^ *#private;\n/gm, ''),
  );
}

/** Its releases for Node 20 install koffi, a native module of 28 MB that serves only some key chords on Windows. */
function inlineTerminalLibrary() {
  const outfile = 'dist/vendor/pi-tui.mjs';
  const options = { entryPoints: [TERMINAL_LIBRARY], outfile, bundle: true, format: 'esm', platform: 'node' };
  const { inputs } = require('esbuild').buildSync({ ...options, metafile: true }).metafile;
  const folders = new Set(Object.keys(inputs).map((file) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)[0]));
  writeFileSync('dist/vendor/LICENSES.txt', [...folders].map(licenseOf).join('\n\n'));
  rewrite(/^cli\/.*\.m?js$/, (code, file) =>
    code.replaceAll(TERMINAL_LIBRARY, relative(dirname(file), outfile).replaceAll(sep, '/')),
  );
}

function inlineCatalogue() {
  writeCatalogue('dist/vendor/models.json');
  for (const name of CATALOGUES) appendFileSync('dist/vendor/LICENSES.txt', `\n\n${licenseOf(`node_modules/${name}`)}`);
}

function licenseOf(folder) {
  const { name, version, license, author } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const files = readdirSync(folder).filter((file) => /^license/i.test(file));
  const texts = files.map((file) => readFileSync(join(folder, file), 'utf8'));
  return [`${name} ${version}, by ${author.name ?? author}, under the ${license} license`, ...texts].join('\n\n');
}

async function build(inputs) {
  console.error('Building midcourse...');
  rmSync('dist', { recursive: true, force: true });
  await compile();
  lowerDynamicImports();
  typeClassesByShape();
  inlineTerminalLibrary();
  inlineCatalogue();
  await require('../dist/worker/workflow-bundle.js').writeReadyBundle();
  writeClientPackage();
  chmodSync('dist/cli/main.js', 0o755);
  writeFileSync(STAMP, inputs);
}

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const inputs = fingerprint(INPUTS);
if (!isStamped(STAMP, inputs)) {
  const retries = { retries: 1500, factor: 1, minTimeout: 200 };
  const release = await require('proper-lockfile').lock('node_modules/.midcourse-build', {
    realpath: false,
    stale: 30_000,
    retries,
  });
  if (!isStamped(STAMP, inputs)) await build(inputs);
  await release();
}
