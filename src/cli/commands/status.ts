import type { Command } from 'commander';
import type { JobFailedError, Thread, ThreadDescription, ThreadStatus } from '../../client/index.js';
import { fellShort } from '../../core/status.js';
import { noteTrouble } from '../../core/trouble.js';
import { isMidcourseError } from '../../protocol/errors.js';
import type { TurnResult } from '../../protocol/result.js';
import { GO_ON, type OpenCall } from '../../protocol/workflow.js';
import type { CommonOptions } from '../arguments.js';
import { commandLine } from '../terminal/command-line.js';
import { count, todoLines, usageLine } from '../terminal/event-line.js';
import { printResult } from '../terminal/output.js';
import { labelsText, safeLine } from '../terminal/text.js';
import type { ConnectedThread } from '../thread/command.js';
import { threadCommand, withThread } from '../thread/command.js';
import { needingWorker, warnIfNoWorker } from '../thread/missing-worker.js';
import { awaitsPerson, descendantsOf, describeWait, recentEvents } from '../thread/waiting-calls.js';

type Shown = ThreadDescription & Partial<ThreadStatus> & { closed?: string; parentId?: string; result?: TurnResult };

export function register(program: Command): void {
  threadCommand(program, 'status', 'say what a thread is doing, or waiting for').action(status);
}

function status(threadId: string, options: CommonOptions): Promise<void> {
  return withThread(threadId, options, async (connected) => {
    const { thread } = connected;
    const description = await thread.describe();
    const shown: Shown = await (description.open
      ? needingWorker(connected, thread.status())
      : closedStatus(thread, description));
    const waits = await waitsOf(connected, shown.calls ?? []);
    if (description.awaitedQueues.length > 0) await warnIfNoWorker(connected);
    const fields = fieldsOf(shown).flatMap(([name, value]) =>
      value ? `${name.padEnd(9)}${safeLine(value, 1000)}` : [],
    );
    printResult(options, shown, [...fields, ...waits, ...adviceFor(shown, options)].join('\n'));
  });
}

function adviceFor(shown: Shown, options: CommonOptions): string[] {
  const { id, open, state, turn, paused, result, parentId, calls = [] } = shown;
  if (parentId) return [`Its parent, ${safeLine(parentId, 1000)}, decides how to go on.`];
  const advise = (what: string, name: string, ...operands: string[]): string =>
    `${what}:\n  ${commandLine(options, name, ...operands)}`;
  const wasRefused = state === 'failed' && !turn;
  if (!open)
    return wasRefused || result?.status === 'completed' ? [] : [advise('To go on where it stopped', 'resume', id)];
  const pausedIds = [
    ...(paused ? [id] : []),
    ...calls.flatMap(({ hold }) => (hold?.cause === 'paused' ? hold.threadId : [])),
  ];
  return [
    ...pausedIds.map((each) => advise('To lift the pause', 'unpause', each)),
    ...(state === 'failed' ? [advise('To go on, once the cause is cured', 'prompt', id, GO_ON)] : []),
  ];
}

/** A child's approval holds up its parent too. */
async function waitsOf({ client, thread, options }: ConnectedThread, calls: OpenCall[]): Promise<string[]> {
  return [{ thread, calls }, ...(await descendantsOf(client, calls))].flatMap((each) =>
    each.calls
      .filter((call) => awaitsPerson(call) || call.state === 'deferred')
      .map((call) => describeWait(each.thread.id, call, options)),
  );
}

