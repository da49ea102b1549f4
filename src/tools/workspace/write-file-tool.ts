import { z } from 'zod';
import type { Tool } from '../../protocol/tool.js';
import { changeFile } from './change-file.js';
import { withLineEndsOf } from './line-ends.js';
import { Workspace } from './workspace.js';

const input = z.object({
  path: z
    .string()
    .min(1)
    .refine((path) => !path.endsWith('/'), 'Name a file, not a folder.'),
  content: z.string(),
});

export function writeFileTool(root: string): Tool<z.infer<typeof input>> {
  return {
    name: 'write_file',
    description:
      'Create a text file in the workspace, with any folders that it needs, or replace all of its content. ' +
      'To change a part of a file, use edit_file.',
    input,
    execute: async ({ path, content }, { signal }) => {
      const place = await (await Workspace.open(root)).locate(path);
      await changeFile(place, signal, (before = '') => withLineEndsOf(before, content));
      return `${place.stats ? 'Replaced' : 'Created'} ${place.name}.`;
    },
  };
}
