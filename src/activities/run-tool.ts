import { setTimeout as sleep } from 'node:timers/promises';
import type { Agent } from '../agents/define-agent.js';
import { validateArguments } from '../agents/define-tool.js';
import { callTelemetry } from '../observability/observe.js';
import {
  HANDED_OVER,
  NO_STORE,
  NOT_INLINE,
  NOT_ON_THIS_WORKER,
  type RunToolInput,
  type RunToolResult,
} from '../protocol/activities.js';
import { messageOf } from '../protocol/errors.js';
import { DEFAULTS, LIMITS, LONGEST_TIMER_MS } from '../protocol/limits.js';
import { editNotice, UNCERTAIN } from '../protocol/text.js';
import { DEFERRED, type Tool, type ToolContext } from '../protocol/tool.js';
import type { CallOutcome } from '../protocol/transcript.js';
import { findResultPart } from '../store/results.js';
import type { ThreadStore } from '../store/store.js';
import { READ_RESULT, readResultTool } from '../tools/read-result.js';
import { ActivityError, type Attempt, abandoned, abortReasonOf, unlessAborted } from './attempts.js';
import { findTool } from './catalog.js';
import { withJitter } from './cooldowns.js';
import { timeoutOf } from './load-agent.js';
import { callThroughHooks, copyOf, hasHook, placeOf } from './middleware.js';
import type { Services } from './services.js';
import { describeError, fitOutcome, lastOf, outcomeOfOutput, storeOutcome } from './tool-output.js';

/** How long a tool whose signal has fired gets to come to an end, and say how far it got. */
const ABORT_GRACE_MS = 500;

const LEFT_OPEN: CallOutcome = { status: 'running', text: '' };

/**
 * Runs one call. Whatever the tool does, the model gets a result. Throws only if another worker should take the call.
 */
export async function runTool(services: Services, attempt: Attempt, input: RunToolInput): Promise<RunToolResult> {
  const agent = await services.catalog
    .resolve({ ...input, threadId: attempt.threadId }, ['tools'])
    .catch((error: unknown) => {
      throw new ActivityError(NOT_ON_THIS_WORKER, messageOf(error));
    });
  const tool =
    (await findTool(agent, input.tool)) ?? (input.tool === READ_RESULT ? resultReader(services, attempt) : undefined);
  if (!tool) throw new ActivityError(NOT_ON_THIS_WORKER, `No worker has the tool "${input.tool}".`);
  if (input.isSuspect && attempt.context.info.isLocal && (await hasTaskFailed(attempt))) {
    throw new ActivityError(NOT_INLINE, 'Its workflow task has failed before, so the call runs apart from it.');
  }
  // Check for the store before the tool runs: afterwards no other worker could take the call.
  const store =
    input.budget.fileBytes === undefined
      ? undefined
      : await orAnotherWorker(async () => services.cache.storeOf(attempt));
  // An agent's own `read_result` replaces ours, and then nothing could read a result that is kept whole.
  const isReadable = store && !(await findTool(agent, READ_RESULT));
  const keptLength = isReadable ? LIMITS.wholeResultLength : 0;
  const outcome = await execute(services, attempt, agent, tool, input, keptLength);
  const { turn, step, call } = input;
  if (outcome === LEFT_OPEN) {
    const timeoutMs = tool.timeoutMs ?? DEFAULTS.deferredTimeoutMs;
    return { type: 'tool.deferred', turn, step, call, tool: tool.name, timeoutMs };
  }
  if (input.edited) outcome.text = editNotice(input.input) + outcome.text;
  const finished = {
    type: 'tool.finished',
    turn,
    step,
    call,
    tool: tool.name,
    ...((store && (await keep(attempt, store, tool, input, outcome, keptLength))) ?? fitOutcome(outcome, input.budget)),
  } as const;
  return attempt.context.info.isLocal ? { ...finished, input: input.input } : finished;
}

