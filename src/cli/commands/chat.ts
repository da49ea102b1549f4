import { Console } from 'node:console';
import type { Command } from 'commander';
import { newThreadId } from '../../client/thread.js';
import { isMidcourseError, MidcourseError } from '../../protocol/errors.js';
import { DEFAULTS } from '../../protocol/limits.js';
import { shellWord } from '../../protocol/text.js';
import {
  type AgentOptions,
  type ConnectionOptions,
  notBlank,
  osUser,
  withAgentOptions,
  withConnectionOptions,
} from '../arguments.js';
import { pipedChat } from '../chat/piped-chat.js';
import { pickAgent } from '../project/agents.js';
import { ensureServer, loadProject, type Project, withClient } from '../project/project.js';
import { hostThread, newRun, type PreparedRun, prepareRun } from '../runs/host.js';
import { closeRun, isHosted, type RunRecord, recordedRun, withConfigOf } from '../runs/record.js';
import type { RunningWorker } from '../runs/worker.js';
import { commandLine } from '../terminal/command-line.js';
import { exitCodeAfter, stopSignal } from '../terminal/exit.js';
import { note } from '../terminal/output.js';
import type { ConnectedThread } from '../thread/command.js';

const NOTES = `
Type /help in the chat for its keys and commands. A thread keeps the agent,
folder and permissions that it began with.

In a pipe, each line is a prompt, and the first turn that does not complete ends
the chat. Leave --commands off for text that is not yours, since a line can then
speak as the operator.`;

export function register(program: Command): void {
  const command = program
    .command('chat')
    .description('talk to an agent, and steer it while it works')
    .option('--thread <id>', 'rejoin this thread, or start one with this id', notBlank)
    .option('--agent <name>', "one of the config's agents", notBlank)
    .option('--commands', 'in a pipe, take lines such as /urgent TEXT as commands, and act on them at once');
  withConnectionOptions(withAgentOptions(command)).addHelpText('after', NOTES).action(chat);
}

async function chat(given: ChatOptions): Promise<void> {
  // What a config or its tools log is no part of the conversation.
  globalThis.console = new Console(process.stderr);
  const { threadId, project, options, prepared, agent } = await prepareChat(await loadProject(given), given);
  await withClient(project, async (client) => {
    const participant = { client, thread: client.thread(threadId), options, agent, me: osUser() };
    const host = prepared && { run: prepared.run, worker: await hostThread(prepared) };
    const signalled = stopSignal().then((signal) => {
      process.exitCode = exitCodeAfter(signal);
    });
    const ended = host ? Promise.race([signalled, host.worker.stopped]) : signalled;
    const left = new AbortController();
    note(`${agent ? `New thread ${threadId}, with the agent ${agent}` : `Thread ${threadId}`}.`);
    try {
      if (process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== 'dumb') {
        await (await import('../chat/terminal-chat.mjs')).terminalChat(participant, ended);
      } else await Promise.race([pipedChat(participant, left.signal, given.commands), ended]);
    } finally {
      left.abort();
      await detach(participant, host);
    }
  });
}

export interface ChatOptions extends ConnectionOptions, AgentOptions {
  agent?: string;
  thread?: string;
  commands?: boolean;
}

export interface PreparedChat {
  threadId: string;
  project: Project;
  options: ChatOptions;
  /** Absent if another process serves the thread. */
  prepared?: PreparedRun;
  /** Absent if the thread exists. */
  agent?: string;
}

const FIXED_AT_START = ['agent', 'write', 'shell', 'unattended', 'mcp'] as const;

/** Finds out which thread the chat is for, and whether this process has to serve it. */
async function prepareChat(project: Project, options: ChatOptions): Promise<PreparedChat> {
  const rejoined = options.thread === undefined ? undefined : await prepareRejoin(project, options.thread, options);
  if (rejoined) return rejoined;
  const threadId = options.thread ?? newThreadId('chat');
  const prepared = await prepareRun(project, await newRun(project, threadId, options));
  const { name } = pickAgent(prepared.agents, options.agent);
  await ensureServer(project);
  return { threadId, project: prepared.project, options, prepared, agent: name };
}

async function prepareRejoin(
  project: Project,
  threadId: string,
  options: ChatOptions,
): Promise<PreparedChat | undefined> {
  await ensureServer(project);
  const description = await withClient(project, (client) => client.thread(threadId).describe()).catch((error) => {
    if (!isMidcourseError(error, 'thread-not-found')) throw error;
  });
  if (!description) return undefined;
  const name = JSON.stringify(threadId);
  if (!description.open) {
    const resume = commandLine(options, 'resume', threadId);
    throw new MidcourseError(
      'thread-closed',
      `The thread ${name} is closed. Reopen it with \`${resume} --keep-open\`.`,
    );
  }
  const run = recordedRun(description, options);
  const isOurs = run?.threadId === threadId && !isHosted(run);
  const flag = isOurs || !options.model ? FIXED_AT_START.find((each) => options[each]) : 'model';
  if (flag) throw new MidcourseError('invalid-input', `The thread ${name} exists, and --${flag} cannot change it.`);
  if (!isOurs) return { threadId, project, options };
  const prepared = await prepareRun(project, run);
  return { threadId, project: prepared.project, options: withConfigOf(run, project, options), prepared };
}

/** Stops this process's worker, if it has one, and says what becomes of the thread. */
export async function detach(
  { thread, options }: ConnectedThread,
  host?: { run: RunRecord; worker: RunningWorker },
): Promise<void> {
  process.once('SIGINT', () => process.exit(exitCodeAfter('SIGINT')));
  const rejoin = `Rejoin with: ${commandLine(options, 'chat')} --thread ${shellWord(thread.id)}`;
  if (!host) return note(`Left the thread to its worker. ${rejoin}`);
  const phase = await thread.status().then(
    (status) => status.phase,
    (error: unknown) => (isMidcourseError(error, 'thread-not-found') ? undefined : 'unknown'),
  );
  if (phase === undefined || phase === 'idle' || phase === 'closed') {
    // Close the run, or `midcourse worker` would serve every chat that was ever left.
    closeRun(host.run);
    if (phase === 'idle') note(`The thread is kept. ${rejoin}`);
  } else {
    const worker = commandLine(options, 'worker');
    note(`The turn is not finished. It waits until you rejoin, or until \`${worker}\` runs in ${host.run.folder}.`);
    note(rejoin);
    if (phase !== 'paused')
      note(`Running calls get ${DEFAULTS.shutdownGraceMs / 1000} s to finish. Ctrl+C leaves at once.`);
  }
  await host.worker.stop();
}
