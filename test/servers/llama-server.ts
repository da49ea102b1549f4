import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { anthropic, openaiChat, openaiResponses } from '../../src/providers/index.js';
import { tinyModel } from './tiny-model.js';

/** `.ci/run` installs it. */
export const hasLlama = !spawnSync('llama-server', ['--version']).error;

const PROVIDERS = { chat: openaiChat, responses: openaiResponses, messages: anthropic };

export type ApiName = keyof typeof PROVIDERS;

export const APIS = Object.keys(PROVIDERS) as ApiName[];

export type LlamaServer = Awaited<ReturnType<typeof startLlama>>;

/** A real llama.cpp server on loopback, with that chat template and a model that always gives that reply. */
export async function startLlama(template: string, reply?: string) {
  const folder = mkdtempSync(join(tmpdir(), 'midcourse-llama-'));
  writeFileSync(join(folder, 'tiny.gguf'), tinyModel(reply));
  writeFileSync(join(folder, 'chat.jinja'), template);
  const settings = [
    ...['--model', 'tiny.gguf', '--jinja', '--chat-template-file', 'chat.jinja', '--host', '127.0.0.1', '--port', '0'],
    ...['--threads', '1', '--parallel', '1', '--cache-ram', '0', '--temp', '0', '--predict', '4'],
    ...['--offline', '--no-webui', '--no-warmup', '--poll', '0', '--flash-attn', 'off'],
  ];
  // The variable makes `/slots` show the prompt.
  const env = { PATH: process.env.PATH, HOME: folder, LLAMA_SERVER_SLOTS_DEBUG: '1', OMP_NUM_THREADS: '1' };
  // Some schemas make it take all the memory that there is.
  const command = ['-c', 'ulimit -d 2000000; exec llama-server "$@"', 'sh', ...settings];
  const server = spawn('sh', command, { cwd: folder, env, stdio: ['ignore', 'ignore', 'pipe'] });
  const stop = async () => {
    if (server.kill('SIGKILL')) await once(server, 'exit');
    rmSync(folder, { recursive: true, force: true });
  };
  let log = '';
  const url = await new Promise<string>((resolve, reject) => {
    server.on('error', reject).on('close', () => reject(new Error(`llama-server did not start: ${log.slice(-1000)}`)));
    server.stderr.on('data', (text) => {
      log = (log + text).slice(-100_000);
      const address = /server is listening on (http:\S+)/.exec(log)?.[1];
      if (address) resolve(address);
    });
  }).catch(async (error) => {
    await stop();
    throw error;
  });
  const get = async (path: string): Promise<any> => (await fetch(url + path)).json();
  return {
    url,
    stop,
    log: () => log,
    /** Its name says nothing, and nor does its provider. */
    model: (api: ApiName) => PROVIDERS[api]({ model: 'tiny', baseURL: `${url}/v1`, apiKey: 'none' }),
    /** What the template made of the latest request. */
    prompt: async (): Promise<string> => (await get('/slots'))[0].prompt,
    /** What the server found that the template can render. */
    abilities: async (): Promise<Record<string, boolean>> => (await get('/props')).chat_template_caps,
  };
}
