import type { Target } from '../contenders/index.js';
import { outputOf } from '../rig/program.js';
import type { Surface } from './surface.js';

export function midcourseCommand({ address, namespace }: Target, ...args: string[]): string[] {
  const main = require.resolve('../../../dist/cli/main.js');
  return [process.execPath, main, ...args, `--address=${address}`, `--namespace=${namespace}`];
}

/** Each call is a whole process. */
export function cli(target: Target): Surface {
  const output = (...args: string[]): Promise<string> => outputOf(midcourseCommand(target, ...args, '--json'));
  const json = async <T>(...args: string[]): Promise<T> => JSON.parse(await output(...args));
  return {
    turn: async (threadId, prompt) => (await json<{ text: string }>('prompt', threadId, prompt, '--wait')).text,
    async events(threadId, after) {
      const lines = await output('attach', threadId, '--no-follow', after ? `--after=${after}` : '--from=start');
      return lines
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
    },
    transcript: (threadId) => json('transcript', threadId),
    list: (limit) => json('list', `--limit=${limit}`),
    fork: (threadId, id) => json('fork', threadId, `--id=${id}`),
    replay: async (threadId) => (await json<{ executions: { status: string }[] }>('replay', threadId)).executions,
  };
}
