import type { Command } from 'commander';
import type { DoctorOptions } from '../doctor/examine.js';
import { type Finding, findingLines } from '../doctor/finding.js';
import { EXIT } from '../exit.js';
import { notBlank, withConnectionOptions } from '../options.js';
import { print, printJson } from '../output.js';

export function register(program: Command): void {
  withConnectionOptions(program.command('doctor'))
    .description('check the setup, with one short request to each model, and say what to fix')
    .option('--steer', 'also run one steered turn, with a harmless tool, and see whether the model follows the steer')
    .option('--agent <name>', "check only this agent's models", notBlank)
    .option('--model <provider/name>', "check this model in place of the config's or the environment's", notBlank)
    .option('--json', 'print { ok, checks }')
    .action(doctor);
}

async function doctor(options: DoctorOptions & { json?: boolean }): Promise<void> {
  const { examine } = await import('../doctor/examine.js');
  const checks: Finding[] = [];
  for await (const finding of examine(options)) {
    checks.push(finding);
    if (!options.json) print(findingLines(finding));
  }
  const ok = checks.every(({ status }) => status !== 'fail');
  if (options.json) printJson({ ok, checks });
  process.exitCode = ok ? EXIT.ok : EXIT.failed;
}
