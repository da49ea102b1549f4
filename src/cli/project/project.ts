import type { Agents } from '../../client/index.js';
import type { TargetOptions } from '../../connection/target.js';
import { DEFAULT_TASK_QUEUE } from '../../protocol/names.js';
import type { ConnectionOptions } from '../arguments.js';
import { note } from '../terminal/output.js';
import { type LoadedConfig, loadConfig } from './config.js';

/** The result of a command's connection options and its config. */
export interface Project {
  config: LoadedConfig | undefined;
  target: TargetOptions;
  taskQueue: string;
  /** Overrides the config's store. */
  store?: string;
}

/** Loads the config, if there is one. Opens no connection. */
export async function loadProject(options: ConnectionOptions): Promise<Project> {
  const { address, namespace, profile } = options;
  const config = await loadConfig(options.config);
  const taskQueue = options.taskQueue ?? config?.taskQueue ?? DEFAULT_TASK_QUEUE;
  return { config, target: { address, namespace, profile }, taskQueue };
}

/** For commands that start work: starts the embedded server, unless it runs or another is configured. */
export async function ensureServer({ target }: Project): Promise<void> {
  const { resolveOrStartTarget } = await import('../../connection/start.js');
  await resolveOrStartTarget({ ...target, log: note });
}

async function openClient({ config, target, taskQueue, store = config?.store }: Project): Promise<Agents> {
  const { connect } = await import('../../client/connect.js');
  return connect({ ...target, taskQueue, dataConverter: config?.dataConverter, store });
}

export async function withClient<T>(project: Project, use: (client: Agents) => Promise<T>): Promise<T> {
  const client = await openClient(project);
  try {
    return await use(client);
  } finally {
    await client.close();
  }
}
