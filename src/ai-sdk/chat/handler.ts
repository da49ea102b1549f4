import { createUIMessageStreamResponse, type UIMessageChunk } from 'ai';
import type { Agents } from '../../client/index.js';
import { Problem, problemOf } from '../../gateway/problem.js';
import { readBody } from '../../gateway/request.js';
import { assertWithin } from '../../gateway/tenancy.js';
import { isMidcourseError, MidcourseError } from '../../protocol/errors.js';
import { checkSettings, FUNCTION, instanceWith, TEXT } from '../../protocol/options.js';
import { type AuthorizeChat, grantFor } from './grant.js';
import { idsToResume, messagesOf, recentEvents } from './history.js';
import { type Chat, repliesTo } from './streams.js';
import { submit } from './submit.js';

export interface ChatHandlerOptions {
  /** From `connect()`. */
  agents: Agents;
  /** Asked for every request. It gives what the caller may use; `'unauthenticated'` is a 401, and `false` a 403. */
  authorize: AuthorizeChat;
  /** The `api` of `useChat`'s transport. `/api/chat` by default. */
  basePath?: string;
  /** Gets the errors that callers are not shown. `console.error` by default. */
  onError?(error: unknown): void;
}

type Route = (chat: Chat, body: unknown) => Promise<Response | AsyncGenerator<UIMessageChunk>>;

const KEEP_ALIVE_MS = 15_000;

const noContent = (): Response => new Response(null, { status: 204 });

const ROUTES: Record<string, Route> = {
  'POST ': submit,
  async 'GET /{id}'(chat) {
    return Response.json(await orNone(messagesOf(chat)), { headers: { 'cache-control': 'no-store' } });
  },
  async 'GET /{id}/stream'(chat) {
    const turns = idsToResume(await orNone(recentEvents(chat))).map((id) => chat.thread.turn(id));
    return turns.length > 0 ? repliesTo(chat, turns) : noContent();
  },
  async 'POST /{id}/stop'({ thread, grant }) {
    await thread.interrupt({ from: grant.from });
    return noContent();
  },
};

/**
 * Serves `useChat`, as a fetch-style handler. It holds no state, so any number can serve the same chats. Below
 * `basePath`:
 *
 * - `POST /` sends the last message, or decisions on calls, and streams the reply. Since only that message is read, a
 *   long chat can send just that, with `prepareSendMessagesRequest`.
 * - `GET /{id}` gives the conversation as `UIMessage`s.
 * - `GET /{id}/stream` streams the latest turn from its start.
 * - `POST /{id}/stop` interrupts the turn.
 *
 * A steer from elsewhere is a `steering-message` part, with its role in `providerMetadata.midcourse.role`. A call that
 * awaits approval has `approval.descriptor.canDecide`. A background call has a `preliminary` output until it ends.
 */
export function createChatHandler(options: ChatHandlerOptions): (request: Request) => Promise<Response> {
  const client = instanceWith('thread', 'what `await connect()` gives');
  checkSettings('the chat handler', options, {
    agents: client,
    authorize: FUNCTION,
    basePath: TEXT,
    onError: FUNCTION,
  });
  const { agents, authorize, basePath = '/api/chat', onError = console.error } = options;
  if (!agents || !authorize) {
    throw new MidcourseError(
      'invalid-config',
      'The chat handler needs "agents", and an "authorize" hook that says which thread a request may use.',
    );
  }
  const base = basePath.replace(/\/$/, '');

  return async (request) => {
    const left = new AbortController();
    const signal = AbortSignal.any([request.signal, left.signal]);
    // A caller who leaves aborts the reading, which is no fault.
    const problem = (error: unknown): Problem => problemOf(error, signal.aborted ? () => {} : onError);
    try {
      const { route, chatId } = routeOf(request, base);
      const body = await readBody(request, agents.hasStore);
      const grant = await grantFor(authorize, request, chatId ?? Object(body).id);
      await assertWithin(agents, grant, grant.threadId);
      const answer = await route({ thread: agents.thread(grant.threadId), grant, signal }, body);
      // Not `instanceof Response`: some servers replace that class.
      if (!(Symbol.asyncIterator in answer)) return answer;
      const stream = new ReadableStream<UIMessageChunk>({
        async pull(controller) {
          const { done, value } = await answer.next().catch((error: unknown) => ({
            done: false,
            value: { type: 'error' as const, errorText: problem(error).message },
          }));
          if (done) controller.close();
          else controller.enqueue(value);
        },
        async cancel() {
          left.abort();
          await answer.return(undefined);
        },
      });
      return createUIMessageStreamResponse({ stream, keepAliveMs: KEEP_ALIVE_MS });
    } catch (error) {
      return problem(error).toResponse();
    }
  };
}

function routeOf({ url, method }: Request, base: string): { route: Route; chatId: string | undefined } {
  const path = new URL(url).pathname.replace(/\/$/, '');
  const [, chatId, ...rest] = path.slice(base.length).split('/');
  const route = ROUTES[`${method} ${chatId === undefined ? '' : ['/{id}', ...rest].join('/')}`];
  if (route && `${path}/`.startsWith(`${base}/`)) return { route, chatId };
  throw new Problem('route-not-found', `There is no such route below ${base}.`);
}

/** A chat has no thread until its first message. */
async function orNone<Item>(reading: Promise<Item[]>): Promise<Item[]> {
  try {
    return await reading;
  } catch (error) {
    if (isMidcourseError(error, 'thread-not-found')) return [];
    throw error;
  }
}
