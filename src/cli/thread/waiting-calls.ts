import type { Agents, Thread } from '../../client/index.js';
import type { DurableEvent, ThreadEvent } from '../../protocol/events.js';
import type { OpenCall } from '../../protocol/workflow.js';
import type { ConnectionOptions } from '../arguments.js';
import { commandLine } from '../terminal/command-line.js';
import { safeJson, safeText } from '../terminal/text.js';

type WaitEnd = 'approval.decided' | 'question.answered' | 'tool.finished';

/** The events of the current execution, which is small however old the thread is. It needs no worker. */
export async function recentEvents(thread: Thread): Promise<DurableEvent[]> {
  const events: DurableEvent[] = [];
  for await (const event of thread.events({ from: 'recent', follow: false })) events.push(event as DurableEvent);
  return events;
}

/** The calls that await a person. Undefined if their batch began before these events. */
export function waitingIn(events: DurableEvent[]): OpenCall[] | undefined {
  if (!events.some(({ type }) => type === 'model.started' || type === 'turn.started')) return undefined;
  const waiting = new Map<string, OpenCall>();
  for (const event of events) {
    const call = waitBegunBy(event);
    if (call) waiting.set(call.call, call);
    else if (endsWait(event)) waiting.delete(event.call);
  }
  return [...waiting.values()];
}

export async function queryWaiting(thread: Thread): Promise<OpenCall[]> {
  return (await thread.status()).calls.filter(awaitsPerson);
}

export interface ChildAtWork {
  thread: Thread;
  calls: OpenCall[];
}

/**
 * The child agents that run these calls, and their descendants. It uses the status, since a child may have started many
 * executions ago.
 */
export async function descendantsOf(client: Agents, calls: OpenCall[]): Promise<ChildAtWork[]> {
  const found = calls.map(async ({ threadId }) => {
    if (!threadId) return [];
    const thread = client.thread(threadId);
    const own = (await thread.status().catch(() => undefined))?.calls ?? [];
    return [{ thread, calls: own }, ...(await descendantsOf(client, own))];
  });
  return (await Promise.all(found)).flat();
}

export function awaitsPerson({ state }: OpenCall): boolean {
  return state === 'approval' || state === 'question';
}

export function waitBegunBy(event: ThreadEvent): OpenCall | undefined {
  if (event.type !== 'approval.requested' && event.type !== 'question.asked') return undefined;
  const { call, tool } = event;
  return event.type === 'approval.requested'
    ? { call, tool, state: 'approval', input: event.input }
    : { call, tool, state: 'question', input: { question: event.question } };
}

export function endsWait(event: ThreadEvent): event is Extract<ThreadEvent, { type: WaitEnd }> {
  return event.type === 'approval.decided' || event.type === 'question.answered' || event.type === 'tool.finished';
}

/** All that is being asked, never shortened, and the commands that answer it. */
export function describeWait(
  threadId: string,
  { call, tool, state, input }: OpenCall,
  options: ConnectionOptions,
): string {
  const command = (name: string, ...rest: string[]): string =>
    `  ${commandLine(options, name, threadId, call, ...rest)}`;
  if (state === 'deferred') return `${tool} awaits its result:\n${command('complete', 'OUTPUT')}\n${command('cancel')}`;
  if (state === 'approval')
    return [`Approve ${tool} ${safeJson(input)}?`, command('approve'), command('deny')].join('\n');
  const question = safeText(String(input?.question)).replaceAll('\n', '\n> ');
  return `The agent asks:\n> ${question}\n${command('answer', 'TEXT')}`;
}
