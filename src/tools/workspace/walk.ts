import { readdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import { prefixOf } from './ignore-rules.js';
import type { Workspace } from './workspace.js';

export interface Entry {
  /** From the workspace's root. A folder's ends in a slash. */
  path: string;
  kind: 'file' | 'folder' | 'link' | 'unreadable';
}

const FOLDERS_AT_ONCE = 32;

/** Yields what is visible below `start` in a fixed order, shallowest first. It follows no link. */
export async function* walk(workspace: Workspace, start: string): AsyncGenerator<Entry[]> {
  const folders = [prefixOf(workspace.root, start)];
  for (let next = 0; next < folders.length; ) {
    const batch = folders.slice(next, next + FOLDERS_AT_ONCE);
    next += batch.length;
    const lists = batch.map((path) => entriesOf(workspace, path).catch((): Entry[] => [{ path, kind: 'unreadable' }]));
    const entries = (await Promise.all(lists)).flat();
    for (const entry of entries) if (entry.kind === 'folder') folders.push(entry.path);
    yield entries;
  }
}

async function entriesOf(workspace: Workspace, prefix: string): Promise<Entry[]> {
  const folder = resolve(workspace.root, prefix);
  const found = (await readdir(folder, { withFileTypes: true })).sort((a, b) => (a.name < b.name ? -1 : 1));
  const names = found.map(({ name }) => name);
  const hidden = await workspace.hiddenIn(folder, names);
  const entries: Entry[] = [];
  for (const entry of found) {
    if (hidden(entry.name, entry.isDirectory())) continue;
    const path = prefix + entry.name;
    if (entry.isDirectory()) entries.push({ path: `${path}/`, kind: 'folder' });
    else if (entry.isFile()) entries.push({ path, kind: 'file' });
    else if (entry.isSymbolicLink() && (await workspace.locate(path).catch(() => false))) {
      entries.push({ path, kind: 'link' });
    }
  }
  return entries;
}
