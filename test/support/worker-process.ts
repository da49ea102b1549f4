import { fork } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Agent } from '../../src/index.js';
import type { Api } from './model-server/index.js';

/**
 * Every agent has `ask_user`, `sleep` and four tools that log their runs: `charge` (at most once), `look_up`
 * (idempotent), `peek` (inline) and `deploy` (needs approval). Their input is a `ToolInput`.
 */
export interface AgentSettings extends Pick<Agent, 'name' | 'toolExecution' | 'steering' | 'limits'> {
  api?: Api;
  contextWindow?: number;
  operatorRole?: boolean;
  /**
   * A `charge` may ask for the background, and so may a task for the child, by ending with `in the background`. It adds
   * `backgroundTools()`, and `ship`, whose workflow is served on the task queue `orders`.
   */
  hasBackground?: boolean;
  /** Another agent, which this one gets as a tool. */
  child?: string;
  approvalTimeoutMs?: number;
  /** The task queue of `charge`. */
  chargeQueue?: string;
  /** A tool to leave out. */
  without?: string;
}

export interface ToolInput {
  /** Names the call in the log. The result is `<key> done`, and then `bytes` of filler. */
  key: string;
  bytes?: number;
  /**
   * Random by default, so that compression cannot flatter sizes. `looped` defeats deflate too, but not brotli. `keyed` is
   * `textOf(key)`.
   */
  filler?: 'random' | 'plain' | 'looped' | 'keyed';
  /** A PNG in base64, to return beside the text. */
  image?: string;
  /** The sizes of photos to return instead, which are `photosOf(key)`. */
  photos?: number[];
  ms?: number;
  /** Waits for `release(key)`, whatever its signal says. */
  hold?: boolean;
  /** Waits until the folder has a file of this name, or its signal fires. */
  gate?: string;
  background?: boolean;
  /** Returns `defer()`, and logs no end. */
  defer?: boolean;
  /** Kills its worker. */
  die?: boolean;
  edited?: boolean;
}

export interface ToolRun extends ToolInput {
  event: 'start' | 'end' | 'freeze';
  tool: string;
  idempotencyKey: string;
  pid: number;
  at: number;
}

export interface WorkerSettings {
  /** The folder of the build to run, from builds.js. By default this checkout's. */
  build?: string;
  identity?: string;
  address: string;
  /** Requests bear the worker's process id in `x-worker`. */
  modelUrl: string;
  /** Gets the tools' log, and the workers' own output. */
  folder: string;
  agents: AgentSettings[];
  store?: string;
  taskQueue?: string;
  shutdownGraceTime?: number;
  heartbeatMs?: number;
  maxCachedWorkflows?: number;
  maxConcurrentActivityTaskExecutions?: number;
}

export type WorkerProcess = Awaited<ReturnType<typeof startWorkerProcess>>;

export const toolLogIn = (folder: string) => join(folder, 'tools.jsonl');

export function readToolLog(folder: string): ToolRun[] {
  // The last line may be only half written.
  const lines = readFileSync(toolLogIn(folder), { encoding: 'utf8', flag: 'a+' }).split('\n').slice(0, -1);
  return lines.map((line) => JSON.parse(line));
}

/** Resolves once the worker runs. */
export async function startWorkerProcess({ folder, ...settings }: WorkerSettings) {
  const logFile = join(folder, 'workers.log');
  const log = openSync(logFile, 'a');
  const argument = JSON.stringify({ ...settings, toolLog: toolLogIn(folder) });
  const child = fork(join(__dirname, 'worker-process.main.js'), [argument], {
    execArgv: ['--expose-gc'],
    stdio: ['ignore', log, log, 'ipc'],
  });
  closeSync(log);
  const exited = once(child, 'exit').then(([code, signal]) => (code ?? signal) as number | string);
  const nextMessage = () =>
    Promise.race([
      once(child, 'message').then(([message]) => message),
      exited.then((how) => {
        throw new Error(`The worker ended with ${how}:\n${readFileSync(logFile, 'utf8').slice(-2000)}`);
      }),
    ]);
  /** One at a time. */
  const ask = (command: string, argument?: string) => {
    child.send({ command, argument });
    return nextMessage();
  };

  await nextMessage();
  return {
    pid: child.pid as number,
    build: settings.build,
    store: settings.store,
    /** Resolves to the exit code, or the name of the signal. */
    exited,
    kill(signal: NodeJS.Signals = 'SIGKILL') {
      child.kill(signal);
      return exited;
    },
    wasKilled: () => child.killed,
    release: (key: string): Promise<unknown> => ask('release', key),
    /** It stops itself, and logs that, if by then it checks the input of a `charge` that it is about to run. */
    freezeBeforeCall: (until: number): Promise<unknown> => ask('freezeBeforeCall', String(until)),
    state: (): Promise<string> => ask('state'),
    /** After a garbage collection. */
    memory: (): Promise<NodeJS.MemoryUsage> => ask('memory'),
  };
}
