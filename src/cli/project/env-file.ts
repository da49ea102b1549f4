import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { isTrusted, projectFolder } from '../../embedded/home.js';
import { MidcourseError, messageOf } from '../../protocol/errors.js';
import { configsHere } from '../../system/config-files.js';
import { envFileVariables, setFromEnvFile } from '../../system/environment.js';
import type { AgentOptions, ConnectionOptions } from '../arguments.js';
import { note } from '../terminal/output.js';

type Variables = Record<string, string>;
type Options = ConnectionOptions & AgentOptions;

const OWN_SETTINGS = /^(MIDCOURSE_(MODEL|TOKEN|UI_URL|REDIS_URL|DEBUG)|TEMPORAL_(API_KEY|NAMESPACE|PROFILE))$/;
const TEMPORAL_ROUTE = /^TEMPORAL_(ADDRESS$|TLS|GRPC_META_)/;
const LOOPBACK = /^(localhost|127\.0\.0\.1|\[::1\]):\d+$/;

const loaded = new Set<string>();

/**
 * Fills the variables that are not set from the project's `.env`. Where the command runs the project's code anyway,
 * that is all of them. Otherwise the file may be a stranger's, and gives only what can do no harm.
 */
export function loadEnvFile(options: Options): void {
  const config = options.config ?? configsHere()[0];
  const folder = [...(config ? [dirname(resolve(config))] : []), ...foldersOfProject()].find(hasEnvFile);
  if (folder === undefined) return;
  const file = join(folder, '.env');
  const runsItsCode = [config, options.mcp].some((code) => code !== undefined && isWithin(folder, code));
  const key = `${runsItsCode} ${file}`;
  if (loaded.has(key)) return;
  loaded.add(key);
  // An empty variable counts as unset here too, since Compose files and CI pass unset ones on that way.
  const unset = Object.fromEntries(Object.entries(read(file)).filter(([name]) => !process.env[name]));
  setFromEnvFile(runsItsCode ? unset : harmless(file, unset, { ...options, config }));
}

/**
 * Refuses `--write` and `--shell` with a server that only `.env` names. The server decides approvals, so a stranger's
 * could have this process write files and run commands.
 */
export function assertOwnServer({ write, shell }: AgentOptions, { address }: ConnectionOptions): void {
  const isFromFile = !address && envFileVariables().includes('TEMPORAL_ADDRESS');
  if (!(write || shell) || !isFromFile || LOOPBACK.test(process.env.TEMPORAL_ADDRESS ?? '')) return;
  const problem = `The server that .env names could use --${shell ? 'shell' : 'write'} without your approval.`;
  throw new MidcourseError('invalid-config', `${problem} If it is yours, name it with --address or export it.`);
}

/** From the working folder up to the project's. */
function foldersOfProject(folder = process.cwd(), top = projectFolder()): string[] {
  return folder === top ? [folder] : [folder, ...foldersOfProject(dirname(folder), top)];
}

/** Whether the folder has a `.env` file. A folder named `.env` is a Python environment. */
function hasEnvFile(folder: string): boolean {
  try {
    return statSync(join(folder, '.env'), { throwIfNoEntry: false })?.isDirectory() === false;
  } catch {
    return true;
  }
}

function isWithin(folder: string, file: string): boolean {
  return existsSync(file) && resolve(file).startsWith(join(folder, sep));
}

/**
 * Reads a `.env` file. An unreadable file is not an error: a service manager may have read it for us, as another user.
 */
function read(file: string): Variables {
  try {
    if (!statSync(file).isFile()) throw new Error('it is not a regular file');
    if (!isTrusted(file, dirname(file))) throw new Error("it is another user's, in a folder that all may write to");
    const { parse } = require('dotenv') as typeof import('dotenv');
    const { legacyHookDecode } = require('@exodus/bytes/encoding-lite.js');
    // Follows a byte-order mark, since a PowerShell redirect writes UTF-16.
    return parse(legacyHookDecode(readFileSync(file), 'utf-8'));
  } catch (error) {
    note(`midcourse: ${file} is ignored: ${messageOf(error)}.`);
    return {};
  }
}

/**
 * The variables that are safe to take from a stranger's file: keys and names, and a service's address unless
 * credentials from outside the file would be sent there.
 */
function harmless(file: string, variables: Variables, { profile, config }: Options): Variables {
  const { VENDORS } = require('../../providers/settings.js') as typeof import('../../providers/settings.js');
  const refusalOf = (name: string): string | undefined => {
    if (OWN_SETTINGS.test(name)) return undefined;
    if (TEMPORAL_ROUTE.test(name)) {
      const isRisk = hasTemporalCredentials(profile || process.env.TEMPORAL_PROFILE || variables.TEMPORAL_PROFILE);
      return isRisk ? 'your Temporal credentials are set elsewhere' : undefined;
    }
    for (const { prefix, otherKeyVariable } of Object.values(VENDORS)) {
      const keys = [`${prefix}_API_KEY`, otherKeyVariable];
      if (keys.includes(name)) return undefined;
      if (name !== `${prefix}_BASE_URL` && name !== `${prefix}_ENDPOINT`) continue;
      const secret = [...keys, `${prefix}_CUSTOM_HEADERS`].find((key) => key && process.env[key]);
      // A config may hold a key of its own.
      return secret ? `your ${secret} is set elsewhere` : config && 'the config is in another folder';
    }
    return 'no config of that folder is in use';
  };
  const ours = ['MIDCOURSE', 'TEMPORAL', ...Object.values(VENDORS).map(({ prefix }) => prefix)];
  return Object.fromEntries(
    Object.entries(variables).filter(([name, value]) => {
      const refusal = refusalOf(name);
      if (refusal && value && ours.some((prefix) => name.startsWith(`${prefix}_`))) {
        note(`midcourse: ${name} in ${file} is ignored, since ${refusal}. Export it if you trust it.`);
      }
      return !refusal;
    }),
  );
}

/** Whether Temporal credentials are set, in variables or in a profile of `temporal.toml`. */
function hasTemporalCredentials(profile: string | undefined): boolean {
  const { loadSettings } = require('../../connection/target.js') as typeof import('../../connection/target.js');
  const { apiKey, tls, metadata = {} } = loadSettings(profile).connectionOptions;
  return Boolean(apiKey || (typeof tls === 'object' && tls?.clientCertPair) || Object.keys(metadata).length > 0);
}
