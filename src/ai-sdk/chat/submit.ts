import type { UIMessageChunk } from 'ai';
import { z } from 'zod';
import { Problem } from '../../gateway/problem.js';
import { parseRequestPart } from '../../gateway/request.js';
import { isMidcourseError } from '../../protocol/errors.js';
import type { Image } from '../../protocol/model.js';
import { mayDecide } from './grant.js';
import { recentEvents } from './history.js';
import { answeredBy, typedId } from './ids.js';
import { type Chat, repliesTo } from './streams.js';

const PART = z.object({
  type: z.string(),
  text: z.string().optional(),
  url: z.string().optional(),
  state: z.string().optional(),
  approval: z.object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() }).optional(),
});
const MESSAGE = z.object({ id: z.string().min(1).max(200), role: z.enum(['user', 'assistant']), parts: z.array(PART) });
const BODY = z.object({
  messages: z.array(z.looseObject({ id: z.unknown() })).min(1),
  trigger: z.string().optional(),
  messageId: z.string().optional(),
});

type Message = z.infer<typeof MESSAGE>;

/** Acts on what `useChat` posts. Only one of its messages is read: the thread has the conversation. */
export async function submit(chat: Chat, body: unknown): Promise<AsyncGenerator<UIMessageChunk>> {
  const { messages, trigger, messageId } = parseRequestPart(BODY, body, 'body') as z.infer<typeof BODY>;
  const named = messages.find(({ id }) => id === messageId);
  const message = parseRequestPart(MESSAGE, named ?? messages.at(-1), 'body') as Message;
  if (message.role === 'assistant') return decide(chat, message);

  const { threadId, mayApprove, show, ...options } = chat.grant;
  const id = typedId(message.id);
  const { text, images } = contentOf(message);
  const isRegenerated = trigger === 'regenerate-message';
  if (isRegenerated || named) {
    // A page also uses both of these to resend a message that never arrived.
    const sent = await textSentAs(chat, id);
    if (sent !== undefined && (isRegenerated || sent !== text))
      throw new Problem('invalid-input', 'A thread keeps what was said: it cannot be edited or regenerated.');
  }
  return repliesTo(chat, [await chat.thread.send(text, { ...options, id, ...(images.length > 0 && { images }) })]);
}

function contentOf({ parts }: Message): { text: string; images: Image[] } {
  const texts: string[] = [];
  const images: Image[] = [];
  for (const { type, text, url = '' } of parts) {
    const [head, mediaType] = (type === 'file' && /^data:([^;,]+);base64,/.exec(url)) || [];
    if (head && mediaType) images.push({ mediaType, data: url.slice(head.length) });
    else if (type === 'text' && text !== undefined) texts.push(text);
    else throw new Problem('invalid-input', 'A message holds only text, and files as data URLs in base64.');
  }
  return { text: texts.join('\n'), images };
}

async function textSentAs(chat: Chat, id: string): Promise<string | undefined> {
  try {
    const events = await recentEvents(chat, 'oldest');
    return events.flatMap((event) => ('id' in event && event.id === id && 'text' in event ? event.text : [])).at(-1);
  } catch (error) {
    if (isMidcourseError(error, 'thread-not-found')) return undefined;
    throw error;
  }
}

/** Applies the browser's decisions. Each call's tool and input come from the thread, never from the browser. */
async function decide(chat: Chat, message: Message): Promise<AsyncGenerator<UIMessageChunk>> {
  const { thread, grant, signal } = chat;
  const decisions = message.parts.flatMap(({ state, approval }) => (state === 'approval-responded' && approval) || []);
  if (decisions.length === 0) throw new Problem('invalid-input', 'Send a user message, or a decision on a call.');
  const events = await recentEvents(chat);
  const waiting = decisions.filter(({ id }) => {
    const latest = events.findLast((event) => 'call' in event && event.call === id);
    if (latest?.type !== 'approval.requested') return false;
    if (!mayDecide(grant, latest)) throw new Problem('forbidden', 'Someone else has to decide on this call.');
    return true;
  });
  for (const { id, approved, reason } of waiting) {
    const { from } = grant;
    const sent = await (approved
      ? thread.approve(id, { from })
      : thread.deny(id, { from, reason: reason || undefined }));
    // Otherwise the stream would show the call as waiting, and end there.
    await sent.outcome({ signal });
  }
  return repliesTo(chat, [thread.turn(answeredBy(message.id))], decisions.at(-1)?.id);
}
