import { isUtf8 } from 'node:buffer';
import { access, constants, mkdir } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { openFile, unlessMissing } from './open-file.js';
import type { Place } from './workspace.js';

const MAX_MB = 64;
const BOM = '\ufeff';

const lastChanges = new Map<string, Promise<unknown>>();

/**
 * Replaces a file's text in one step, keeping its BOM and mode. Changes to one file take turns.
 * `change` gets the text without a BOM, or undefined for a new file.
 */
export async function changeFile(
  place: Place,
  signal: AbortSignal,
  change: (text: string | undefined) => string,
): Promise<void> {
  // Every later command would run it, with the user's keys, which would make writing as strong as a shell.
  if (/^midcourse\.config\./i.test(basename(place.path)))
    throw new Error(`${place.name} is run by midcourse, so only the user may change it.`);
  const run = async (): Promise<void> => {
    const before = await readForChange(place).catch(unlessMissing);
    const bom = before?.startsWith(BOM) ? BOM : '';
    const after = change(before?.slice(bom.length));
    signal.throwIfAborted();
    await mkdir(dirname(place.path), { recursive: true });
    await writeFileAtomic(place.path, after.startsWith(BOM) ? after : bom + after);
  };
  const turn = (lastChanges.get(place.path) ?? Promise.resolve()).then(run, run);
  lastChanges.set(place.path, turn);
  try {
    await turn;
  } finally {
    if (lastChanges.get(place.path) === turn) lastChanges.delete(place.path);
  }
}

function readForChange({ path, name }: Place): Promise<string> {
  return openFile(path, name, async (file, size) => {
    if (size > MAX_MB * 1024 * 1024) throw new Error(`${name} is over ${MAX_MB} MB, too large to change.`);
    // A rename would replace even a read-only file.
    await access(path, constants.W_OK);
    const bytes = await file.readFile();
    if (!isUtf8(bytes) || bytes.includes(0)) {
      throw new Error(`${name} is not UTF-8 text. Writing could corrupt it, so nothing was changed.`);
    }
    return bytes.toString();
  });
}