/** A closed thread's status, read from history, since the thread may never have a worker again. */
async function closedStatus(thread: Thread, description: ThreadDescription): Promise<Shown> {
  const shown: Shown = { ...description, phase: 'closed' };
  for (const event of await recentEvents(thread)) {
    noteTrouble(shown, event, Date.parse(event.time));
    if (event.type === 'notes.changed') shown.notes = event.notes;
    if (event.type === 'thread.closed') Object.assign(shown, { closed: event.reason, parentId: event.parentId });
    if (event.type === 'model.started') Object.assign(shown, { turn: event.turn, step: event.step, result: undefined });
    if (event.type === 'turn.finished')
      Object.assign(shown, { turn: event.turn, step: event.result.steps, result: event.result });
  }
  // A thread whose input was refused has had no turn, so only its workflow's failure says why.
  if (shown.closed === 'failed') shown.result ??= await thread.result().catch(resultOfFailure);
  const outcome = shown.result && { status: shown.result.status, reason: shown.result.reason };
  const hasFailed = shown.closed === 'failed' || (shown.closed === 'finished' && fellShort(outcome?.status));
  return { ...shown, outcome, state: hasFailed && !shown.parentId ? 'failed' : 'closed' };
}

function resultOfFailure(error: unknown): TurnResult {
  if (!isMidcourseError(error, 'job-failed')) throw error;
  return (error as JobFailedError).result;
}

function fieldsOf(shown: Shown): [name: string, value: string | undefined][] {
  const { phase, closed, turn, step, retrying, result, usage = result?.usage } = shown;
  const {
    pendingSteers = 0,
    queuedPrompts = 0,
    calls = [],
    notes,
    outcome,
    outage,
    refusals = [],
    unknownCalls = [],
  } = shown;
  const pausing = shown.paused && phase !== 'paused' ? ', paused before its next request' : '';
  const isWaiting = phase === 'tools' && calls.length > 0 && calls.every(({ background }) => background);
  return [
    ['thread', shown.id],
    ['state', shown.state],
    [
      'phase',
      `${phase}${isWaiting ? ', waiting for calls in the background' : ''}${closed ? ` (${closed})` : pausing}`,
    ],
    ['turn', turn ? `${turn}, step ${step}` : undefined],
    ['agent', shown.agent],
    ['labels', labelsText(shown.labels)],
    ['model', shown.model],
    [
      'retrying',
      retrying && `attempt ${retrying.attempt}${retrying.nextAt ? ` at ${retrying.nextAt}` : ''}: ${retrying.reason}`,
    ],
    ['outage', outage && `since ${outage.since}${retrying ? '' : `: ${outage.reason}`}`],
    ['blocked', shown.blocked],
    ...calls.map((call): [string, string] => ['call', callText(call)]),
    [
      'inbox',
      shown.open ? `${count(pendingSteers, 'pending steer')}, ${count(queuedPrompts, 'queued prompt')}` : undefined,
    ],
    ...(notes ? todoLines(notes) : []).map((line): [string, string] => ['to do', line]),
    ['notes', notes?.notes],
    [
      'result',
      outcome && [outcome.status, safeLine(outcome.reason ?? result?.text ?? '', 400)].filter(Boolean).join(': '),
    ],
    ...unknownCalls.map(({ call, tool, step }): [string, string] => [
      'unknown',
      `${call} ${tool}, in step ${step}: it may or may not have taken effect`,
    ]),
    ...refusals.map(({ signal, from, time, reason }): [string, string] => [
      'refused',
      `${signal}${from ? ` from ${from}` : ''} at ${time}: ${reason}`,
    ]),
    ['returned', result?.undelivered.length ? count(result.undelivered.length, 'undelivered steer') : undefined],
    ...(result?.undelivered ?? []).map(({ id, text }): [string, string] => ['steer', `${id}: ${text}`]),
    ['usage', usage && usageLine(usage)],
    ['UI', shown.url],
  ];
}

function callText({ call, tool, state, until, threadId, workflowId = threadId, background, hold }: OpenCall): string {
  const held = hold
    ? `, held up by ${hold.cause === 'paused' ? 'a pause' : hold.cause} in ${hold.threadId}${hold.about ? `: ${hold.about}` : ''}`
    : '';
  return `${call} ${tool}${background ? ', in the background' : ''}: ${state}${workflowId ? ` ${workflowId}` : ''}${until ? ` until ${until}` : ''}${held}`;
}
