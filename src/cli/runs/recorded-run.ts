import type { ThreadDescription } from '../../client/describe.js';
import { MidcourseError } from '../../protocol/errors.js';
import type { AgentOptions, ConnectionOptions } from '../options.js';
import type { Project } from '../project.js';
import { findRun, type Run } from './run-record.js';

/** The run of this project on whose task queue a thread is, if any: its own, or its parent's. `--model` changes it. */
export function recordedRun({ id, taskQueue }: ThreadDescription, { model }: AgentOptions): Run | undefined {
  const run = findRun(taskQueue);
  if (run) return { ...run, options: { ...run.options, model: model ?? run.options.model } };
  if (model === undefined) return undefined;
  throw new MidcourseError('invalid-input', `The workers of "${taskQueue}" choose the model of ${JSON.stringify(id)}.`);
}

/** Commands that are printed for the run need its config, for the codecs, even where this one was given none. */
export function withConfigOf<Options extends ConnectionOptions>(run: Run, project: Project, options: Options): Options {
  return run.config === project.config?.file ? options : { ...options, config: run.config };
}
