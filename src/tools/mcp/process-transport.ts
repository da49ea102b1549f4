import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { finished } from 'node:stream/promises';
import {
  deserializeMessage,
  type JSONRPCMessage,
  serializeMessage,
  type Transport,
} from '@modelcontextprotocol/client';
import { getDefaultEnvironment } from '@modelcontextprotocol/client/stdio';
import spawn from 'cross-spawn';
import { messageOf } from '../../protocol/errors.js';
import { withoutEnvFile } from '../../system/environment.js';
import { signalGroup } from '../../system/processes.js';
import type { StdioServer } from './config.js';

const GRACE_MS = 1000;
const LOG_LENGTH = 16_384;
/** Room for the largest result that a store keeps. */
const MESSAGE_MB = 64;

/**
 * Stdio to a server in a process group of its own. The SDK's transport signals only its direct child,
 * so a server behind `npx` survives it and keeps the worker from exiting.
 */
export class ProcessTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The end of the server's standard error. */
  log = '';
  readonly #server: StdioServer;
  #line: Buffer[] = [];
  #lineBytes = 0;
  #child: ChildProcessWithoutNullStreams | undefined;
  #closing: Promise<void> | undefined;

  constructor(server: StdioServer) {
    this.#server = server;
  }

  async start(): Promise<void> {
    const { command, args, cwd, env } = this.#server;
    // Check the folder first, since spawn's error would blame the command.
    if (cwd && !statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`${cwd} is not a folder`);
    const child = spawn(command, args ?? [], {
      cwd,
      env: { ...withoutEnvFile(getDefaultEnvironment()), ...env },
      detached: process.platform !== 'win32',
      windowsHide: true,
    }) as ChildProcessWithoutNullStreams;
    this.#child = child;
    child.on('exit', () => this.close());
    child.on('error', (error) => this.#fail(error));
    child.stdin.on('error', () => this.close());
    child.stdout.on('data', (chunk) => this.#receive(chunk));
    child.stderr.setEncoding('utf8').on('data', (text) => this.#record(text));
    await once(child, 'spawn');
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#child?.stdin.write(serializeMessage(message));
  }

  close(): Promise<void> {
    this.#closing ??= this.#end().then(() => this.onclose?.());
    return this.#closing;
  }

  async #end(): Promise<void> {
    const child = this.#child;
    if (!child) return;
    child.stdin.end();
    for (const next of ['SIGTERM', 'SIGKILL'] as const) {
      const signal = AbortSignal.timeout(GRACE_MS);
      await Promise.allSettled([child.stdout, child.stderr].map((pipe) => finished(pipe, { signal })));
      signalGroup(child, next);
    }
    for (const pipe of child.stdio) pipe?.destroy();
  }

  /** The SDK's buffer copies all that it holds for each chunk, which takes seconds on a large message. */
  #receive(chunk: Buffer): void {
    for (let from = 0; from < chunk.length; ) {
      const end = chunk.indexOf('\n', from);
      const piece = chunk.subarray(from, end < 0 ? undefined : end);
      from += piece.length + 1;
      this.#line.push(piece);
      this.#lineBytes += piece.length;
      if (this.#lineBytes > MESSAGE_MB * 1024 * 1024) {
        this.#takeLine();
        this.#fail(`A message is over the limit of ${MESSAGE_MB} MB.`);
      } else if (end >= 0) {
        this.#deliver(Buffer.concat(this.#takeLine()).toString());
      }
    }
  }

  #takeLine(): Buffer[] {
    this.#lineBytes = 0;
    return this.#line.splice(0);
  }

  #deliver(line: string): void {
    try {
      this.onmessage?.(deserializeMessage(line));
    } catch {
      // Many servers print banners and logs among their messages.
    }
  }

  #fail(error: unknown): void {
    this.#record(`${messageOf(error)}\n`);
    void this.close();
  }

  #record(text: string): void {
    this.log = (this.log + text).slice(-LOG_LENGTH);
  }
}
