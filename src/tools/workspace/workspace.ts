import type { Stats } from 'node:fs';
import { lstat, readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { unlessMissing } from './files.js';
import { IgnoreRules, isPrivateName, pathPrefixOf } from './ignore-rules.js';
import { respelled, spelledOut, unescaped, unwrappings } from './loose-paths.js';

export interface Location {
  /** Absolute, with no link in it. */
  path: string;
  /** The path as the model wrote it, quoted for messages. */
  name: string;
  stats: Stats | undefined;
}

/** One tool call's view of the folder. Every path that a model names passes through `locate`. */
export class Workspace {
  readonly root: string;
  readonly #rootAsGiven: string;
  readonly #rules: IgnoreRules;

  private constructor(rootAsGiven: string, root: string, rules: IgnoreRules) {
    this.root = root;
    this.#rootAsGiven = rootAsGiven;
    this.#rules = rules;
  }

  static async open(root: string): Promise<Workspace> {
    const real = await realFolder(root);
    return new Workspace(root, real, await IgnoreRules.around(real));
  }

  /** Throws unless both the path and what it leads to are inside and not hidden. It need not exist. */
  async locate(given: string): Promise<Location> {
    const name = JSON.stringify(given);
    const written = this.#stepsOf(given);
    if (!written) throw new Error(`${name} is outside the workspace. Give a path from its root, as list_files does.`);
    const path = await followLinks(join(this.root, ...written), name);
    const real = stepsTo(this.root, path);
    if (!real) throw new Error(`${name} leads outside the workspace through a link.`);
    const stats = await stat(path).catch(unlessMissing);
    const isFolder = stats?.isDirectory() ?? false;
    if ((await this.#hides(written, isFolder)) || (await this.#hides(real, isFolder))) {
      throw new Error(`${name} is ignored by git or may hold secrets, so the file tools do not touch it.`);
    }
    return { path, name, stats };
  }

  /** Locates a path for reading. If it does not exist as written, uses the path that was meant. */
  async locateExisting(given: string): Promise<Location & { stats: Stats; meant?: string }> {
    const meant = await this.#meantBy(given);
    return { ...existing(await this.locate(meant ?? given)), meant };
  }

  /**
   * Locates a path for writing. A change goes only to the path that its approver saw, so a path that needs correcting
   * is refused.
   */
  async locateForChange(given: string): Promise<Location> {
    const meant = given.startsWith('./') ? undefined : await this.#meantBy(given);
    if (meant === undefined) return this.locate(given);
    const literal = JSON.stringify(`./${given}`);
    throw new Error(
      `Nothing was changed. Write the path as ${spelledOut(meant)}, or as ${literal} to create that very name.`,
    );
  }

  /** The corrected path from the root, if `given` needs correcting. A path that exists never does. */
  async #meantBy(given: string): Promise<string | undefined> {
    const exists = async (steps: string[] | undefined): Promise<boolean> =>
      Boolean(steps && (await lstat(join(this.root, ...steps)).catch(() => undefined)));
    const written = this.#stepsOf(given);
    if (await exists(written)) return undefined;
    let bare = given;
    for (const inner of unwrappings(given)) {
      // A real folder, such as `@types`, only looks wrapped.
      const first = this.#stepsOf(bare)?.slice(0, 1);
      if (first?.[0] !== this.#stepsOf(inner)?.[0] && (await exists(first))) break;
      bare = inner;
    }
    // Throws for a path that is outside or hidden, before any folder is listed.
    await this.locate(bare);
    let steps = await respelled(this.root, this.#stepsOf(bare) as string[]);
    const other = this.#stepsOf(unescaped(bare));
    // No new name is meant to hold a backslash.
    if (other && !(await exists(steps)) && (bare.includes('\\') || (await exists(other)))) steps = other;
    const meant = steps.join('/') || '.';
    if (meant === written?.join('/')) return undefined;
    return (await this.locate(meant).catch(() => undefined)) && meant;
  }

  #stepsOf(given: string): string[] | undefined {
    const absolute = resolve(this.root, given);
    return stepsTo(this.root, absolute) ?? stepsTo(this.#rootAsGiven, absolute);
  }

  async hiddenIn(folder: string, names?: string[]): Promise<(name: string, isFolder: boolean) => boolean> {
    const ignored = await this.#rules.inFolder(folder, names);
    return (name, isFolder) => isPrivateName(name) || ignored(name, isFolder);
  }

  async #hides(steps: string[], isFolder: boolean): Promise<boolean> {
    let folder = this.root;
    for (const [index, step] of steps.entries()) {
      const hidden = await this.hiddenIn(folder);
      if (hidden(step, isFolder || index < steps.length - 1)) return true;
      folder = join(folder, step);
    }
    return false;
  }
}

export function existing({ stats, ...location }: Location): Location & { stats: Stats } {
  const doubt = location.name.includes('\ufffd') ? ', or its name is not UTF-8, which the file tools cannot reach' : '';
  if (!stats) throw new Error(`${location.name} does not exist${doubt}.`);
  return { ...location, stats };
}

export async function realFolder(root: string): Promise<string> {
  const stats = await stat(root).catch(unlessMissing);
  if (!stats?.isDirectory()) throw new Error(`The workspace ${root} is not a folder on this worker's machine.`);
  return realpath(root);
}

function stepsTo(root: string, path: string): string[] | undefined {
  const way = relative(root, path);
  const steps = way === '' ? [] : way.split(sep);
  return steps[0] === '..' || isAbsolute(way) ? undefined : steps;
}

/** Like `realpath`, for a path whose end may not exist yet. */
async function followLinks(path: string, name: string): Promise<string> {
  const real = await realpath(path).catch(unlessMissing);
  if (real) return real;
  // Writing to a dangling link would create its target, wherever that is.
  if (await lstat(path).catch(unlessMissing)) throw new Error(`${name} leads through a broken link.`);
  return join(await followLinks(dirname(path), name), basename(path));
}

export interface FolderEntry {
  /** The path from the workspace's root. A folder's path ends in a slash. */
  path: string;
  kind: 'file' | 'folder' | 'link' | 'unreadable';
}

const FOLDERS_AT_ONCE = 32;

/** Yields what is visible below `start` in a fixed order, shallowest first. It follows no link. */
export async function* walk(workspace: Workspace, start: string): AsyncGenerator<FolderEntry[]> {
  const folders = [pathPrefixOf(workspace.root, start)];
  for (let next = 0; next < folders.length; ) {
    const batch = folders.slice(next, next + FOLDERS_AT_ONCE);
    next += batch.length;
    const lists = batch.map((path) =>
      entriesOf(workspace, path).catch((): FolderEntry[] => [{ path, kind: 'unreadable' }]),
    );
    const entries = (await Promise.all(lists)).flat();
    for (const entry of entries) if (entry.kind === 'folder') folders.push(entry.path);
    yield entries;
  }
}

async function entriesOf(workspace: Workspace, prefix: string): Promise<FolderEntry[]> {
  const folder = resolve(workspace.root, prefix);
  const found = (await readdir(folder, { withFileTypes: true })).sort((a, b) => (a.name < b.name ? -1 : 1));
  const names = found.map(({ name }) => name);
  const hidden = await workspace.hiddenIn(folder, names);
  const entries: FolderEntry[] = [];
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
