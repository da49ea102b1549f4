import { constants, type FileHandle, open } from 'node:fs/promises';

/** Lends a regular file to `use`. Errors call it `name`. */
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
