import type { Command } from 'commander';

export function register(program: Command): void {
  program
    .command('tour')
    .description('watch a steer outlive a killed worker; needs no model')
    .action(async () => (await import('../tour/run-tour.js')).runTour());
}
