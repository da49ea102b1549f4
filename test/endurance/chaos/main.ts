import { Command, Option } from 'commander';
import { DEFAULTS } from '../../../dist/protocol/limits.js';
import { count, printFigures, runCommand } from '../command-line.js';
import { BREAKS } from './breaks.js';
import { type ChaosOptions, runChaos } from './run-chaos.js';

const EXAMPLES = 3;

async function main(options: ChaosOptions) {
  printFigures({ options: JSON.stringify(options) });
  const startedAt = Date.now();
  const { counts, findings, folder } = await runChaos(options, console.error);
  printFigures({ ...Object.fromEntries(Object.entries(counts).sort()), seconds: (Date.now() - startedAt) / 1000 });
  const broken = Object.entries(findings);
  for (const [rule, details] of broken) {
    console.log([`FAILED ${rule}: ${details.length}`, ...details.slice(0, EXAMPLES)].join('\n  '));
  }
  printFigures(broken.length > 0 ? { logs: folder } : { verdict: 'no rule was broken' });
  process.exitCode = broken.length > 0 ? 1 : 0;
}

void runCommand(
  new Command('chaos')
    .description('Steers many threads while workers, the server, the store and the provider fail, and judges the logs.')
    .option('--seed <n>', "fixes each party's choices, though not their timing", count, 1)
    .option('--threads <n>', 'threads, all running at once', count, 50)
    .option('--steers <n>', 'steers in all', count, 5000)
    .option('--workers <n>', 'worker processes', count, 3)
    .option('--kills <n>', 'times that a worker gets kill -9', count, 20)
    .option('--freezes <n>', 'times that a worker is frozen: by turns before a call, for long, and briefly', count, 6)
    .option('--floods <n>', 'floods of signals, each at another thread', count, 4)
    .option('--flood-size <n>', 'signals in a flood', count, 3000)
    .option('--heartbeat-ms <n>', "the workers' heartbeatMs", count, DEFAULTS.heartbeatMs)
    .option('--hold-ms <n>', 'after which an urgent steer counts as having waited for a call', count, 240_000)
    .option('--restarts <n>', 'restarts of the server, two in three after kill -9', count, 4)
    .option('--outages <n>', 'times that the store fails: by turns its folder, and a worker that lacks it', count, 6)
    .option('--no-store', 'runs without a store')
    .option('--no-upgrade', 'starts the workers on this checkout, and not on the last release')
    .option('--minutes <n>', 'after which a thread that still runs counts as stuck', count, 30)
    .addOption(new Option('--break <names...>', 'plants faults in the runtime').choices(Object.keys(BREAKS)))
    .action(main),
);
