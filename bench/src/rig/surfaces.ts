import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Agents } from '../../../dist/client/index.js';
import { replay } from '../../../dist/worker/index.js';
import type { Destination } from '../contenders/contender.js';
import { freePort, outputOf, Program } from './program.js';
import { answerOn } from './with-midcourse.js';

/** The same calls through the library, the command line or HTTP. */
export interface Surface {
  /** Gives the answer. */
  turn(threadId: string, prompt: string): Promise<string>;
  steer(threadId: string, text: string, urgent: boolean): Promise<unknown>;
  /** `gif` is a file's path. */
  steerWithImage(threadId: string, text: string, gif: string): Promise<{ id: string }>;
  complete(threadId: string, call: string, output: string): Promise<unknown>;
  events(threadId: string, after?: string): Promise<{ type: string }[]>;
  transcript(threadId: string, last?: number): Promise<{ type: string }[]>;
  list(limit: number, labels?: Record<string, string>): Promise<unknown[]>;
  delete(threadId: string): Promise<unknown>;
  fork(threadId: string, id: string): Promise<unknown>;
  /** Gives each execution's outcome. */
  replay?(threadId: string): Promise<{ status: string }[]>;
}

// midcourse's copy of the SDK, which would otherwise log each replay.
const { DefaultLogger, Runtime } = createRequire(require.resolve('../../../package.json'))('@temporalio/worker');
Runtime.install({ logger: new DefaultLogger('ERROR'), shutdownSignals: [] });

function imagesOf(gif: string): { mediaType: 'image/gif'; data: string }[] {
  return [{ mediaType: 'image/gif', data: readFileSync(gif, 'base64') }];
}

export function library(agents: Agents): Surface {
  return {
    turn: (threadId, prompt) => answerOn(agents.thread(threadId), { prompt }),
    steer: (threadId, text, urgent) => agents.thread(threadId).steer(text, { urgent }),
    events: (threadId, after) => Array.fromAsync(agents.thread(threadId).events({ after, follow: false })),
    steerWithImage: (threadId, text, gif) => agents.thread(threadId).steer(text, { images: imagesOf(gif) }),
    complete: (threadId, call, output) => agents.thread(threadId).complete(call, { output }),
    transcript: (threadId, last) => agents.thread(threadId).transcript({ last }),
    list: (limit, labels) => agents.list({ limit, labels }),
    delete: (threadId) => agents.thread(threadId).delete(),
    fork: (threadId, id) => agents.thread(threadId).fork({ id }),
    replay: (threadId) => Array.fromAsync(replay(agents.histories({ threadId }))),
  };
}

export function midcourseCommand({ address, namespace }: Destination, ...args: string[]): string[] {
  const main = require.resolve('../../../dist/cli/main.js');
  return [process.execPath, main, ...args, `--address=${address}`, `--namespace=${namespace}`];
}

/** Each call is a whole process. */
export function cli(target: Destination): Surface {
  const output = (...args: string[]): Promise<string> => outputOf(midcourseCommand(target, ...args, '--json'));
  const json = async <T>(...args: string[]): Promise<T> => JSON.parse(await output(...args));
  return {
    turn: async (threadId, prompt) => (await json<{ text: string }>('prompt', threadId, prompt, '--wait')).text,
    steer: (threadId, text, urgent) => json('steer', threadId, text, ...(urgent ? ['--urgent'] : [])),
    async events(threadId, after) {
      const lines = await output('attach', threadId, '--no-follow', after ? `--after=${after}` : '--from=start');
      return lines
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
    },
    steerWithImage: (threadId, text, gif) => json('steer', threadId, text, `--file=${gif}`),
    complete: (threadId, call, result) => output('complete', threadId, call, result),
    transcript: (threadId, last) => json('transcript', threadId, ...(last ? [`--last=${last}`] : [])),
    list: (limit, labels = {}) =>
      json('list', `--limit=${limit}`, ...Object.entries(labels).map((label) => `--label=${label.join('=')}`)),
    delete: (threadId) => output('delete', threadId),
    fork: (threadId, id) => json('fork', threadId, `--id=${id}`),
    replay: async (threadId) => (await json<{ executions: { status: string }[] }>('replay', threadId)).executions,
  };
}

/** Starts `midcourse serve`, which the caller stops. */
export async function http(target: Destination): Promise<Surface & { gateway: Program }> {
  const [port, token] = [await freePort(), randomUUID()];
  const command = midcourseCommand(target, 'serve', `--port=${port}`);
  const gateway = new Program('The gateway', command, { MIDCOURSE_TOKEN: token });
  async function call(path: string, body?: object, method = body ? 'POST' : 'GET'): Promise<string> {
    const response = await fetch(`http://127.0.0.1:${port}/threads${path}`, {
      method,
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`/threads${path} gave ${response.status}: ${text}`);
    return text;
  }
  await gateway.until(() => call(''));
  return {
    gateway,
    async turn(threadId, text) {
      const { id } = JSON.parse(await call(`/${threadId}/prompts`, { text }));
      return JSON.parse(await call(`/${threadId}/messages/${id}/result?wait=300`)).text;
    },
    steer: (threadId, text, urgent) => call(`/${threadId}/steers`, { text, urgent }),
    async events(threadId, after) {
      const query = new URLSearchParams({ follow: 'false', ...(after ? { after } : { from: 'start' }) });
      const frames = (await call(`/${threadId}/events?${query}`)).match(/(?<=^data: ).*/gm) ?? [];
      return frames.map((frame) => JSON.parse(frame));
    },
    steerWithImage: async (threadId, text, gif) =>
      JSON.parse(await call(`/${threadId}/steers`, { text, images: imagesOf(gif) })),
    complete: (threadId, id, output) => call(`/${threadId}/calls/${id}/complete`, { output }),
    transcript: async (threadId, last) =>
      JSON.parse(await call(`/${threadId}/transcript${last ? `?last=${last}` : ''}`)).entries,
    async list(limit, labels) {
      const query = new URLSearchParams({ limit: `${limit}`, ...(labels && { labels: JSON.stringify(labels) }) });
      return JSON.parse(await call(`?${query}`)).threads;
    },
    delete: (threadId) => call(`/${threadId}`, undefined, 'DELETE'),
    fork: (threadId, id) => call(`/${threadId}/fork`, { id }),
  };
}
