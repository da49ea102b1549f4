import { isMidcourseError } from '../protocol/errors.js';
import { note } from './output.js';

/** Reads a thread from its start, or else from as far back as retention allows, and says so. */
export function wholeOrRetained<T>(read: (extent: { from: 'start' | 'oldest' }) => Promise<T>): Promise<T> {
  return read({ from: 'start' }).catch((error: unknown) => {
    if (!isMidcourseError(error, 'history-expired')) throw error;
    note("The thread's beginning is past the namespace's retention. This is what is left.");
    return read({ from: 'oldest' });
  });
}
