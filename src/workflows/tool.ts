import { absorb } from '../core/thread.js';
import { NOT_ON_THIS_WORKER, type RunToolInput, type RunToolResult } from '../protocol/activities.js';
import type { ToolDefinition } from '../protocol/definition.js';
import type { CallOutcome } from '../protocol/transcript.js';
import { type Call, finish, SKIPPED } from './call.js';
import { display, toolSummary } from './display.js';
import { type Failure, perform } from './perform.js';

/** The activity times the tool out itself, and tells the model. Temporal's timeout is only the backstop. */
const TIMEOUT_MARGIN_MS = 30_000;
const IDEMPOTENT_ATTEMPTS = 5;

export async function runTool(call: Call, tool: ToolDefinition): Promise<void> {
  const { run, turn, ref, input, planned, budget } = call;
  turn.calls[ref.call] = { state: 'running' };
  const { result, failure } = await perform<RunToolInput, RunToolResult>(
    run,
    // From the definition, never from the model: activity names bypass codecs.
    tool.name,
    { type: 'tool.started', ...ref, input, budget, edited: input !== planned.input || undefined },
    {
      inline: tool.inline,
      taskQueue: tool.taskQueue,
      summary: toolSummary(input),
      startToCloseTimeout: tool.timeoutMs + TIMEOUT_MARGIN_MS,
      heartbeatTimeout: '30s',
      retry: { maximumAttempts: tool.idempotent ? IDEMPOTENT_ATTEMPTS : 1 },
    },
  );
  if (failure) finish(call, outcomeOf(failure, tool));
  else absorb(run, result);
  // After the batch's last call, the next request does this.
  if (Object.keys(turn.calls).length > 0) display(run);
}

function outcomeOf({ type, reason }: Failure, { idempotent }: ToolDefinition): CallOutcome {
  // A retried call may have been cancelled between attempts.
  if (type === 'cancelled' && !idempotent) return SKIPPED;
  if (type === NOT_ON_THIS_WORKER) return { status: 'error', text: `${reason} The call was not started.` };
  const cause = type === 'cancelled' ? 'The turn was stopped' : 'The worker that ran this call was lost';
  const text = `${cause}, so its outcome is unknown. It may or may not have taken effect: check before repeating it.`;
  return { status: 'unknown', text, trusted: true };
}
