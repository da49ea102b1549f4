import { z } from 'zod';
import type { Tool } from '../../protocol/tool.js';
import { find, findInput } from './find.js';

const input = z.object({
  pattern: z.string().min(1).describe('A JavaScript regular expression, tried on each line.'),
  ignore_case: z.boolean().optional(),
  ...findInput.shape,
});

export function searchFilesTool(root: string): Tool<z.infer<typeof input>> {
  return {
    name: 'search_files',
    description:
      'Search the text files of the workspace. Gives matching lines as path:line:text. ' +
      'Files that git ignores and secret files are left out.',
    input,
    execute: async ({ pattern, ignore_case, ...query }, context) => {
      // Unicode mode refuses harmless escapes such as \" and \-, so it is used only where the pattern needs it.
      const flags = (ignore_case ? 'i' : '') + (/\\[pPu]\{|[\u{10000}-\u{10ffff}]/u.test(pattern) ? 'u' : '');
      return find(root, { ...query, pattern: new RegExp(pattern, flags), pageLines: 200 }, context);
    },
  };
}
