import { newThreadId } from '../../client/thread.js';
import { isMidcourseError, MidcourseError } from '../../protocol/errors.js';
import { pickAgent } from '../choose-agents.js';
import { commandLine } from '../command-line.js';
import type { AgentOptions, ConnectionOptions } from '../options.js';
import { ensureServer, type Project, withClient } from '../project.js';
import { newRun, type Setup, setUp } from '../runs/host.js';
import { recordedRun, withConfigOf } from '../runs/recorded-run.js';
import { isHosted } from '../runs/run-record.js';

export interface ChatOptions extends ConnectionOptions, AgentOptions {
  agent?: string;
  thread?: string;
}

export interface Prepared {
  threadId: string;
  project: Project;
  options: ChatOptions;
  /** Absent if another process serves the thread. */
  setup?: Setup;
  /** Absent if the thread exists. */
  agent?: string;
}

const FIXED_AT_START = ['agent', 'write', 'shell', 'unattended', 'mcp'] as const;

/** Finds out which thread the chat is for, and whether this process has to serve it. */
export async function prepareChat(project: Project, options: ChatOptions): Promise<Prepared> {
  const rejoined = options.thread === undefined ? undefined : await prepareRejoin(project, options.thread, options);
  if (rejoined) return rejoined;
  const threadId = options.thread ?? newThreadId('chat');
  const setup = await setUp(project, await newRun(project, threadId, options));
  const { name } = pickAgent(setup.agents, options.agent);
  await ensureServer(project);
  return { threadId, project: setup.project, options, setup, agent: name };
}

async function prepareRejoin(project: Project, threadId: string, options: ChatOptions): Promise<Prepared | undefined> {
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
  const setup = await setUp(project, run);
  return { threadId, project: setup.project, options: withConfigOf(run, project, options), setup };
}