/**
 * Whether the workflow task has failed before. That is the only trace of an inline call that killed its worker, and
 * that would kill the next one too.
 */
async function hasTaskFailed({ context, threadId, runId }: Attempt): Promise<boolean> {
  const described = await context.client.workflow
    .getHandle(threadId, runId)
    .describe()
    .catch(() => undefined);
  return (described?.raw.pendingWorkflowTask?.attempt ?? 1) > 1;
}

function resultReader({ cache }: Services, attempt: Attempt): Tool {
  return readResultTool((call, index) =>
    orAnotherWorker(async () => findResultPart(cache.storeOf(attempt), call, index)),
  );
}

/**
 * Stores a call's outcome, waiting for the store if it is down, since the tool's work is done. Undefined if it can wait
 * no longer.
 */
function keep(
  attempt: Attempt,
  store: ThreadStore,
  { inline }: Tool,
  { call, budget }: RunToolInput,
  outcome: CallOutcome,
  keptLength: number,
): Promise<CallOutcome | undefined> {
  const storing = attempt.awaitStore(() => storeOutcome(store, call, outcome, budget, keptLength));
  // An inline call cannot wait for long, and is safe to run again.
  if (inline) return orAnotherWorker(() => storing);
  return unlessAborted(
    storing.catch(() => undefined),
    attempt.signal,
    ABORT_GRACE_MS,
  );
}

/**
 * Turns a store failure into `NO_STORE`. The workflow reschedules such a call for as long as needed, without using up
 * its attempts.
 */
function orAnotherWorker<Result>(useStore: () => Promise<Result>): Promise<Result> {
  return useStore().catch((error: unknown) => {
    throw new ActivityError(NO_STORE, messageOf(error));
  });
}

