import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { MidcourseError, messageOf } from '../protocol/errors.js';
import { ATTRIBUTE_TYPES } from '../protocol/names.js';
import { cachePath } from '../system/cache.js';

/** Keep in step with docker/dynamic-config.yaml. */
export const DYNAMIC_CONFIG = {
  // The stock server holds each task for 50 ms, and each continue-as-new for up to a second.
  'history.transferProcessorMaxPollRPS': 10_000,
  'history.workflowIdReuseMinimalInterval': '0s',
  'system.enableActivityEagerExecution': true,
  // A task queue switches to fairness when it first gets a task with a key, and still hands out its existing backlog.
  'matching.autoEnableV2': true,
  'matching.enableMigration': true,
} as const;

/** What midcourse adds to `temporal server start-dev`; fits `server.extraArgs` of `@temporalio/testing`. */
export const DEV_SERVER_ARGS: readonly string[] = [
  ...Object.entries(DYNAMIC_CONFIG).map(([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`),
  ...Object.entries(ATTRIBUTE_TYPES).map(([name, type]) => `--search-attribute=${name}=${type}`),
  '--sqlite-pragma=journal_mode=WAL',
];

export type Log = (message: string) => void;

const VERSION = '1.7.0';
const EXE = process.platform === 'win32' ? '.exe' : '';
const INSTALL_TIMEOUT_MS = 10 * 60_000;

interface Source {
  name: string;
  /** Works inside `folder` alone, and gives the path of the program. */
  fetch(folder: string): Promise<string>;
}

/** The path of the `temporal` program, which is installed for this user if the machine has none. */
export async function findTemporalBinary(options: { log?: Log } = {}): Promise<string> {
  const chosen = process.env.MIDCOURSE_TEMPORAL_BIN;
  if (chosen) {
    const program = findProgram(resolve(chosen));
    if (program) return program;
    throw new MidcourseError('invalid-config', `MIDCOURSE_TEMPORAL_BIN is ${chosen}, which is not an executable file.`);
  }
  const cached = cachePath(`temporal-${VERSION}${EXE}`);
  return findProgram('temporal') ?? findProgram(cached) ?? (await install(cached, options.log));
}

async function install(destination: string, log?: Log): Promise<string> {
  const conda = ['micromamba', 'mamba', 'conda'].map(findProgram).find(Boolean);
  const failures: string[] = [];
  for (const source of [officialDownload, ...(conda ? [condaForge(conda)] : [])]) {
    log?.(`Installing the Temporal CLI ${VERSION} from ${source.name}...`);
    try {
      await fetchInto(destination, source);
      return destination;
    } catch (error) {
      const lastWords = (error as { stderr?: string }).stderr?.trim().split('\n').at(-1);
      failures.push(`  ${source.name}: ${lastWords || messageOf(error)}`);
    }
  }
  throw new MidcourseError(
    'server-unreachable',
    [
      'The embedded server needs the Temporal CLI, which is not on PATH and could not be installed:',
      ...failures,
      'Install it (`brew install temporal`, or see https://docs.temporal.io/cli), name it in MIDCOURSE_TEMPORAL_BIN,',
      'or set TEMPORAL_ADDRESS to use a server of your own.',
    ].join('\n'),
  );
}

/** Installs the program with a single rename, so that a concurrent or interrupted install never leaves half a file. */
async function fetchInto(destination: string, source: Source): Promise<void> {
  await mkdir(dirname(destination), { recursive: true });
  const folder = await mkdtemp(`${destination}.partial-`);
  try {
    await rename(await source.fetch(folder), destination);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

// The SDK downloads the program only while starting a server. That runs in a separate process, because the SDK's native
// runtime can be configured only once in a process.
const DOWNLOAD_SCRIPT = `
const [sdk, downloadDir, version] = process.argv.slice(1);
require(sdk).TestWorkflowEnvironment
  .createLocal({ server: { executable: { type: 'cached-download', downloadDir, version } } })
  .then((server) => server.teardown(), (error) => { console.error(error.message); process.exit(1); });`;

const officialDownload: Source = {
  name: "Temporal's download site",
  async fetch(folder) {
    await run(process.execPath, ['-e', DOWNLOAD_SCRIPT, require.resolve('@temporalio/testing'), folder, `v${VERSION}`]);
    return join(folder, `temporal-v${VERSION}${EXE}`);
  },
};

function condaForge(conda: string): Source {
  return {
    name: 'conda-forge',
    async fetch(folder) {
      const prefix = join(folder, 'env');
      const args = ['create', '-qy', '-p', prefix, '--override-channels', '-c', 'conda-forge'];
      await run(conda, [...args, `temporalio-cli=${VERSION}`], { CONDA_PKGS_DIRS: join(folder, 'packages') });
      // The program is static, so it runs without the rest of its environment.
      return join(prefix, 'bin', `temporal${EXE}`);
    },
  };
}

async function run(program: string, args: string[], env?: NodeJS.ProcessEnv): Promise<void> {
  await promisify(execFile)(program, args, { env: { ...process.env, ...env }, timeout: INSTALL_TIMEOUT_MS });
}

/** The full path of an executable file, given its path or its name on PATH. */
function findProgram(name: string): string | undefined {
  // Windows cannot spawn a .cmd or .bat without a shell.
  const found = which.sync(name, { nothrow: true, pathExt: '.exe' });
  return found ? resolve(found) : undefined;
}
