import type { z } from 'zod';
import type { Tool } from '../../protocol/tool.js';
import { find, findInput } from './find.js';

export function listFilesTool(root: string): Tool<z.infer<typeof findInput>> {
  return {
    name: 'list_files',
    description:
      'List files and folders of the workspace at any depth, shallowest first. Folders end in "/". ' +
      'Files that git ignores and secret files are left out.',
    input: findInput,
    execute: (query, context) => find(root, { ...query, pageLines: 500 }, context),
  };
}
