import { Console } from 'node:console';
import type { Command } from 'commander';
import { detach } from '../chat/detach.js';
import { pipedChat } from '../chat/piped-chat.js';
import { type ChatOptions, prepareChat } from '../chat/prepare-chat.js';
import { notBlank, withAgentOptions, withConnectionOptions } from '../options.js';
import { note } from '../output.js';
import { loadProject, withClient } from '../project.js';
import { hostThread } from '../runs/host.js';
import { osUser } from '../sender.js';
import { exitCodeAfter, stopSignal } from '../stop-signal.js';

export function register(program: Command): void {
  const command = program
    .command('chat')
    .description('talk to an agent, and steer it while it works')
    .option('--thread <id>', 'rejoin this thread, or start one with this id', notBlank)
    .option('--agent <name>', "one of the config's agents", notBlank);
  withConnectionOptions(withAgentOptions(command)).action(chat);
}

async function chat(given: ChatOptions): Promise<void> {
  // What a config or its tools log is no part of the conversation.
  globalThis.console = new Console(process.stderr);
  const { threadId, project, options, setup, agent } = await prepareChat(await loadProject(given), given);
  await withClient(project, async (client) => {
    const party = { client, thread: client.thread(threadId), options, agent, me: osUser() };
    const host = setup && { run: setup.run, worker: await hostThread(setup) };
    const signalled = stopSignal().then((signal) => {
      process.exitCode = exitCodeAfter(signal);
    });
    const ended = host ? Promise.race([signalled, host.worker.stopped]) : signalled;
    const left = new AbortController();
    note(`${agent ? `New thread ${threadId}, with the agent ${agent}` : `Thread ${threadId}`}.`);
    try {
      if (process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== 'dumb') {
        await (await import('../chat/terminal-chat.mjs')).terminalChat(party, ended);
      } else await Promise.race([pipedChat(party, left.signal), ended]);
    } finally {
      left.abort();
      await detach(party, host);
    }
  });
}
