import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterTest, setUp } from '../support/harness.js';
import { address } from '../support/temporal.js';

const MAIN = join(__dirname, '../../dist/cli/main.js');

async function serve(args: string[], env = {}) {
  const child = spawn(process.execPath, [MAIN, 'serve', '--address', address, ...args], {
    cwd: tmpdir(),
    env: { ...process.env, ...env },
  });
  afterTest(() => child.kill('SIGKILL'));
  const exited = once(child, 'close').then(([code]) => code);
  let stderr = '';
  const listening = new Promise<void>((resolve) =>
    child.stderr.on('data', (chunk) => {
      stderr += chunk;
      if (stderr.includes('Listening')) resolve();
    }),
  );
  await Promise.race([listening, exited]);
  return { child, exited, stderr, url: /http:\/\/127\.0\.0\.1:\d+/.exec(stderr)?.[0] as string };
}

test('serve makes a token, listens on loopback, and stops with a stream open', async () => {
  const { taskQueue } = await setUp(['Done']);
  const { child, exited, stderr, url } = await serve(['--port', '0', '--task-queue', taskQueue]);
  const headers = { authorization: `Bearer ${/: (\S+)\n/.exec(stderr)?.[1]}`, 'content-type': 'application/json' };
  const post = (path, body) => fetch(url + path, { method: 'POST', headers, body, duplex: 'half' } as RequestInit);
  expect((await fetch(`${url}/threads`)).status).toBe(401);
  expect((await post('/jobs', new Blob([Buffer.alloc(5e6)]).stream())).status).toBe(413);

  const { id } = (await (await post(`/threads/${taskQueue}/prompts`, '{"text":"Hi"}')).json()) as any;
  const result = await fetch(`${url}/threads/${taskQueue}/messages/${id}/result`, { headers });
  expect(await result.json()).toMatchObject({ text: 'Done' });
  const stream = await fetch(`${url}/threads/${taskQueue}/events`, { headers });
  expect(stream.headers.get('content-type')).toBe('text/event-stream');
  child.kill('SIGTERM');
  expect(await exited).toBe(0);
});

test('serve takes MIDCOURSE_TOKEN without showing it, and refuses a busy port or an empty token', async () => {
  const token = 'a-token-from-a-file';
  const { stderr, url } = await serve(['--port', '0'], { MIDCOURSE_TOKEN: `${token}\r\n` });
  expect(stderr).not.toContain(token);
  expect((await fetch(`${url}/openapi.json`, { headers: { authorization: `Bearer ${token}` } })).status).toBe(200);

  const busy = await serve(['--port', new URL(url).port]);
  expect([await busy.exited, busy.stderr]).toEqual([2, expect.stringMatching(/EADDRINUSE.*--port/)]);
  const empty = await serve(['--port', '0'], { MIDCOURSE_TOKEN: '' });
  expect([await empty.exited, empty.stderr]).toEqual([2, expect.stringContaining('16 or more')]);
});
