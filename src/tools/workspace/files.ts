import { constants, type FileHandle, open } from 'node:fs/promises';
import type { FileDecoder } from './decoding.js';

/** Opens a regular file for the duration of `use`. `name` is for error messages. */
export async function openFile<T>(
  path: string,
  name: string,
  use: (file: FileHandle, size: number) => Promise<T>,
): Promise<T> {
  // Without O_NONBLOCK, opening a FIFO waits for a writer.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw new Error(`${name} is ${stats.isDirectory() ? 'a folder' : 'not a regular file'}.`);
    return await use(file, stats.size);
  } finally {
    await file.close();
  }
}

/** For `catch`: gives undefined for a path that does not exist. */
export function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT' && error.code !== 'ENOTDIR') throw error;
}

interface Range {
  offset: number;
  column: number;
  /** A longer line is yielded as soon as it passes this length, and is the last. */
  maxLength: number;
  signal: AbortSignal;
}

/** Yields lines from a position on, and returns the last one's number. Unlike readline, it holds no huge line. */
export async function* readLines(file: FileHandle, decoder: FileDecoder, range: Range): AsyncGenerator<string, number> {
  const buffer = Buffer.allocUnsafe(256 * 1024);
  let number = 1;
  let toSkip = range.column - 1;
  let line = '';
  let begun = false;
  for (let more = true; more; ) {
    range.signal.throwIfAborted();
    const { bytesRead } = await file.read(buffer, 0, buffer.length, null);
    more = bytesRead > 0;
    const text = decoder.decode(buffer.subarray(0, bytesRead));
    for (let from = 0; from < text.length; ) {
      const end = text.indexOf('\n', from);
      begun = end < 0;
      if (number >= range.offset) {
        const piece = text.slice(from, begun ? undefined : end);
        line += piece.slice(toSkip);
        toSkip = begun ? Math.max(0, toSkip - piece.length) : 0;
        if (!begun || line.length > range.maxLength) yield line;
        if (line.length > range.maxLength) return number;
      }
      if (begun) break;
      line = '';
      number++;
      from = end + 1;
    }
  }
  if (begun && number >= range.offset) yield line;
  return begun ? number : number - 1;
}
