import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { bundleWorkflowCode, DefaultLogger, Runtime, type WorkflowBundleOption } from '@temporalio/worker';
import writeFileAtomic from 'write-file-atomic';
import { messageOf } from '../protocol/errors.js';
import { cachePath } from '../system/cache.js';

// These paths go through the package's root, so that they hold whether this file runs from src or from dist.
const ROOT = join(__dirname, '..', '..');
const WORKFLOWS = join(ROOT, 'dist', 'workflows');
const READY_BUNDLE = join(ROOT, 'dist', 'workflow-bundle.js');
const READY_SDK_VERSION = join(ROOT, 'dist', 'workflow-bundle.sdk');
const SDK_VERSION: string = require('@temporalio/worker/package.json').version;

export const PAYLOAD_CONVERTER_PATH = join(WORKFLOWS, 'payload-converter.js');
export const INTERCEPTORS_PATH = join(WORKFLOWS, 'interceptors.js');

let forThisSdk: Promise<WorkflowBundleOption> | undefined;

/** The workflow knows nothing of agents' code, so one bundle serves everyone who has the same version of the SDK. */
export async function workflowBundle(): Promise<WorkflowBundleOption> {
  if ((await readFile(READY_SDK_VERSION, 'utf8')) === SDK_VERSION) return { codePath: READY_BUNDLE };
  forThisSdk ??= cachedBundle();
  return forThisSdk;
}

/** For the package's build. */
export async function writeReadyBundle(): Promise<void> {
  await writeFileAtomic(READY_BUNDLE, await buildBundle());
  await writeFileAtomic(READY_SDK_VERSION, SDK_VERSION);
}

async function cachedBundle(): Promise<WorkflowBundleOption> {
  const warn = (error: unknown): undefined =>
    void Runtime.instance().logger.warn(
      `The workflow bundle for Temporal's SDK ${SDK_VERSION} cannot be kept, and is built at each start ` +
        `(${messageOf(error)}). Set XDG_CACHE_HOME to a folder that only this user can write.`,
    );
  const codePath = await keptBundlePath().catch(warn);
  if (codePath && existsSync(codePath)) return { codePath };
  const code = await buildBundle();
  // Workers that start together each build it, and none can read half a file.
  if (codePath) await writeFileAtomic(codePath, code, { mode: 0o600 }).catch(warn);
  return { code };
}

async function keptBundlePath(): Promise<string> {
  // The hash covers the ready bundle, for the workflow and its pinned libraries, and this file, for how they are
  // bundled.
  const hash = createHash('sha256');
  for (const file of [READY_BUNDLE, __filename]) hash.update(await readFile(file));
  const path = join(cachePath('bundles'), `${SDK_VERSION}-${hash.digest('hex').slice(0, 32)}.js`);
  await makePrivateFolder(dirname(path));
  return path;
}

/**
 * Creates a folder that only this user can write, since a worker runs the code in it. Windows has no such owners or
 * modes.
 */
async function makePrivateFolder(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const { uid, mode } = await stat(folder);
  if (process.getuid && (uid !== process.getuid() || mode & 0o022)) throw new Error(`others can write to ${folder}`);
}

async function buildBundle(): Promise<string> {
  const workflowsPath = join(WORKFLOWS, 'index.js');
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    payloadConverterPath: PAYLOAD_CONVERTER_PATH,
    workflowInterceptorModules: [INTERCEPTORS_PATH],
    // Loaded once for a worker, and not again for each execution. No module of ours holds a thread's state.
    preloadModules: [workflowsPath, PAYLOAD_CONVERTER_PATH, join(WORKFLOWS, 'no-stack-traces.js'), INTERCEPTORS_PATH],
    logger: new DefaultLogger('ERROR'),
    webpackConfigHook: (config) => ({
      ...config,
      // Neither the working folder nor a project's browserslist may shape the bundle.
      context: ROOT,
      target: 'web',
      // By default the source map names this machine's folders, and holds a second copy of all the code.
      devtool: 'inline-nosources-source-map',
      output: { ...config.output, pathinfo: false, devtoolModuleFilenameTemplate: 'midcourse/[resource-path]' },
    }),
  });
  return code;
}
