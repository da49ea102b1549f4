import { createParser } from 'eventsource-parser';
import { ModelError } from '../../protocol/model-error.js';
import { ServerFailure } from '../failures/server-failure.js';
import type { ReplyReader } from './api.js';
import { parseJson } from './parse-json.js';

/** Read here, since the SDKs' readers hide keep-alive comments, some errors, and bodies that are no stream. */
export async function readEvents(response: Response, reader: ReplyReader, onBytes: () => void): Promise<void> {
  /** The body so far, until it turns out to be a stream. */
  let plainBody: string | undefined = '';
  const parser = createParser({
    onEvent({ event, data }): void {
      plainBody = undefined;
      if (event === 'error') throw new ServerFailure(data);
      if (data.startsWith('[DONE]')) reader.end?.(true);
      if (event === 'ping' || !data.trim() || data.startsWith('[DONE]')) return;
      const parsed = parseJson(data);
      if (parsed === undefined) throw new ModelError('transient', 'sent an event that is not JSON.');
      deliver(parsed, reader);
    },
    onError({ field, value }): void {
      // llama.cpp has reported failures in a field of its own.
      if (field === 'error') throw new ServerFailure(value);
    },
  });
  const decoder = new TextDecoder();
  for await (const bytes of response.body ?? []) {
    const text = decoder.decode(bytes, { stream: true });
    if (plainBody !== undefined) plainBody += text;
    parser.feed(text);
    onBytes();
  }
  // The last event may lack its blank line.
  parser.feed('\n\n');

  const parsed = parseJson(plainBody ?? '');
  deliver(parsed, reader);
  reader.end?.(false);
  if (reader.complete || !plainBody?.trim()) return;
  const type = response.headers.get('content-type') ?? 'no content type';
  if (parsed === undefined && type.includes('event-stream')) return;
  throw new ModelError('not-found', `answered with ${type}, not with a stream of this API. Check the base URL.`);
}

function deliver(event: unknown, reader: ReplyReader): void {
  if (Array.isArray(event)) {
    for (const item of event) deliver(item, reader);
  } else if (event && typeof event === 'object') {
    const { error, type, object } = event as Record<string, unknown>;
    const failed = typeof error === 'object' ? Object.values(error ?? {}).some(Boolean) : Boolean(error);
    if (failed || type === 'error' || object === 'error') throw new ServerFailure(event);
    reader.read(event);
  }
}
