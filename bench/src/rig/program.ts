import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pidusage from 'pidusage';

export const SCRATCH = mkdtempSync(join(tmpdir(), 'midcourse-bench-'));

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 15_000;
const children = new Set<ChildProcess>();

process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  rmSync(SCRATCH, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** A process that runs until it is stopped, and never outlives the benchmark. */
export class Program {
  readonly #child: ChildProcess;
  readonly #closed: Promise<unknown>;
  #output = '';

  constructor(
    readonly name: string,
    [command = '', ...args]: string[],
    env?: NodeJS.ProcessEnv,
  ) {
    this.#child = spawn(command, args, { cwd: SCRATCH, env: { ...process.env, ...env }, stdio: 'pipe' });
    children.add(this.#child);
    this.#closed = once(this.#child, 'close').finally(() => children.delete(this.#child));
    for (const stream of [this.#child.stdout, this.#child.stderr]) {
      stream?.on('data', (chunk) => (this.#output = (this.#output + chunk).slice(-4000)));
    }
  }

  /** Fails, with the program's last words, if the program ends or the time passes before the work is done. */
  async during<T>(work: Promise<T>, timeoutMs: number): Promise<T> {
    const fail = (what: string): never => {
      throw new Error(`${this.name} ${what}:\n${this.#output}`);
    };
    const late = sleep(timeoutMs, undefined, { ref: false }).then(() => fail(`took over ${timeoutMs / 1000} s`));
    return Promise.race([work, late, this.#closed.then(() => fail('ended'))]);
  }

  /** Asks until the answer is neither an error nor falsy. */
  async until<T>(ask: () => Promise<T | undefined>): Promise<T> {
    let waiting = true;
    const keepAsking = async (): Promise<T> => {
      let answer: T | undefined;
      while (waiting && !answer)
        answer = await sleep(25)
          .then(ask)
          .catch(() => undefined);
      return answer as T;
    };
    return this.during(keepAsking(), START_TIMEOUT_MS).finally(() => (waiting = false));
  }

  get pid(): number {
    return this.#child.pid as number;
  }

  said(text: string): boolean {
    return this.#output.includes(text);
  }

  async usage(): Promise<{ cpuMs: number; megabytes: number }> {
    const { ctime, memory } = await pidusage(this.pid);
    return { cpuMs: ctime, megabytes: memory / 1e6 };
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    this.#child.kill(signal);
    const force = setTimeout(() => this.#child.kill('SIGKILL'), STOP_TIMEOUT_MS);
    await this.#closed;
    clearTimeout(force);
  }
}

/** Runs a command to its end, and throws unless it succeeds. */
export async function outputOf([command = '', ...args]: string[], env?: NodeJS.ProcessEnv): Promise<string> {
  const options = { cwd: SCRATCH, env: { ...process.env, ...env }, maxBuffer: 2 ** 28, timeout: START_TIMEOUT_MS };
  return (await promisify(execFile)(command, args, options)).stdout;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
