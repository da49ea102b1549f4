import { randomUUID } from 'node:crypto';
import type { Target } from '../contenders/index.js';
import { freePort, Program } from '../rig/program.js';
import { midcourseCommand } from './cli.js';
import type { Surface } from './surface.js';

/** Starts `midcourse serve`, which the caller stops. */
export async function http(target: Target): Promise<Surface & { gateway: Program }> {
  const [port, token] = [await freePort(), randomUUID()];
  const command = midcourseCommand(target, 'serve', `--port=${port}`);
  const gateway = new Program('The gateway', command, { MIDCOURSE_TOKEN: token });
  async function call(path: string, body?: object): Promise<string> {
    const response = await fetch(`http://127.0.0.1:${port}/threads${path}`, {
      method: body ? 'POST' : 'GET',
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
    async events(threadId, after) {
      const query = new URLSearchParams({ follow: 'false', ...(after ? { after } : { from: 'start' }) });
      const frames = (await call(`/${threadId}/events?${query}`)).match(/(?<=^data: ).*/gm) ?? [];
      return frames.map((frame) => JSON.parse(frame));
    },
    transcript: async (threadId) => JSON.parse(await call(`/${threadId}/transcript`)).entries,
    list: async (limit) => JSON.parse(await call(`?limit=${limit}`)).threads,
    fork: (threadId, id) => call(`/${threadId}/fork`, { id }),
  };
}
