import { setTimeout as sleep } from 'node:timers/promises';
import type { EventOptions } from '../client/events.js';
import type { Thread } from '../client/thread.js';
import { isMidcourseError } from '../protocol/errors.js';
import type { ThreadEvent } from '../protocol/events.js';

const RECONNECT_MS = 2000;

/** A thread's events, through any outage of the server. `say` hears once of each. */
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
      if (!isMidcourseError(error, 'server-unreachable')) throw error;
      if (!isLost) say(`${error.message} Waiting for it.`);
      isLost = true;
      await sleep(RECONNECT_MS, undefined, { signal: options.signal });
    }
  }
}
