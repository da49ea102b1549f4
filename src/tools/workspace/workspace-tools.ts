import { resolve } from 'node:path';
import type { ByContext } from '../../agents/define-agent.js';
import { defineTool } from '../../agents/define-tool.js';
import { FLAG } from '../../protocol/fields.js';
import { checkSettings, FILLED_TEXT, orFunction } from '../../protocol/options.js';
import { CHANGES_MACHINE, type Tool } from '../../protocol/tool.js';
import { editFileTool, writeFileTool } from './change-tools.js';
import { listFilesTool, searchFilesTool } from './find-tools.js';
import { readFileTool } from './read-file-tool.js';
import { shellTool } from './shell-tool.js';

export interface WorkspaceOptions {
  /**
   * Defaults to the working folder. It needs to exist only on the machine that runs the tools. A function gets the
   * thread's context.
   */
  root?: ByContext<string>;
  /** Adds `write_file` and `edit_file`. A write is one rename, and keeps the file's line ends, BOM and mode. */
  write?: boolean;
  /**
   * Adds `shell`, which is no sandbox: a command can do whatever the worker's user can. Each command gets a new `bash`
   * in `root`, with no standard input. Its environment lacks the variables of Temporal, midcourse, OpenAI and
   * Anthropic, and any whose name or value shows a credential, such as `SSH_AUTH_SOCK`.
   */
  shell?: boolean;
  /** Lets writes and commands run without approval. */
  unattended?: boolean;
  taskQueue?: string;
}

/**
 * Tools that list, read and search one folder, and on request change it and run commands there.
 *
 * The tools that read forgive a slip in a path, such as quotes or a leading `@`. Those that write take only the path
 * that an approver saw. Git's global ignore file is not read. Paths are checked just before use, which is no defence
 * against another process that swaps links at that moment.
 */
export function workspaceTools(options: WorkspaceOptions = {}): Tool[] {
  checkSettings('workspaceTools', options, {
    root: orFunction(FILLED_TEXT),
    write: FLAG,
    shell: FLAG,
    unattended: FLAG,
    taskQueue: FILLED_TEXT,
  });
  const at = (toolFor: (root: string) => Tool): Tool => inRoot(options.root ?? '.', toolFor);
  const reading = [listFilesTool, readFileTool, searchFilesTool].map(at);
  const changing = [...(options.write ? [writeFileTool, editFileTool] : []), ...(options.shell ? [shellTool] : [])].map(
    at,
  );
  return [
    ...reading.map((tool) => ({ ...tool, idempotent: true })),
    ...changing.map((tool) => ({ ...tool, needsApproval: options.unattended !== true, [CHANGES_MACHINE]: true })),
  ].map((tool) => defineTool({ ...tool, taskQueue: options.taskQueue }));
}

function inRoot(root: ByContext<string>, toolFor: (root: string) => Tool): Tool {
  if (typeof root === 'string') return toolFor(resolve(root));
  return {
    ...toolFor(''),
    async execute(input, call) {
      const folder = await root(call.context);
      // An empty path would open the worker's own folder.
      if (typeof folder !== 'string' || !folder) throw new Error('This thread has no workspace.');
      return toolFor(resolve(folder)).execute(input, call);
    },
  };
}
