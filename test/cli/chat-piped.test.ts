import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { approveListed } from '../support/cli.js';
import type { Reply } from '../support/model-server/index.js';
import { project } from './project.js';

async function chatting(...replies: Reply[]) {
  const folder = await project(() => replies.shift() ?? { status: 400 });
  const chat = (input: string | Buffer, ...flags: string[]) =>
    folder.start(['chat', '--thread', folder.id, ...flags], { input });
  return { ...folder, chat, requests: folder.model.requests };
}

test('each line is a turn, and standard output has each answer once, as plain text', async () => {
  const { chat, requests, id } = await chatting(
    { text: 'Half an ans', cut: true },
    { text: '**One**' },
    { text: 'Two \x1b]0;title\x07\x1b[2J' },
  );
  const { code, stdout, stderr } = await chat('\ufeffCafé 你好\r\n\r\n/exit').exited;
  expect({ code, stdout }).toEqual({ code: 0, stdout: '**One**\nTwo �]0;title��[2J\n' });
  expect(requests[2].messages.map(({ text }) => text)).toEqual(['Café 你好', '**One**', '/exit']);
  expect(stderr).toContain(`midcourse chat --thread ${id}`);
  expect(stderr).not.toContain('Half an ans');
  expect(stderr).not.toContain('\x1b');
});

test('a turn that fails ends the chat, with the reason', async () => {
  const { chat, requests } = await chatting({ status: 401, body: { error: { message: 'Bad key' } } });
  const { code, stdout, stderr } = await chat('One\nTwo\n').exited;
  expect({ code, stdout, requests: requests.length }).toEqual({ code: 1, stdout: '', requests: 1 });
  expect(stderr).toContain('Bad key');
});

test('a piped line approves nothing, and a turn that was left goes on after rejoining', async () => {
  const write = { calls: [{ name: 'write_file', input: { path: 'a.txt', content: 'hello' } }] };
  const { chat, run, id, cwd } = await chatting(write, { text: 'Written' }, { text: 'Welcome' });
  const first = chat('Write it\ny\n', '--write');
  await first.shows(/Approve write_file {"path":"a.txt","content":"hello"}/);
  first.child.kill('SIGTERM');
  expect(await first.exited).toMatchObject({ code: 143, stderr: expect.stringContaining('The turn is not finished') });
  expect(existsSync(join(cwd, 'a.txt'))).toBe(false);

  expect(await chat('', '--shell').exited).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--shell cannot'),
  });
  const second = chat('Thanks\n');
  await second.shows(/Approve write_file/);
  expect((await approveListed(run, id)).code).toBe(0);
  expect(await second.exited).toMatchObject({ code: 0, stdout: 'Welcome\n' });
  expect(existsSync(join(cwd, 'a.txt'))).toBe(true);
});

test('input that is not UTF-8 is refused', async () => {
  const { chat } = await chatting();
  const ended = await chat(Buffer.from('\ufeffHello\n', 'utf16le')).exited;
  expect(ended).toMatchObject({ code: 2, stderr: expect.stringContaining('not UTF-8') });
});
