// Standard output stays empty: `npm pack --json` and `npm start` pass it on to their callers.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { fingerprint, isStamped } from './fingerprint.mjs';

const require = createRequire(import.meta.url);
const INPUTS = ['src', 'scripts/build.mjs', 'tsconfig.json', 'package.json', 'package-lock.json'];
const STAMP = 'dist/.fingerprint';

async function compile() {
  const tsc = join(dirname(require.resolve('typescript/package.json')), 'bin/tsc');
  // `npm run typecheck` checks the types, so that a half-finished edit can still be run and tested.
  const [code] = await once(spawn(process.execPath, [tsc, '--noCheck'], { stdio: ['ignore', 2, 2] }), 'exit');
  if (code !== 0) throw new Error('tsc failed');
}

async function bundleWorkflows() {
  const { bundleWorkflowCode, DefaultLogger } = require('@temporalio/worker');
  const { code } = await bundleWorkflowCode({
    workflowsPath: resolve('dist/workflows/index.js'),
    payloadConverterPath: resolve('dist/workflows/payload-converter.js'),
    // Loaded once for a worker, and not again for each execution. No module of ours holds a thread's state.
    preloadModules: ['index.js', 'payload-converter.js', 'no-stack-traces.js'].map((file) =>
      resolve('dist/workflows', file),
    ),
    logger: new DefaultLogger('ERROR'),
    // By default the source map names this machine's folders, and holds a second copy of all the code.
    webpackConfigHook: (config) => ({
      ...config,
      devtool: 'inline-nosources-source-map',
      output: { ...config.output, pathinfo: false, devtoolModuleFilenameTemplate: 'midcourse/[resource-path]' },
    }),
  });
  writeFileSync('dist/workflow-bundle.js', code);
}

async function build(inputs) {
  console.error('Building midcourse...');
  rmSync('dist', { recursive: true, force: true });
  await compile();
  if (existsSync('dist/workflows/index.js')) await bundleWorkflows();
  if (existsSync('dist/cli/main.js')) chmodSync('dist/cli/main.js', 0o755);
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
