import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { chooseModel } from '../choose-agents.js';
import { EXIT } from '../exit.js';
import { invocation } from '../invocation.js';
import { findConfig } from '../load-config.js';
import { notBlank } from '../options.js';
import { note, print } from '../output.js';

const FILE = 'midcourse.config.ts';

export function register(program: Command): void {
  program
    .command('init')
    .description(`write a ${FILE} with one agent and one tool of its own`)
    .option('--model <provider/name>', "the agent's model (default: the environment's)", notBlank)
    .action(init);
}

async function init(options: { model?: string }): Promise<void> {
  const existing = findConfig();
  if (existing) {
    note(`midcourse: ${existing} exists already, and was left as it is.`);
    process.exitCode = EXIT.refused;
    return;
  }
  const model = await chooseModel(options.model);
  writeFileSync(FILE, configText(model?.id), { flag: 'wx' });
  print(`Wrote ${FILE}${model ? `, with the model ${model.id}` : ''}.`);
  if (!model) print('Set ANTHROPIC_API_KEY, OPENAI_API_KEY or MIDCOURSE_MODEL=provider/name.');
  print(`Then try: ${invocation()} run "What is in this folder, and what time is it in Tokyo?"`);
}

/** It has to load where no key is set, since commands that only send or read also load it. */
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
