import { setTimeout as sleep } from 'node:timers/promises';
import type { EventOptions } from '../../client/events.js';
import type { Thread } from '../../client/thread.js';
import { isMidcourseError } from '../../protocol/errors.js';
import type { ThreadEvent } from '../../protocol/events.js';

const RETRY_MS = 2000;

/** Passes on a thread's events until it closes. `onOutage` hears once of each time that the server is lost. */
export async function follow(
  thread: Thread,
  start: EventOptions,
  onEvent: (event: ThreadEvent) => void,
  onOutage: (message: string) => void,
): Promise<void> {
  const options = { ...start };
  let isReported = false;
  const read = async (): Promise<boolean> => {
    for await (const event of thread.events(options)) {
      if ('cursor' in event) options.after = event.cursor;
      isReported = false;
      onEvent(event);
    }
    return true;
  };
  const waitOut = (error: unknown): Promise<boolean> => {
    if (!isMidcourseError(error, 'server-unreachable')) throw error;
    if (!isReported) onOutage(error.message);
    isReported = true;
    return sleep(RETRY_MS, false, { signal: options.signal });
  };
  while (!(await read().catch(waitOut)));
}
