import type { Command } from 'commander';
import type { Thread } from '../client/thread.js';
import type { DurableEvent, Fact } from '../protocol/events.js';
import type { SignalName } from '../protocol/signals.js';
import { EXIT } from './exit.js';
import { note, printResult } from './output.js';
import { type SendingOptions, sendingCommand, withThread } from './thread-command.js';
import { type Subject, unserved, watchingWorkers } from './unserved.js';
import { recentEvents } from './waiting-calls.js';

/** How long a control waits to be confirmed, without `--wait`. It is durable either way. */
const PATIENCE_MS = 3000;

export interface Control {
  signal: SignalName;
  send(thread: Thread): Promise<void>;
  /** The event that shows it to have been applied. */
  effect: Fact['type'];
  /** The id of the steer or call that it is for. */
  about?: string;
  /** What it does even if the thread calls it ignored. */
  otherEffect?: string;
  /** The event that shows it to have been applied where no turn was running, and what to say then. */
  whenIdle?: { effect: Fact['type']; done: string };
  done: string;
}

export interface Verdict {
  /** `sent`: it is durable, and no worker has looked at it yet. */
  status: 'applied' | 'ignored' | 'sent';
  reason?: string;
}

export function controlCommand(program: Command, name: string, description: string): Command {
  return sendingCommand(program, name, description, 'a worker to apply it, however long that takes');
}

export function control(id: string, options: SendingOptions, request: Control): Promise<void> {
  return withThread(id, options, async (subject) =>
    applyControl(subject, options, request, await recentEvents(subject.thread)),
  );
}

/** Signals answer nothing, so what became of one is read from the events that follow `before`. */
export async function applyControl(
  subject: Subject,
  options: SendingOptions,
  request: Control,
  before: DurableEvent[],
): Promise<void> {
  const warning = options.wait ? undefined : await unserved(subject);
  await request.send(subject.thread);
  const verdict: Verdict = warning
    ? { status: 'sent', reason: warning }
    : await watchingWorkers(subject, note, verdictOn(subject.thread, options, request, before.at(-1)?.cursor));
  reportVerdict(options, verdict, request.done);
}

export function reportVerdict(options: SendingOptions, verdict: Verdict, done = ''): void {
  const { status, reason } = verdict;
  if (status === 'ignored') {
    process.exitCode = EXIT.refused;
    note(`midcourse: Ignored: ${reason}.`);
  } else if (reason) note(reason);
  printResult(options, verdict, status === 'sent' ? 'Sent.' : reason ? '' : done);
}

async function verdictOn(
  thread: Thread,
  { from, wait }: SendingOptions,
  { signal: name, effect, about, otherEffect, whenIdle }: Control,
  after: string | undefined,
): Promise<Verdict> {
  const signal = wait ? undefined : AbortSignal.timeout(PATIENCE_MS);
  try {
    for await (const event of thread.events({ after, from: 'recent', signal })) {
      if (event.type === 'signal.ignored') {
        if (event.signal !== name || event.from !== from || !event.reason.includes(about ?? '')) continue;
        if (!otherEffect) return { status: 'ignored', reason: event.reason };
        return { status: 'applied', reason: `${otherEffect} Nothing else changes: ${event.reason}.` };
      }
      if (event.type === whenIdle?.effect && isFrom(event, from)) return { status: 'applied', reason: whenIdle.done };
      const subject = 'call' in event ? event.call : 'id' in event ? event.id : undefined;
      if (event.type === effect && subject === about && isFrom(event, from)) return { status: 'applied' };
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
  return { status: 'sent', reason: 'No worker has confirmed it yet. It is durable.' };
}

/** A withdrawal's event names the steer's sender, not its own, and the thread's end names nobody. */
function isFrom(event: { type: string; from?: string }, from: string | undefined): boolean {
  return event.type === 'steer.withdrawn' || event.type === 'thread.closed' || event.from === from;
}
