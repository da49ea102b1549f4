#!/usr/bin/env node
import Module from 'node:module';
import { Command } from 'commander';
import { exitCodeOf, reportError } from './exit.js';
import { flushOutput, tolerateClosedPipes } from './output.js';

/** Each is a file in `commands/` that exports `register`. The process ends when a command's action has settled. */
const COMMANDS = {
  'Run agents:': ['start', 'run', 'chat', 'worker', 'serve', 'schedule'],
  'Talk to a thread:': ['steer', 'prompt', 'send', 'edit', 'withdraw'],
  'Control a thread:': ['interrupt', 'pause', 'unpause', 'approve', 'deny', 'answer', 'close', 'resume', 'fork'],
  'Look at threads:': ['list', 'status', 'attach', 'pending', 'steers', 'transcript', 'replay'],
  'Set up:': ['init', 'doctor', 'tour', 'server'],
};

function createProgram(invoked = ''): Command {
  const { description, version } = require('../../package.json');
  const program = new Command('midcourse').description(description).version(version).exitOverride();
  const isKnown = Object.values(COMMANDS).flat().includes(invoked);
  for (const [heading, names] of Object.entries(COMMANDS)) {
    program.commandsGroup(heading);
    for (const name of names.filter((candidate) => !isKnown || candidate === invoked)) {
      require(`./commands/${name}.js`).register(program);
    }
  }
  return program;
}

async function main(): Promise<void> {
  // Node 22 and later keep compiled code, which is most of a short command's time.
  (Module as { enableCompileCache?(): void }).enableCompileCache?.();
  tolerateClosedPipes();
  let wantsJson = false;
  try {
    await createProgram(process.argv[2])
      .hook('preAction', (_, command) => {
        wantsJson = command.opts().json === true;
      })
      .parseAsync();
  } catch (error) {
    reportError(error, wantsJson);
    process.exitCode = exitCodeOf(error);
  }
  await flushOutput();
  // A config may have opened a pool or a timer, which would keep the process alive.
  process.exit();
}

void main();
