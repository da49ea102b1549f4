import type { EventOptions, ThreadEvent } from '../client/index.js';
import { problemOf } from './problem.js';
import type { RouteRequest } from './route.js';

const KEEP_ALIVE_MS = 15_000;
const KEEP_ALIVE = ': keep-alive\n\n';

const HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-store, no-transform',
  'x-accel-buffering': 'no',
};

/** Server-sent events. The next event is read only when the connection has taken the last. */
export async function eventStream(incoming: RouteRequest<unknown, unknown>, options: EventOptions): Promise<Response> {
  const thread = incoming.thread();
  const stop = new AbortController();
  const signal = AbortSignal.any([incoming.request.signal, stop.signal]);
  let onStart: EventOptions['onStart'];
  const started = new Promise<boolean>((resolve) => {
    onStart = ({ open }) => resolve(open);
  });
  const events = thread.events({ ...options, signal, onStart });
  let timer: NodeJS.Timeout | undefined;
  const end = (): void => {
    clearInterval(timer);
    stop.abort();
    events.return(undefined).catch(() => {});
  };
  signal.addEventListener('abort', end);

  // Start reading before the headers go out, so that `from=now` includes what the caller does on seeing them.
  let first: ReturnType<typeof events.next> | undefined = events.next();
  const isEmpty = first.then(({ done }) => done);
  // Wait for the start, so that a bad cursor or an unknown thread throws while a status can still be sent. A closed
  // thread answers at once.
  const hasNoMore = async (): Promise<boolean | undefined> => !(await Promise.race([started, isEmpty])) && isEmpty;
  const isOver = await hasNoMore().catch((error: unknown) => {
    end();
    throw error;
  });
  if (isOver || signal.aborted) {
    end();
    // The one status at which an EventSource stops reconnecting.
    return new Response(null, { status: 204 });
  }

  const body = new ReadableStream<Uint8Array>(
    {
      start(controller) {
        const keepAlive = (): unknown => controller.desiredSize === 0 && controller.enqueue(Buffer.from(KEEP_ALIVE));
        timer = setInterval(keepAlive, KEEP_ALIVE_MS).unref();
        keepAlive();
      },
      async pull(controller) {
        try {
          const { done, value } = await (first ?? events.next());
          first = undefined;
          if (!done) return controller.enqueue(Buffer.from(frameOf(value)));
        } catch (error) {
          const problem = signal.aborted ? undefined : problemOf(error, incoming.onError);
          if (problem) controller.enqueue(Buffer.from(`event: problem\ndata: ${JSON.stringify(problem)}\n\n`));
        }
        end();
        controller.close();
      },
      cancel: end,
    },
    { highWaterMark: 0 },
  );
  return new Response(body, { headers: HEADERS });
}

function frameOf(event: ThreadEvent): string {
  return `${'cursor' in event ? `id: ${event.cursor}\n` : ''}data: ${JSON.stringify(event)}\n\n`;
}

/** Answers 204 once the query's `wait` has passed, before a proxy would cut the connection. */
export async function longPoll<Result>(
  { request, query }: RouteRequest<unknown, { wait: number }>,
  work: (options: { signal: AbortSignal }) => Promise<Result>,
): Promise<Result | Response> {
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), query.wait * 1000);
  try {
    return await work({ signal: AbortSignal.any([request.signal, patience.signal]) });
  } catch (error) {
    if (error === patience.signal.reason) return new Response(null, { status: 204 });
    throw error;
  } finally {
    clearTimeout(timer);
  }
}
