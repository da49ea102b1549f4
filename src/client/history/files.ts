import { MidcourseError } from '../../protocol/errors.js';
import { refuse } from '../../protocol/fields.js';
import { type Attachment, FILE_REF, imageProblem, mediaTypeOf, type StoredFile } from '../../protocol/files.js';
import type { Image } from '../../protocol/model.js';
import { needStore } from '../../store/store.js';
import { currentExecution, type ThreadSession } from '../session.js';

/**
 * Reads a thread's file. The media type is taken from the content, since the sender of a reference can claim any type.
 */
export async function readFile(session: ThreadSession, file: string | Attachment): Promise<Image> {
  if (typeof file !== 'string' && !imageProblem(file as Image)) return file as Image;
  await currentExecution(session);
  const ref = typeof file === 'string' ? file : (file as StoredFile | null)?.ref;
  if (typeof ref !== 'string' || !FILE_REF.test(ref)) refuse('That is neither a file nor a reference to one.');
  const { threadId } = session;
  const data = (await needStore(session.store, 'This client').of(threadId).find(ref))?.toString('base64') ?? '';
  // An archive segment has a reference of the same form, so check that the content is a file.
  const mediaType = mediaTypeOf(data);
  if (mediaType) return { mediaType, data };
  throw new MidcourseError('file-not-found', `The store has no file ${ref} of the thread ${JSON.stringify(threadId)}.`);
}
