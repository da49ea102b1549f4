import { mkdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { join, posix } from 'node:path';
import { createJiti } from 'jiti';

/** The default export of a TypeScript or JavaScript file, which can import this copy of midcourse from anywhere. */
export async function importConfig(file: string): Promise<unknown> {
  const jiti = createJiti(file, { virtualModules: lentModules(file), fsCache: cacheFolder() });
  // Left to Node, a JavaScript file would not see the lent modules.
  const options = { filename: file, async: true, forceTranspile: true };
  const loaded = (await jiti.evalModule(readFileSync(file, 'utf8'), options)) as { default?: unknown } | undefined;
  return loaded?.default ?? loaded;
}

function lentModules(file: string): Record<string, unknown> {
  const own = Object.keys(require('../../package.json').exports).map((subpath) => posix.join('midcourse', subpath));
  const zod = hasOwnZod(file) ? [] : ['zod', 'zod/v4', 'zod/mini'];
  const modules = {};
  for (const name of [...own, ...zod]) Object.defineProperty(modules, name, { get: () => require(name) });
  return modules;
}

function hasOwnZod(file: string): boolean {
  try {
    return Boolean(createRequire(file).resolve('zod'));
  } catch {
    return false;
  }
}

/** jiti's own choice is the shared temporary folder, where others could read a config or plant code. */
function cacheFolder(): string | false {
  try {
    const folder = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'midcourse', 'configs');
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return folder;
  } catch {
    return false;
  }
}
