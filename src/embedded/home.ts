import { chmodSync, existsSync, lstatSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { CONFIG_NAMES } from '../system/config-files.js';

const HOME_NAME = '.midcourse';
const PROJECT_MARKS = [HOME_NAME, '.git', ...CONFIG_NAMES];

/** Where the embedded server of the project around `cwd` keeps its files. It may not exist yet. */
export function serverFolder(cwd: string = process.cwd()): string {
  return resolve(cwd, process.env.MIDCOURSE_HOME || join(projectFolder(cwd), HOME_NAME), 'embedded-server');
}

export function projectFolder(cwd: string = process.cwd()): string {
  const start = resolve(cwd);
  return nearestWith(PROJECT_MARKS, start) ?? nearestWith(['package.json'], start) ?? start;
}

/** The database holds whole conversations, so it is hidden from git and from other users. */
export function createServerFolder(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const home = dirname(folder);
  // MIDCOURSE_HOME may name a folder that has other uses.
  const ours = basename(home) === HOME_NAME ? home : folder;
  chmodSync(ours, 0o700);
  if (!existsSync(join(ours, '.gitignore'))) writeFileSync(join(ours, '.gitignore'), '*\n');
}

function nearestWith(names: string[], folder: string): string | undefined {
  if (names.some((name) => isTrusted(join(folder, name), folder))) return folder;
  return dirname(folder) === folder ? undefined : nearestWith(names, dirname(folder));
}

/**
 * Whether a file may be trusted. In a folder that all can write to, such as /tmp, another user's file must not choose
 * our server.
 */
export function isTrusted(path: string, folder: string): boolean {
  if (!existsSync(path)) return false;
  const isShared = (statSync(folder).mode & 0o002) !== 0;
  return !isShared || !process.getuid || lstatSync(path).uid === process.getuid();
}
