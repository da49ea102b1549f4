import { lstatSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';

export const CONFIG_NAMES = ['ts', 'mts', 'cts', 'js', 'mjs', 'cjs'].map(
  (extension) => `midcourse.config.${extension}`,
);

/** The names of the config files in the working folder. Folders with such a name do not count. */
export function configsHere(): string[] {
  return CONFIG_NAMES.filter((name) => statSync(name, { throwIfNoEntry: false })?.isFile());
}

const named = new Set<string>();

/** Marks a file of any name as a config, because a command was told to run it and a resumed run loads it again. */
export function markAsConfig(file: string): void {
  named.add(resolve(file));
}

/** Whether a resolved path is a config, or the target of a linked config in or above one of these folders. */
export function isConfig(path: string, folders: string[]): boolean {
  if (/^midcourse\.config\./i.test(basename(path))) return true;
  const around = [...new Set(folders.flatMap(withAncestors))];
  const configs = around.flatMap((folder) => CONFIG_NAMES.map((name) => join(folder, name)));
  return [...named, ...configs].some((config) => endOfLinks(config) === path);
}

function withAncestors(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...withAncestors(dirname(folder))];
}

/**
 * Resolves a path's links, even a broken link, whose target a write would create. Undefined if the links loop or cannot
 * be read.
 */
function endOfLinks(path: string, hops = 40): string | undefined {
  try {
    const folder = realpathSync.native(dirname(path));
    if (!lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return join(folder, basename(path));
    return hops > 0 ? endOfLinks(resolve(folder, readlinkSync(path)), hops - 1) : undefined;
  } catch {
    return undefined;
  }
}
