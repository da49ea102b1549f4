import { runMain } from 'node:module';
import { fileURLToPath } from 'node:url';
import './setup.mjs';

// npm moves to the package's folder, but paths in the arguments are meant from where they were typed.
process.chdir(process.env.INIT_CWD ?? '.');
process.argv[1] = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
if (process.argv.length === 2) process.argv.push('start');
// In this process, so that signals and the exit code need no forwarding.
runMain();
