import type { Command } from 'commander';
import type { ReopenOptions } from '../client/reopen.js';
import { type CommonOptions, notBlank } from './options.js';

export interface ReopeningOptions extends CommonOptions, ReopenOptions {
  model?: string;
}

export function withReopenOptions(command: Command): Command {
  return command
    .option('--prompt <text>', 'start a new turn, instead of going on with the unfinished one')
    .option('--keep-open', 'stay open for more prompts when the work is done')
    .option('--model <provider/name>', 'another model, for a thread that `run` started', notBlank);
}
