import type { History } from '../client/history/lineage.js';
import { refuse } from '../protocol/fields.js';
import type { ReplayOptions } from '../worker/saved-history.js';
import type { FullReply } from './scripted-model.js';

export async function historiesIn(files: string | string[]): Promise<History[]> {
  const paths = [files].flat();
  if (paths.length === 0 || paths.some((path) => typeof path !== 'string'))
    refuse('Give the path of a saved history, or a list of those.');
  return paths.map((await import('../worker/saved-history.js')).readHistoryFile);
}

/**
 * The model's replies in a saved history, or in those of one thread's executions, as a script. They report no usage, so
 * they bring on no compaction, and the script has no summaries.
 */
export async function scriptFrom(files: string | string[], options: ReplayOptions = {}): Promise<FullReply[]> {
  const histories = await historiesIn(files);
  const { decodingOf } = await import('../worker/saved-history.js');
  const { readHistories } = await import('../client/rerun/recording.js');
  const { repliesOf } = await import('../client/rerun/run.js');
  const { run } = await readHistories(decodingOf(histories[0] as History, options).client, histories);
  return run.turns.flatMap(repliesOf).map(({ text, reasoning, calls, stop }) => ({
    text,
    reasoning,
    calls: calls.map(({ name, input }) => ({ tool: name, input })),
    stop,
  }));
}
