import type { Call } from './route.js';

/** Answers 204 once the query's `wait` has passed, before a proxy would cut the connection. */
export async function longPoll<Result>(
  { request, query }: Call<unknown, { wait: number }>,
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
