import type { History } from '../client/history/lineage.js';
import { refuse } from '../protocol/fields.js';
import type { ReplayOptions } from '../worker/saved-history.js';
import { type ScriptedModel, scriptedModel } from './scripted-model.js';

export async function historiesIn(files: string | string[]): Promise<History[]> {
  const paths = [files].flat();
  if (paths.length === 0 || paths.some((path) => typeof path !== 'string'))
    refuse('Give the path of a saved history, or a list of those.');
  return paths.map((await import('../worker/saved-history.js')).readHistoryFile);
}

/** A model that replies as the recorded one did, in a saved history or in those of one thread's executions. */
export async function scriptedModelFrom(files: string | string[], options: ReplayOptions = {}): Promise<ScriptedModel> {
  const histories = await historiesIn(files);
  const { decodingOf } = await import('../worker/saved-history.js');
  const { readHistories } = await import('../client/rerun/recording.js');
  const { repliesOf } = await import('../client/rerun/run.js');
  const { run, opening } = await readHistories(decodingOf(histories[0] as History, options).client, histories);
  const script = run.turns.flatMap(repliesOf).map(({ text, reasoning, calls, stop, usage: { costUsd, ...usage } }) => ({
    ...{ text, reasoning, stop, usage },
    calls: calls.map(({ name, input }) => ({ tool: name, input })),
  }));
  // With the recorded usage and window, compactions come where they did.
  const { contextWindow } = run.definition ?? opening.definition ?? {};
  const summarize = (): string => run.summaries.shift() ?? 'The recording has no summary for this.';
  return scriptedModel(script, { ...(contextWindow && { contextWindow }), summarize });
}
