import { continuationOf, pack } from '../core/carry.js';
import { compactionOf, planCut } from '../core/compaction.js';
import { canGoOn } from '../core/lifecycle.js';
import { parseTurnInput } from '../core/parse-input.js';
import type { ThreadState } from '../core/state.js';
import { jsonBytes } from '../core/text.js';
import { applyFact } from '../core/transcript.js';
import { MidcourseError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import type { PromptInput } from '../protocol/signals.js';
import type { Continuation } from '../protocol/workflow.js';
import { checked } from './signal.js';

export interface ReopenOptions {
  /** Starts a new turn, instead of going on with the unfinished one. */
  prompt?: string | PromptInput;
  /** Without this it closes when its work is done, unless it has none to begin with. */
  keepOpen?: boolean;
  /** By default, the one that the thread was on. */
  taskQueue?: string;
}

/** The arguments of an execution that takes up a closed or forked thread's state. */
export function reopeningArguments(
  state: ThreadState,
  options: ReopenOptions,
  origin?: Pick<Continuation, 'resumes' | 'unrecorded'>,
): unknown[] {
  const { prompt, keepOpen } = checked('options', () => parseTurnInput(options));
  const hasWork = prompt !== undefined || canGoOn(state) || state.prompts.length > 0;
  state.keepOpen = keepOpen ?? (state.keepOpen || !hasWork);
  const continuation: Continuation = { ...continuationOf(state), prompt, reopened: true, ...origin };
  const room = LIMITS.carriedBytes - jsonBytes(continuation);
  let carried = pack(state, room);
  // A running thread makes room before it rolls over. One that was stopped or forked had no such chance.
  for (const keep of ['recent', 'nothing'] as const) {
    const removed = carried ? 0 : planCut(state, keep);
    if (removed === 0) continue;
    applyFact(state.transcript, compactionOf(state, removed, undefined));
    carried = pack(state, room);
  }
  if (!carried)
    throw new MidcourseError(
      'invalid-input',
      "The thread's state is too large to carry over. Fork it from an earlier step.",
    );
  return [continuation, ...carried];
}
