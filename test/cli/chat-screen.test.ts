// biome-ignore-all lint/suspicious/noControlCharactersInRegex: they are what is looked for
import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI } from '../support/cli.js';
import type { Reply } from '../support/model-server/index.js';
import { address } from '../support/temporal.js';
import { gate, project } from './project.js';

const screenTest = spawnSync('tmux', ['-V']).error ? test.skip : test;

const cleanups: (() => unknown)[] = [];
afterEach(() => {
  for (const cleanup of cleanups.splice(0)) cleanup();
});

/** The built chat in a tmux of its own, which is both its pseudo-terminal and the emulator. */
async function chatInTerminal(replies: Reply[], files = {}, variables = {}) {
  const { cwd, model, id } = await project(() => replies.shift() ?? { status: 400 }, files);
  const env = {
    PATH: process.env.PATH,
    HOME: process.env.HOME,
    SHELL: '/bin/sh',
    TEMPORAL_ADDRESS: address,
    OPENAI_BASE_URL: model.url,
    OPENAI_API_KEY: 'test-key',
    ...variables,
  };
  const tmux = (...args: string[]) =>
    execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', '.tmux', ...args], { cwd, env, encoding: 'utf8' });
  // It poses as a terminal with hyperlinks, in which the library would hide their targets.
  const poses = ['env', '-u', 'TMUX', 'TERM=xterm-kitty', 'TERM_PROGRAM=kitty'];
  const chat = [process.execPath, CLI, 'chat', '--thread', id, '--model', 'openai-chat/m'];
  tmux('new-session', '-d', '-x', '70', '-y', '40', ...poses, ...chat);
  const pid = Number(tmux('display-message', '-p', '#{pane_pid}'));
  // tmux ends with its only program.
  cleanups.push(() => process.kill(pid, 'SIGKILL'));
  tmux('pipe-pane', `cat > '${join(cwd, '.written')}'`);

  const screen = (...flags: string[]) => tmux('capture-pane', '-p', '-S', '-', ...flags).replace(/ +$/gm, '');
  async function shows(text: string) {
    for (let tries = 0; !screen().includes(text); tries++) {
      if (tries > 500) throw new Error(`The screen never showed ${text}:\n${screen()}`);
      await sleep(100);
    }
    return screen();
  }
  async function type(text: string) {
    await shows('Enter sends');
    tmux('send-keys', '-l', text);
    await shows(text);
    tmux('send-keys', 'Enter');
  }
  return { screen, shows, type, written: () => readFileSync(join(cwd, '.written'), 'utf8') };
}

const REPLY = `### Plan

Some **bold** and \`a[0]: ![x]\`, in [the docs](https://example.com/real).
![chart](https://example.com/c.png)

| Item | Cost |
| --- | --- |
| Tea | 3 |

* first
* second

[note]: https://example.com/note

\`\`\`sh
# not a heading

rm **/*.tmp
\`\`\``;

const RENDERED = `
  Plan

  Some bold and a[0]: ![x], in the docs (https://example.com/real).
  !chart (https://example.com/c.png)

  ┌──────┬──────┐
  │ Item │ Cost │
  ├──────┼──────┤
  │ Tea  │ 3    │
  └──────┴──────┘

  - first
  - second

  [note]: https://example.com/note

  \`\`\`sh
  # not a heading

  rm **/*.tmp
  \`\`\`
`;

screenTest("a reply is rendered while it streams and once it is final, and others' text stays as written", async () => {
  const streaming = gate();
  const read = { calls: [{ name: 'read_file', input: { path: 'a.md' } }] };
  const { screen, shows, type } = await chatInTerminal([read, { text: REPLY, hold: streaming.opened }], {
    'a.md': '**from a tool**',
  });
  await type('Is **this** `raw`?');
  const live = await shows('rm **/*.tmp\n  ```');
  // Half the screen holds all but the heading.
  expect(live).toContain(RENDERED.slice(RENDERED.indexOf('  Some')));
  expect(live).not.toContain('completed');
  streaming.open();
  const final = await shows('completed');
  expect(final).toContain(RENDERED);
  expect(final.match(/Some bold/g)).toHaveLength(1);
  expect(final).toContain('> Is **this** `raw`?');
  expect(final).toContain('**from a tool**');
  expect(screen('-e')).toMatch(/\x1b\[1mbold/);
});

screenTest('rendering changes no figure, name or path, and drops no text', async () => {
  const blocks = [
    '2*3*4 and 2**3**2 in __init__.py, in C:\\dir\\_x\\*.md and \\\\host',
    '| a | b |\n|---|---|\n| 1 | 2 | surplus |',
    '7. seven\n9. nine',
  ];
  const { shows, type } = await chatInTerminal([{ text: `**So:** ${blocks.join('\n\n')}` }]);
  await type('Go');
  expect(await shows('completed')).toContain(`So: ${blocks.join('\n\n')}`.replace(/^(?=.)/gm, '  '));
});

screenTest('no reply can drive the terminal, leave its margin or stall the chat', async () => {
  const blocks = [
    'Raw \x1b]0;title\x07 \x1b[2J \x9b2J \u202e',
    'Entities &#27;[2J &#x1b;]0;title&#7; &#x9b;2J &Tab;',
    '[safe](<https://example.com/\x1b]8;;x\x07>) [also](https://example.com/&#27;[2J%1b)',
    '[https://good.example](https://other.example)',
    '<!-- unseen --> ~~struck~~ `code`',
    '{"path":"C:\\\\dir\\\\*.md*"}',
    `${'>'.repeat(60)} deep`,
    '*a '.repeat(1000),
    '[a]('.repeat(900),
  ];
  const { shows, type, written } = await chatInTerminal([{ text: blocks.join('\n\n') }], {}, { NO_COLOR: '1' });
  await type('Go');
  const final = await shows('completed');
  const rows = final.slice(final.indexOf('  Raw'), final.indexOf('· completed')).split('\n').filter(Boolean);
  expect(rows.slice(0, 8)).toEqual([
    '  Raw �]0;title� �[2J �2J �',
    `  ${blocks[1]}`,
    '  safe (https://example.com/�]8;;x�) also',
    '  (https://example.com/&#27;[2J%1b)',
    '  https://good.example (https://other.example)',
    ...blocks.slice(4, 7).map((block) => `  ${block}`),
  ]);
  expect(rows.filter((row) => !row.startsWith('  '))).toEqual([]);
  while (!written().includes('completed')) await sleep(50);
  expect(written()).not.toMatch(/\x1b\]|\x1b\[2J|\x1b\[[\d;]*m|[\x07\x80-\x9f\u202e\u2066]/);
});
