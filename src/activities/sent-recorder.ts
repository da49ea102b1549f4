import { LRUCache } from 'lru-cache';
import type { Attachment } from '../protocol/files.js';
import type { Json } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { SentRequest } from '../protocol/middleware.js';
import type { Message, ModelInput } from '../protocol/model.js';
import { jsonBytes } from '../protocol/text.js';
import { digestOf } from '../system/digest.js';

/**
 * Records how middleware changed a request from what the transcript gives. Each changed part is recorded once in an
 * execution.
 */
export class SentRecorder {
  /** By execution: the names of the parts that history holds, provided that the reply `replyId` was recorded. */
  readonly #recorded = new LRUCache<string, { replyId: string; names: Set<string> }>({ max: 10_000 });

  /** `given` is `rendered` with its files' data. `follows` and `replyId` are the previous reply and this one. */
  record(
    { runId, follows, replyId }: { runId: string; follows: string | undefined; replyId: string },
    rendered: ModelInput<Attachment>,
    given: ModelInput,
    sent: ModelInput,
  ): SentRequest | undefined {
    const before = this.#recorded.get(runId);
    const names = new Set(before?.replyId === follows ? before?.names : []);
    const parts: Record<string, Json> = {};
    let room: number = LIMITS.sentBytes;
    const named = (part: unknown): string => {
      const name = digestOf(JSON.stringify(part) ?? '').slice(0, 12);
      const bytes = names.has(name) ? Infinity : jsonBytes(part);
      if (bytes > room) return name;
      room -= bytes;
      names.add(name);
      parts[name] = part as Json;
      return name;
    };
    const changed = (part: 'system' | 'tools'): string | undefined =>
      isSame(sent[part], given[part]) ? undefined : named(sent[part] ?? null);

    const places = new Map<string, number[]>();
    for (const [index, { text }] of given.messages.entries()) places.set(text, [...(places.get(text) ?? []), index]);
    const references = new Map(
      given.messages.flatMap((message, index) =>
        filesIn(message).map((file, nth) => [file.data, filesIn(rendered.messages[index])[nth]]),
      ),
    );
    const messages: NonNullable<SentRequest['messages']> = [];
    for (const message of sent.messages) {
      const range = messages.at(-1);
      const next = Array.isArray(range) ? range[1] : 0;
      const index = [next, ...(places.get(message.text) ?? [])].find((each) => isSame(given.messages[each], message));
      const images = filesIn(message).map((file) => references.get(file.data) ?? file);
      if (index === undefined) messages.push(named(images.length > 0 ? { ...message, images } : message));
      else if (Array.isArray(range) && index === next) range[1] += 1;
      else messages.push([index, index + 1]);
    }
    const request = {
      system: changed('system'),
      tools: changed('tools'),
      messages: isSame(messages, [[0, given.messages.length]]) ? undefined : messages,
    };
    this.#recorded.set(runId, { replyId, names });
    return Object.values(request).some(Boolean) ? { ...request, parts } : undefined;
  }
}

function filesIn<File>(message: Message<File> | undefined): File[] {
  return (message && 'images' in message && message.images) || [];
}

/** Whether two values are equal as JSON. Equal strings are mostly the same object, so this is quick. */
function isSame(one: unknown, other: unknown): boolean {
  if (one === other || typeof one !== 'object' || typeof other !== 'object' || !one || !other) return one === other;
  return Object.keys({ ...one, ...other }).every((key) => isSame(Reflect.get(one, key), Reflect.get(other, key)));
}
