import { setTimeout as sleep } from 'node:timers/promises';
import type { EventOptions, Thread } from '../../client/index.js';
import { isMidcourseError, messageOf } from '../../protocol/errors.js';
import type { ThreadEvent } from '../../protocol/events.js';
import type { EventPrinter } from '../terminal/event-printer.js';
import { note } from '../terminal/output.js';
import { safeLine } from '../terminal/text.js';
import { Asker } from './asker.js';
import type { ConnectedThread } from './command.js';
import { standstillWarning, watchingWorkers } from './missing-worker.js';
import { awaitsPerson, descendantsOf, endsWait, waitBegunBy } from './waiting-calls.js';

export interface WatchedThread extends ConnectedThread {
  printer: Pick<EventPrinter, 'show' | 'endLine'>;
  /** The thread was at work before this process looked. */
  isLate?: boolean;
}

/** Shows a thread's events until it closes, through any outage of the server. */
export async function watch(view: WatchedThread, from: EventOptions): Promise<void> {
  await show(view, reconnecting(view.thread, from, note));
}

/** Shows events, and with them whatever holds the thread up: a call that awaits the user, a retry, no worker. */
export async function show(view: WatchedThread, events: AsyncIterable<ThreadEvent>): Promise<void> {
  const { client, thread, options, printer } = view;
  const asker = new Asker(options, () => printer.endLine());
  const over = new AbortController();
  const say = (text: string): void => {
    if (over.signal.aborted) return;
    asker.endLine();
    printer.endLine();
    note(text);
  };

  const track = (source: Thread, event: ThreadEvent): void => {
    const call = waitBegunBy(event);
    if (call) asker.begin(source, call);
    else if (endsWait(event)) asker.end(source, event.call);
    // A child's approval holds up its parent, whose own events do not mention it.
    else if (event.type === 'child.started') follow(client.thread(event.threadId));
  };
  const followed = new Set<string>();
  const follow = (child: Thread): void => {
    if (followed.has(child.id)) return;
    followed.add(child.id);
    trackChild(child).catch((error) => say(messageOf(error)));
  };
  const trackChild = async (child: Thread): Promise<void> => {
    for await (const event of reconnecting(child, { from: 'recent', signal: over.signal }, note)) track(child, event);
  };
  const read = async (): Promise<void> => {
    for await (const event of events) {
      asker.endLine();
      printer.show(event);
      track(thread, event);
    }
  };

  // A wait or a retry may have begun before these events. Without a worker there is no telling.
  const catchUp = async (): Promise<void> => {
    const { calls, retrying } = await thread.status();
    if (retrying) say(`retrying: ${safeLine(retrying.reason, 400)}`);
    if (!over.signal.aborted) for (const call of calls.filter(awaitsPerson)) asker.begin(thread, call);
    for (const child of await descendantsOf(client, calls)) {
      if (over.signal.aborted) return;
      for (const call of child.calls.filter(awaitsPerson)) asker.begin(child.thread, call);
      follow(child.thread);
    }
  };

  try {
    if (view.isLate) catchUp().catch(() => {});
    await watchingWorkers(view, say, read(), standstillWarning);
  } finally {
    over.abort();
    asker.close();
    printer.endLine();
  }
}

const RECONNECT_MS = 2000;

/** A thread's events, through any outage of the server. `say` is called once for each outage. */
export async function* reconnecting(
  thread: Thread,
  options: EventOptions,
  say: (text: string) => void,
): AsyncGenerator<ThreadEvent> {
  let { after } = options;
  let isLost = false;
  for (;;) {
    try {
      for await (const event of thread.events({ ...options, after })) {
        if ('cursor' in event) after = event.cursor;
        isLost = false;
        yield event;
      }
      return;
    } catch (error) {
      if (!isMidcourseError(error, 'server-unreachable') && !isMidcourseError(error, 'throttled')) throw error;
      if (!isLost) say(`${error.message} Waiting for it.`);
      isLost = true;
      await sleep(RECONNECT_MS, undefined, { signal: options.signal });
    }
  }
}