async function execute(
  { live }: Services,
  attempt: Attempt,
  agent: Agent,
  tool: Tool,
  input: RunToolInput,
  maxKeptLength: number,
): Promise<CallOutcome> {
  const { threadId, runId } = attempt;
  const { turn, step, call } = input;
  // A copy, because a hook may add a key to its input, which the result could then quote.
  const parsed = await validateArguments(tool.input, copyOf(input.input));
  if (parsed.problem !== undefined) return { status: 'error', text: `Not run: invalid arguments. ${parsed.problem}` };
  // Nothing may be awaited between this and the tool's start.
  await attempt.confirm();
  if (attempt.signal.aborted) {
    // An earlier attempt may have taken effect.
    const mayHaveRun = attempt.context.info.attempt > 1 || input.wasStarted || tool.inline;
    if (mayHaveRun || (tool.idempotent && abortReasonOf(attempt.signal) !== 'stopped'))
      return unlessAbandoned(attempt, tool, undefined);
    return { status: 'skipped', text: 'This call was stopped before it started.', trusted: true };
  }

  const timeoutMs = timeoutOf(tool);
  const deadline = performance.now() + timeoutMs;
  const controller = new AbortController();
  const { signal } = controller;
  const timer = setTimeout(
    () => controller.abort(new DOMException('The call timed out.', 'TimeoutError')),
    Math.min(timeoutMs, LONGEST_TIMER_MS),
  );
  attempt.signal.addEventListener('abort', () => controller.abort(attempt.signal.reason));
  const progress = (text: string): void =>
    live.publish(threadId, runId, { type: 'tool.progress', turn, step, call, tool: tool.name, text });
  const context: ToolContext = {
    signal,
    idempotencyKey: `${threadId}:${call}`,
    threadId,
    call,
    defer() {
      if (tool.inline) throw new Error('An inline tool cannot defer its call.');
      hasDeferred = true;
      return DEFERRED;
    },
    context: input.context ?? {},
    maxBytes: input.budget.textBytes,
    maxKeptLength,
    maxFileBytes: input.budget.fileBytes ?? Math.floor(input.budget.imageBytes / 4) * 3,
    progress,
  };
  let hasDeferred = false;
  const start = async (given: unknown): Promise<unknown> => {
    for (let tries = 1; ; tries++) {
      // Confirm again, since the hooks or the wait between tries may have taken long.
      if (tries > 1 || hasHook(agent, 'tool')) await attempt.confirm();
      signal.throwIfAborted();
      try {
        const output = await lastOf(await tool.execute(given, context), progress, signal);
        hasDeferred &&= output === DEFERRED;
        return output;
      } catch (error) {
        hasDeferred = false;
        const delayMs = retryDelayOf(tool, error, tries);
        // The model is better off with the error than with a timeout.
        if (delayMs === undefined || performance.now() + delayMs > deadline) throw error;
        progress(`Trying again in ${Math.ceil(delayMs / 1000)} s.`);
        await sleep(delayMs, undefined, { signal }).catch(() => Promise.reject(error));
      }
    }
  };
  const run = async (): Promise<CallOutcome | undefined> => {
    try {
      const place = { ...placeOf(attempt, agent, input), call, signal };
      const output = await callThroughHooks(
        agent,
        [callTelemetry],
        { name: tool.name, input: parsed.value },
        place,
        start,
      );
      if (hasDeferred) return LEFT_OPEN;
      // A tool may return early because its signal fired, which must not read as a whole result.
      const outcome = { ...outcomeOfOutput(output), trusted: tool.trusted || undefined };
      return signal.aborted
        ? { ...outcome, text: `(Returned after it was told to stop, so it may be incomplete.)\n${outcome.text}` }
        : outcome;
    } catch (error) {
      // Only the runtime's own tool can throw an `ActivityError`.
      if (error instanceof ActivityError) throw error;
      if (!signal.aborted) return { status: 'error', text: describeError(error) };
      // Anything but the abort itself is the tool's account of how far it got.
      if (error === signal.reason || (error as Error | undefined)?.name === 'AbortError') return undefined;
      return {
        status: 'unknown',
        text: `This call was stopped, and may have taken effect in part. It said:\n${describeError(error)}`,
      };
    }
  };
  const outcome = await unlessAborted(run(), signal, ABORT_GRACE_MS).finally(() => clearTimeout(timer));

  if (signal.aborted && signal.reason !== attempt.signal.reason) {
    return { status: 'timeout', text: `The call timed out after ${timeoutMs / 1000} s. ${UNCERTAIN}`, trusted: true };
  }
  return unlessAbandoned(attempt, tool, outcome);
}

const RETRY = { maxAttempts: 5, delayMs: 1000, longestDelayMs: 60_000 };

function retryDelayOf({ retry }: Tool, error: unknown, tries: number): number | undefined {
  if (!retry || tries >= (retry.maxAttempts ?? RETRY.maxAttempts) || !retry.when(error)) return undefined;
  const first = retry.delayMs ?? RETRY.delayMs;
  return withJitter(Math.min(Math.max(first, RETRY.longestDelayMs), first * 2 ** (tries - 1)));
}

/**
 * The call's outcome, unless its attempt was abandoned and it is safe to repeat: then this throws. An undefined
 * `outcome` means that the call was stopped.
 */
function unlessAbandoned(attempt: Attempt, tool: Tool, outcome: CallOutcome | undefined): CallOutcome {
  const reason = abortReasonOf(attempt.signal);
  if (outcome === LEFT_OPEN) return outcome;
  if (reason === 'worker-stopping' && tool.idempotent && !attempt.context.info.isLocal) {
    throw new ActivityError(HANDED_OVER, 'Its worker stops, so another takes the call.');
  }
  if (reason && reason !== 'stopped' && (tool.idempotent || tool.inline)) throw abandoned();
  const cause = reason === 'stopped' ? 'This call was stopped while it ran' : 'Its worker was stopped during this call';
  return (
    outcome ?? {
      status: 'unknown',
      text: `${cause}, so its outcome is unknown. ${UNCERTAIN}`,
      trusted: true,
    }
  );
}
