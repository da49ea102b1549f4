#!/usr/bin/env node
import './compile-cache.js';
import { Command } from 'commander';
import { CONTROLS } from '../protocol/operations.js';
import { loadEnvFile } from './project/env-file.js';
import { exitCodeOf, reportError } from './terminal/exit.js';
import { flushOutput, tolerateClosedPipes } from './terminal/output.js';

/**
 * Under each heading of the help, the files in `commands/` with the commands that each registers. The process ends when
 * a command's action has settled.
 */
const COMMANDS: Record<string, Record<string, string[]>> = {
  'Run agents:': {
    run: ['run'],
    chat: ['chat'],
    reopen: ['resume', 'fork'],
    worker: ['worker'],
    serve: ['serve'],
    schedule: ['schedule'],
  },
  'Talk to a thread:': { messages: ['steer', 'prompt', 'send'] },
  'Control a thread:': { controls: CONTROLS.map(([, { command }]) => command), delete: ['delete'] },
  'Look at threads:': {
    list: ['list'],
    status: ['status'],
    attach: ['attach'],
    steers: ['pending', 'steers'],
    transcript: ['transcript', 'file'],
    replay: ['replay'],
    rerun: ['rerun'],
  },
  'Set up:': { setup: ['start', 'tour', 'doctor', 'init'], server: ['server'], store: ['store'] },
};

/** Loads only the file of the invoked command, since loading is most of a short command's time. */
function createProgram(invoked = ''): Command {
  const { description, version } = require('../../package.json');
  const program = new Command('midcourse').description(description).version(version).exitOverride();
  const files = Object.entries(COMMANDS).flatMap(([heading, group]) =>
    Object.entries(group).map(([file, names]) => ({ heading, file, names })),
  );
  const needed = files.find(({ names }) => names.includes(invoked));
  for (const { heading, file } of needed ? [needed] : files) {
    require(`./commands/${file}.js`).register(program.commandsGroup(heading));
  }
  return program;
}

async function main(): Promise<void> {
  tolerateClosedPipes();
  let wantsJson = false;
  try {
    await createProgram(process.argv[2])
      .hook('preAction', (_, command) => {
        wantsJson = command.opts().json === true;
        require('../sdk/check-worker.js');
        loadEnvFile(command.opts());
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
