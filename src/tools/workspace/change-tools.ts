import { isUtf8 } from 'node:buffer';
import { existsSync } from 'node:fs';
import { access, constants, mkdir } from 'node:fs/promises';
import { dirname, relative, sep } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { z } from 'zod';
import type { Tool } from '../../protocol/tool.js';
import { CONFIG_NAMES, isConfig } from '../../system/config-files.js';
import { openFile, unlessMissing } from './files.js';
import { replaceText, withLineEndsOf } from './replace-text.js';
import { existing, type Location, Workspace } from './workspace.js';

const writeInput = z.object({
  path: z
    .string()
    .min(1)
    .refine((path) => !path.endsWith('/'), 'Name a file, not a folder.'),
  content: z.string(),
});

export function writeFileTool(root: string): Tool<z.infer<typeof writeInput>> {
  return {
    name: 'write_file',
    description:
      'Create a text file in the workspace, with any folders that it needs, or replace all of its content. ' +
      'To change a part of a file, use edit_file.',
    input: writeInput,
    execute: async ({ path, content }, { signal }) => {
      const location = unlessConfig(root, await (await Workspace.open(root)).locateForChange(path));
      await changeFile(location, signal, (before = '') => withLineEndsOf(before, content));
      return `${location.stats ? 'Replaced' : 'Created'} ${location.name}.`;
    },
  };
}

const editInput = z.object({
  path: z.string().min(1),
  old_text: z.string().min(1).describe('Exactly as in the file, white space included, without line numbers.'),
  new_text: z.string(),
  replace_all: z.boolean().optional().describe('Without this, old_text must occur exactly once.'),
});

export function editFileTool(root: string): Tool<z.infer<typeof editInput>> {
  return {
    name: 'edit_file',
    description: "Replace a piece of text in a file of the workspace. The file's line ends are kept.",
    input: editInput,
    execute: async ({ path, old_text, new_text, replace_all = false }, { signal }) => {
      const location = unlessConfig(root, existing(await (await Workspace.open(root)).locateForChange(path)));
      let places = 0;
      await changeFile(location, signal, (before = '') => {
        const { text, count } = replaceText(before, old_text, new_text, replace_all);
        places = count;
        return text;
      });
      return `Edited ${location.name} in ${places} ${places === 1 ? 'place' : 'places'}.`;
    },
  };
}

/**
 * Refuses to change a config. A later command would run it with the user's keys, which would make writing as powerful
 * as a shell.
 */
function unlessConfig(root: string, location: Location): Location {
  const { path, name } = location;
  if (isConfig(path, [dirname(path), root, process.cwd()]))
    throw new Error(`${name} is run by midcourse, so only the user may change it.`);
  // Such a folder would stand where the user's config belongs.
  if (
    relative(root, dirname(path))
      .split(sep)
      .some((folder) => CONFIG_NAMES.includes(folder)) &&
    !existsSync(dirname(path))
  )
    throw new Error(`${name} would be in a folder that is named like a config of midcourse.`);
  return location;
}

const MAX_MB = 64;
const BOM = '\ufeff';

const lastChanges = new Map<string, Promise<unknown>>();

/**
 * Replaces a file's text in one step, keeping its BOM and mode. Changes to one file take turns.
 * `change` gets the text without a BOM, or undefined for a new file.
 */
async function changeFile(
  location: Location,
  signal: AbortSignal,
  change: (text: string | undefined) => string,
): Promise<void> {
  const run = async (): Promise<void> => {
    const before = await readForChange(location).catch(unlessMissing);
    const bom = before?.startsWith(BOM) ? BOM : '';
    const after = change(before?.slice(bom.length));
    signal.throwIfAborted();
    await mkdir(dirname(location.path), { recursive: true });
    await writeFileAtomic(location.path, after.startsWith(BOM) ? after : bom + after);
  };
  const queued = (lastChanges.get(location.path) ?? Promise.resolve()).then(run, run);
  lastChanges.set(location.path, queued);
  try {
    await queued;
  } finally {
    if (lastChanges.get(location.path) === queued) lastChanges.delete(location.path);
  }
}

function readForChange({ path, name }: Location): Promise<string> {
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
