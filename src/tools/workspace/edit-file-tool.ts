import { z } from 'zod';
import type { Tool } from '../../protocol/tool.js';
import { changeFile } from './change-file.js';
import { replaceText } from './replace-text.js';
import { Workspace } from './workspace.js';

const input = z.object({
  path: z.string().min(1),
  old_text: z.string().min(1).describe('Exactly as in the file, white space included, without line numbers.'),
  new_text: z.string(),
  replace_all: z.boolean().optional().describe('Without this, old_text must occur exactly once.'),
});

export function editFileTool(root: string): Tool<z.infer<typeof input>> {
  return {
    name: 'edit_file',
    description: "Replace a piece of text in a file of the workspace. The file's line ends are kept.",
    input,
    execute: async ({ path, old_text, new_text, replace_all = false }, { signal }) => {
      const place = await (await Workspace.open(root)).locateExisting(path);
      let places = 0;
      await changeFile(place, signal, (before = '') => {
        const { text, count } = replaceText(before, old_text, new_text, replace_all);
        places = count;
        return text;
      });
      return `Edited ${place.name} in ${places} ${places === 1 ? 'place' : 'places'}.`;
    },
  };
}
