import type { Client } from '@temporalio/client';
import type { temporal } from '@temporalio/proto';

type HistoryEvent = temporal.api.history.v1.IHistoryEvent;

export interface Run {
  workflowId: string;
  runId: string;
}

/** Temporal's cause code for a workflow task that failed on a search attribute. */
export const BAD_SEARCH_ATTRIBUTES = 23;

/** Small at first, since the end of a history is all that most callers need. */
const PAGE_SIZE = { first: 4, largest: 256 };

/** Newest first. `call` wraps each request. */
export async function* eventsBackwards(
  { workflowService, options }: Client,
  execution: Run,
  call = <T>(request: () => Promise<T>): Promise<T> => request(),
): AsyncGenerator<HistoryEvent> {
  let nextPageToken: Uint8Array | undefined;
  let maximumPageSize = PAGE_SIZE.first;
  do {
    const request = { namespace: options.namespace, execution, maximumPageSize, nextPageToken };
    const page = await call(() => workflowService.getWorkflowExecutionHistoryReverse(request));
    yield* page.history?.events ?? [];
    nextPageToken = page.nextPageToken;
    maximumPageSize = Math.min(PAGE_SIZE.largest, maximumPageSize * 2);
  } while (nextPageToken?.length);
}

/** Newest first, back to the last workflow task that succeeded. */
export async function* eventsSinceLastTask(...args: Parameters<typeof eventsBackwards>): AsyncGenerator<HistoryEvent> {
  for await (const event of eventsBackwards(...args)) {
    if (event.workflowTaskCompletedEventAttributes) return;
    yield event;
  }
}
