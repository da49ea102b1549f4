import { readUIMessageStream, type UIMessage, type UIMessageChunk } from 'ai';
import type { EventOptions } from '../../client/index.js';
import type { DurableEvent } from '../../protocol/events.js';
import type { PromptEntry } from '../../protocol/transcript.js';
import { dataUrl } from '../../providers/wire/files.js';
import { shows } from './grant.js';
import { idInPage, replyId, wasTyped } from './ids.js';
import { Reply } from './reply.js';
import type { Chat } from './streams.js';

// All of this is read from history, so it needs no worker.

type Message = Pick<PromptEntry, 'id' | 'text' | 'role' | 'images'>;

/** How many executions to read back, which is about as many turns: enough to hold every message that still waits. */
const RECENT_EXECUTIONS = 4;

/** The events so far, from before the start of the latest turn. */
export async function recentEvents(
  chat: Chat,
  from: EventOptions['from'] = RECENT_EXECUTIONS,
): Promise<DurableEvent[]> {
  const events: DurableEvent[] = [];
  for await (const event of chat.thread.events({ from, follow: false, signal: chat.signal }))
    events.push(event as DurableEvent);
  return from === 'oldest' || events.some(({ type }) => type === 'turn.started')
    ? events
    : recentEvents(chat, 'oldest');
}

/** The messages from the chat that no turn has taken yet. */
function waitingIn(events: DurableEvent[]): Message[] {
  const waiting = new Map<string, Message>();
  for (const event of events) {
    if (!('id' in event) || !wasTyped(event.id)) continue;
    const { id, type } = event;
    if (event.type === 'steer.queued' || event.type === 'steer.edited') waiting.set(id, { id, text: event.text });
    else if (!['steer.prompted', 'prompt.queued', 'message.repeated'].includes(type)) waiting.delete(id);
  }
  return [...waiting.values()];
}

/** The messages whose replies may have changed since a page loaded its history. */
export function idsToResume(events: DurableEvent[]): string[] {
  const taken = events.filter(
    (event) => event.type === 'turn.started' || (event.type === 'steer.delivered' && wasTyped(event.id)),
  ) as (DurableEvent & { id: string })[];
  const latest = taken.findLastIndex(({ type }) => type === 'turn.started');
  // If the latest turn's message had to wait, the turn before it may have ended a moment ago.
  const hadWaited = events.some((event) => event.type === 'steer.prompted' && event.id === taken[latest]?.id);
  return [...taken.slice(Math.max(0, latest - Number(hadWaited))), ...waitingIn(events)].map(({ id }) => id);
}

export async function messagesOf(chat: Chat): Promise<UIMessage[]> {
  // Read in this order, so that a message taken between the two reads is in both rather than in neither.
  const events = await recentEvents(chat);
  const entries = await chat.thread.transcript({ from: 'oldest' });

  const exchanges: { message?: Message; reply: Reply; chunks: UIMessageChunk[] }[] = [];
  const open = (message?: Message): (typeof exchanges)[number] => {
    const exchange = { message, reply: new Reply(chat.grant), chunks: [] };
    exchanges.push(exchange);
    return exchange;
  };
  let current = open();
  for (const entry of entries) {
    if (entry.type === 'prompt' || (entry.type === 'steer' && wasTyped(entry.id))) current = open(entry);
    else {
      const owner = (entry.type === 'report' && exchanges.findLast(({ reply }) => reply.has(entry.call))) || current;
      owner.chunks.push(...owner.reply.entry(entry));
    }
  }
  for (const event of events)
    if (event.type.startsWith('approval.')) current.chunks.push(...current.reply.event(event));
  const waiting = waitingIn(events).filter(({ id }) => !exchanges.some(({ message }) => message?.id === id));

  const messages: UIMessage[] = [];
  for (const { message, chunks } of exchanges) {
    if (message && shows(chat.grant, message.role)) messages.push(await userMessage(chat, message));
    // A reply that has no words yet keeps its place before the messages that wait.
    if (chunks.length > 0 || (chunks === current.chunks && waiting.length > 0))
      messages.push(await assistantMessage(replyId(message?.id ?? ''), chunks));
  }
  for (const message of waiting) messages.push(await userMessage(chat, message));
  return messages;
}

async function userMessage({ thread }: Chat, { id, text, role, images = [] }: Message): Promise<UIMessage> {
  const files = await Promise.all(images.map((image) => thread.file(image)));
  return {
    id: idInPage(id),
    ...(role ? { role: 'system', metadata: { role } } : { role: 'user' }),
    parts: [
      ...files.map((file) => ({ type: 'file' as const, mediaType: file.mediaType, url: dataUrl(file) })),
      { type: 'text', text },
    ],
  };
}

async function assistantMessage(id: string, chunks: UIMessageChunk[]): Promise<UIMessage> {
  let message: UIMessage = { id, role: 'assistant', parts: [] };
  for await (message of readUIMessageStream({ message, stream: ReadableStream.from(chunks), terminateOnError: true }));
  return message;
}
