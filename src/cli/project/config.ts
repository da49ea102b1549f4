import { mkdirSync, readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, posix, resolve } from 'node:path';
import type { Config } from '../../agents/define-agent.js';
import { MidcourseError, messageOf } from '../../protocol/errors.js';
import { applyRules, DATA_CONVERTER, FILLED_TEXT, FUNCTION, LIST, type Rules, TEXT } from '../../protocol/options.js';
import { cachePath } from '../../system/cache.js';
import { configsHere, markAsConfig } from '../../system/config-files.js';

const RULES: Rules<Config> = {
  agents: LIST,
  taskQueue: FILLED_TEXT,
  dataConverter: DATA_CONVERTER,
  store: TEXT,
  onEvent: FUNCTION,
};

export interface LoadedConfig extends Config {
  /** Absolute. */
  file: string;
}

/** The path of the named file, else of the working folder's config, if it has one. */
export function findConfig(named?: string): string | undefined {
  if (named !== undefined) {
    if (statSync(named, { throwIfNoEntry: false })?.isFile()) return resolve(named);
    throw new MidcourseError('invalid-config', `There is no config file at ${resolve(named)}.`);
  }
  const found = configsHere();
  if (found.length <= 1) return found[0] && resolve(found[0]);
  throw new MidcourseError('invalid-config', `This folder has ${found.join(' and ')}. Choose one with --config.`);
}

export async function loadConfig(named?: string): Promise<LoadedConfig | undefined> {
  const file = findConfig(named);
  if (!file) return undefined;
  markAsConfig(file);
  try {
    return { ...checked(await importConfig(file)), file };
  } catch (error) {
    throw new MidcourseError('invalid-config', `Cannot load ${file}: ${messageOf(error)}`, { cause: error });
  }
}

function checked(exported: unknown): Config {
  const config = exported as Config | undefined;
  if (!Array.isArray(config?.agents) || config.agents.length === 0) {
    throw new Error('its default export must be { agents: [defineAgent({ ... })] }.');
  }
  applyRules(config, RULES);
  return config;
}

/** The default export of a TypeScript or JavaScript file, which can import this copy of midcourse from anywhere. */
async function importConfig(file: string): Promise<unknown> {
  const { createJiti } = require('jiti') as typeof import('jiti');
  const settings = { virtualModules: lentModules(file), fsCache: cacheFolder() };
  let jiti: ReturnType<typeof createJiti>;
  let tsconfigProblem = '';
  try {
    jiti = createJiti(file, { ...settings, tsconfigPaths: dirname(file) });
  } catch (error) {
    // A tsconfig may extend a package that is not installed in production, and most configs can do without it.
    tsconfigProblem = ` (tsconfig.json was not used: ${messageOf(error)})`;
    jiti = createJiti(file, { ...settings, tsconfigPaths: false });
  }
  try {
    // Force transpiling: loaded by Node itself, a JavaScript file would not see the modules that we lend it.
    const options = { filename: file, async: true, forceTranspile: true };
    const loaded = (await jiti.evalModule(readFileSync(file, 'utf8'), options)) as { default?: unknown } | undefined;
    return loaded?.default ?? loaded;
  } catch (error) {
    throw new Error(messageOf(error).split('\nRequire stack:')[0] + tsconfigProblem, { cause: error });
  }
}

function lentModules(file: string): Record<string, unknown> {
  const own = Object.keys(require('../../../package.json').exports).map((subpath) => posix.join('midcourse', subpath));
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
    const folder = cachePath('configs');
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return folder;
  } catch {
    return false;
  }
}
