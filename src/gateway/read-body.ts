import { LIMITS } from '../protocol/limits.js';
import { Problem } from './problem.js';

/** A writer that escapes all but ASCII makes the largest prompt three times as long. */
const MAX_BODY_BYTES = 4 * LIMITS.promptBytes;

/** No body stands for `{}`. */
export async function readBody(request: Request): Promise<unknown> {
  const bytes = await readBytes(request);
  const isJson = /^application\/json\s*(;|$)/i.test(request.headers.get('content-type') ?? '');
  // Another site's page can post with the user's cookies, but not with this type.
  if (!isJson && (bytes.length > 0 || request.headers.has('origin'))) {
    throw new Problem('unsupported-media-type', 'Send "Content-Type: application/json".');
  }
  try {
    return bytes.length > 0 ? JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes)) : {};
  } catch (error) {
    throw new Problem('invalid-input', `The body is not JSON in UTF-8: ${(error as Error).message}.`);
  }
}

async function readBytes({ body }: Request): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) break;
    chunks.push(chunk);
  }
  if (size <= MAX_BODY_BYTES) return Buffer.concat(chunks);
  // The rest is discarded as it comes. Cancelled or left unread, it would break the connection under the refusal.
  body?.pipeTo(new WritableStream()).catch(() => {});
  throw new Problem('body-too-large', `A body is limited to ${MAX_BODY_BYTES} bytes.`);
}
