import { existsSync, writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { MidcourseError } from '../../protocol/errors.js';
import { notBlank, withConnectionOptions } from '../arguments.js';
import type { DoctorOptions } from '../doctor/examine.js';
import { type Finding, findingLines } from '../doctor/finding.js';
import { chooseModel } from '../project/agents.js';
import { findConfig } from '../project/config.js';
import { invocation } from '../terminal/command-line.js';
import { EXIT } from '../terminal/exit.js';
import { note, print, printJson } from '../terminal/output.js';

const FILE = 'midcourse.config.ts';

export function register(program: Command): void {
  program
    .command('start')
    .description('a first run: a short read-only job in this folder, or with no model the tour')
    .action(start);

  program
    .command('tour')
    .description('watch a steer outlive a killed worker; needs no model')
    .action(async () => (await import('../tour/run-tour.js')).runTour());

  withConnectionOptions(program.command('doctor'))
    .description('check the setup, with one short request to each model, and say what to fix')
    .option('--steer', 'also run one steered turn, with a harmless tool, and see whether the model follows the steer')
    .option('--agent <name>', "check only this agent's models", notBlank)
    .option('--model <provider/name>', "check this model in place of the config's or the environment's", notBlank)
    .option('--json', 'print { ok, checks }')
    .action(doctor);

  program
    .command('init')
    .description(`write a ${FILE} with one agent and one tool of its own`)
    .option('--model <provider/name>', "the agent's model (default: the environment's)", notBlank)
    .action(init);
}

async function start(): Promise<void> {
  const hasModel = findConfig() ?? (await chooseModel(undefined));
  if (hasModel) await (await import('../tour/first-job.js')).runFirstJob();
  else await (await import('../tour/run-tour.js')).runTour();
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

async function init(options: { model?: string }): Promise<void> {
  const existing = findConfig();
  if (existing) {
    note(`midcourse: ${existing} exists already, and was left as it is.`);
    process.exitCode = EXIT.refused;
    return;
  }
  const model = await chooseModel(options.model);
  if (existsSync(FILE)) throw new MidcourseError('invalid-config', `${FILE} is a folder. Move it out of the way.`);
  writeFileSync(FILE, configText(model?.id), { flag: 'wx' });
  print(`Wrote ${FILE}${model ? `, with the model ${model.id}` : ''}.`);
  if (!model) print('Set ANTHROPIC_API_KEY, OPENAI_API_KEY or MIDCOURSE_MODEL=provider/name.');
  print(`Then try: ${invocation()} run "What is in this folder, and what time is it in Tokyo?"`);
}

/** The text of a new config. It must load with no key set, since commands that only send or read also load it. */
function configText(modelName: string | undefined): string {
  const named = `modelFromName('${(modelName ?? 'anthropic/claude-sonnet-5-6').replace(/['\\]/g, '\\$&')}')`;
  return `import { type Config, defineAgent, defineTool } from 'midcourse';
import { ${modelName ? '' : 'modelFromEnvironment, '}modelFromName } from 'midcourse/providers';
import { workspaceTools } from 'midcourse/tools';
import { z } from 'zod';

const currentTime = defineTool({
  name: 'current_time',
  description: 'Tell the date and time in a time zone.',
  input: z.object({ timeZone: z.string().describe('An IANA name, such as Europe/Paris') }),
  // May be run again after a crash. Without this, a call is started at most once.
  idempotent: true,
  execute: ({ timeZone }) => new Date().toLocaleString('en', { timeZone, dateStyle: 'full', timeStyle: 'long' }),
});

export default {
  agents: [
    defineAgent({
      name: 'assistant',
      instructions: "You work in the user's folder. Look at the files before you answer questions about them.",
      // Keys are read from the environment, so this file can be committed.
      model: ${modelName ? '' : 'modelFromEnvironment() ?? '}${named},
      // These list, read and search. { write: true, shell: true } adds edits and commands, each with approval.
      tools: [...workspaceTools(), currentTime],
    }),
  ],
} satisfies Config;
`;
}
