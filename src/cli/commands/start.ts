import type { Command } from 'commander';
import { chooseModel } from '../choose-agents.js';
import { findConfig } from '../load-config.js';

export function register(program: Command): void {
  program
    .command('start')
    .description('a first run: a short read-only job in this folder, or with no model the tour')
    .action(start);
}

async function start(): Promise<void> {
  const hasModel = findConfig() ?? (await chooseModel(undefined));
  if (hasModel) await (await import('../tour/first-job.js')).runFirstJob();
  else await (await import('../tour/run-tour.js')).runTour();
}
