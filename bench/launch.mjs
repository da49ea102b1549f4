// Installs and builds what the benchmark needs, then runs it on a Node that the peers support.
import { spawn, spawnSync } from 'node:child_process';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { fingerprint, isStamped } from '../scripts/fingerprint.mjs';
import '../scripts/setup.mjs';

const NODE = 24;

function run(command, args, options) {
  const { status } = spawnSync(command, args, { stdio: ['ignore', 2, 2], ...options });
  if (status !== 0) process.exit(status ?? 1);
}

function suitableNode() {
  if (Number.parseInt(process.versions.node, 10) >= NODE) return process.execPath;
  const prefix = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'midcourse', `node-${NODE}`);
  const node = join(prefix, 'bin', 'node');
  if (existsSync(node)) return node;
  const conda = ['micromamba', 'mamba', 'conda'].find((name) => spawnSync(name, ['--version']).status === 0);
  if (!conda) {
    console.error(`The peers need Node ${NODE}, and this is ${process.version}. Run the benchmark on Node ${NODE},`);
    console.error('or put micromamba, mamba or conda on PATH, which is then used to install it from conda-forge.');
    process.exit(1);
  }
  console.error(`Installing Node ${NODE} from conda-forge...`);
  run(conda, ['create', '-qy', '-p', prefix, '--override-channels', '-c', 'conda-forge', `nodejs=${NODE}`]);
  return node;
}

process.chdir(fileURLToPath(new URL('.', import.meta.url)));
const node = suitableNode();
const lock = fingerprint(['package-lock.json']);
if (!isStamped('node_modules/.fingerprint', lock)) {
  console.error('Installing the peers...');
  run('npm ci --ignore-scripts --no-audit --no-fund --loglevel=error', [], { shell: true });
  writeFileSync('node_modules/.fingerprint', lock);
}
rmSync('dist', { recursive: true, force: true });
// With the type check, which is what tells that the benchmark has fallen behind the library.
run(node, ['../node_modules/typescript/bin/tsc']);

const main = spawn(node, ['dist/main.js', ...process.argv.slice(2)], { stdio: 'inherit' });
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => main.kill(signal));
main.on('exit', (code) => process.exit(code ?? 1));
