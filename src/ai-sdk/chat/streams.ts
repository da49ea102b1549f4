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
  for (const message of messages) {
    try {
      ending = yield* replyTo(chat, message, fromCall);
    } catch (error) {
      if (!isMidcourseError(error, 'prompt-rejected')) throw error;
      ending = { type: 'error', errorText: 'The message was refused or withdrawn.' };
    }
  }
  // The browser reads nothing after an error, so only the last ending is sent.
  yield ending;
}

/**
 * Streams one reply, and returns its last chunk. A steer from the chat ends the stream, since the request that sent the
 * steer takes over.
 */
async function* replyTo(chat: Chat, message: Turn, fromCall?: string): AsyncGenerator<UIMessageChunk, UIMessageChunk> {
  const reply = new Reply(chat.grant);
  let isStarted = false;
  let skipsTo = fromCall;
  for await (const event of message.events({ signal: chat.signal })) {
    if (event.type === 'steer.delivered' && event.id === message.id) continue;
    if (event.type === 'turn.finished' || (event.type === 'steer.delivered' && wasTyped(event.id))) {
      yield* reply.dropUnfinished();
      return event.type === 'turn.finished' ? endingOf(chat, event.result) : { type: 'finish', finishReason: 'other' };
    }
    const chunks = [...reply.event(event)];
    if (!isStarted && (event.type === 'model.started' || chunks.length > 0)) {
      isStarted = true;
      yield { type: 'start', messageId: replyId(message.id) };
    }
    if (!skipsTo) yield* chunks;
    else if (reply.has(skipsTo)) {
      skipsTo = undefined;
      yield { type: 'reset-step' };
      yield* chunks.filter(({ type }) => type !== 'start-step');
    }
    // `useChat` sends a decision in a new request.
    if (reply.awaitsCaller && 'cursor' in event && (await isLatest(chat, event.cursor))) break;
  }
  return { type: 'finish', finishReason: 'tool-calls' };
}

async function isLatest({ thread, signal }: Chat, after: string): Promise<boolean> {
  for await (const _ of thread.events({ after, follow: false, signal })) return false;
  return true;
}

function endingOf({ grant }: Chat, { status, reason }: TurnResult): UIMessageChunk {
  if (status !== 'failed') return { type: 'finish', finishReason: FINISH_REASONS[status] };
  return { type: 'error', errorText: (shows(grant, 'errors') && reason) || 'The agent could not answer.' };
}
