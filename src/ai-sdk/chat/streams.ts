import type { FinishReason, UIMessageChunk } from 'ai';
import type { Thread, Turn } from '../../client/index.js';
import { isMidcourseError } from '../../protocol/errors.js';
import type { TurnResult, TurnStatus } from '../../protocol/result.js';
import { type ChatGrant, shows } from './grant.js';
import { replyId, wasTyped } from './ids.js';
import { Reply } from './reply.js';

/** One request's view of its thread. */
export interface Chat {
  thread: Thread;
  grant: ChatGrant;
  /** Fires when the browser leaves. That ends the reading, and never the turn. */
  signal: AbortSignal;
}

/** An assistant message of this stream, with all that has been sent of it. */
interface Sent {
  reply: Reply;
  chunks: UIMessageChunk[];
}

const TAKEN_OVER: UIMessageChunk = { type: 'finish', finishReason: 'other' };

const FINISH_REASONS: Record<Exclude<TurnStatus, 'failed'>, FinishReason> = {
  completed: 'stop',
  interrupted: 'interrupted',
  limit: 'length',
  truncated: 'length',
  refused: 'content-filter',
};

/**
 * The assistant messages that follow these messages, one after another. With `fromCall`, the browser has the first of
 * them up to the step of that call.
 */
export async function* repliesTo(chat: Chat, messages: Turn[], fromCall?: string): AsyncGenerator<UIMessageChunk> {
  let ending: UIMessageChunk = { type: 'finish' };
  const sent: Sent[] = [];
  for (const message of messages) {
    try {
      ending = yield* replyTo(chat, message, { sent, fromCall, isLast: message === messages.at(-1) });
    } catch (error) {
      if (!isMidcourseError(error, 'prompt-rejected')) throw error;
      ending = { type: 'error', errorText: 'The message was refused or withdrawn.' };
    }
  }
  // The browser reads nothing after an error, so only the last ending is sent.
  yield ending;
}

/**
 * Streams one reply, and returns its last chunk. A steer from the chat ends it, since the request that sent the steer
 * takes over. That request cannot change this stream's messages, so the stream stays open until their background calls
 * have ended.
 */
async function* replyTo(
  chat: Chat,
  message: Turn,
  { sent, fromCall, isLast }: { sent: Sent[]; fromCall: string | undefined; isLast: boolean },
): AsyncGenerator<UIMessageChunk, UIMessageChunk> {
  const reply = new Reply(chat.grant);
  const own: Sent = { reply, chunks: [] };
  sent.push(own);
  let skipsTo = fromCall;
  let isTakenOver = false;
  for await (const event of message.events({ signal: chat.signal })) {
    if (event.type === 'steer.delivered' && event.id === message.id) continue;
    const owner = event.type === 'tool.finished' ? sent.find((each) => each.reply.has(event.call)) : undefined;
    if (owner && owner !== own) {
      // Only a resumed stream has several messages, and there a `start` begins its message afresh.
      owner.chunks.push(...owner.reply.event(event));
      yield* [...owner.chunks, ...own.chunks];
    } else if (event.type === 'turn.finished' || (event.type === 'steer.delivered' && wasTyped(event.id))) {
      yield* noted(own, [...reply.dropUnfinished()]);
      if (event.type === 'turn.finished') return isTakenOver ? TAKEN_OVER : endingOf(chat, event.result);
      isTakenOver = true;
    } else if (owner || !isTakenOver) {
      const chunks = [...reply.event(event)];
      if (own.chunks.length === 0 && (event.type === 'model.started' || chunks.length > 0))
        yield* noted(own, [{ type: 'start', messageId: replyId(message.id) }]);
      if (!skipsTo) yield* noted(own, chunks);
      else if (reply.has(skipsTo)) {
        skipsTo = undefined;
        yield { type: 'reset-step' };
        yield* chunks.filter(({ type }) => type !== 'start-step');
      }
    }
    if (isTakenOver && !(isLast && sent.some((each) => each.reply.hasBackground))) return TAKEN_OVER;
    // `useChat` sends a decision in a new request.
    if (reply.awaitsCaller && 'cursor' in event && (await isLatest(chat, event.cursor))) break;
  }
  return { type: 'finish', finishReason: 'tool-calls' };
}

function noted(sent: Sent, chunks: UIMessageChunk[]): UIMessageChunk[] {
  sent.chunks.push(...chunks);
  return chunks;
}

async function isLatest({ thread, signal }: Chat, after: string): Promise<boolean> {
  for await (const _ of thread.events({ after, follow: false, signal })) return false;
  return true;
}

function endingOf({ grant }: Chat, { status, reason }: TurnResult): UIMessageChunk {
  if (status !== 'failed') return { type: 'finish', finishReason: FINISH_REASONS[status] };
  return { type: 'error', errorText: (shows(grant, 'errors') && reason) || 'The agent could not answer.' };
}
