import { type Command, Option } from 'commander';
import type { Agents, Image, JsonObject, Labels } from '../../client/index.js';
import { checked } from '../../client/send.js';
import { newThreadId, type Thread } from '../../client/thread.js';
import { isMidcourseError, MidcourseError } from '../../protocol/errors.js';
import { parseFields } from '../../protocol/fields.js';
import { type PromptInput, START_FIELDS } from '../../protocol/operations.js';
import {
  type AgentOptions,
  type CommonOptions,
  imageOption,
  jsonObject,
  labelOption,
  notBlank,
  osUser,
  readText,
  withAgentOptions,
  withCommonOptions,
} from '../arguments.js';
import { pickAgent } from '../project/agents.js';
import { ensureServer, loadProject, type Project, withClient } from '../project/project.js';
import { runInForeground } from '../runs/foreground.js';
import { newRun, prepareRun } from '../runs/host.js';
import { commandLine } from '../terminal/command-line.js';
import { reportStarted } from '../thread/report.js';

interface RunOptions extends CommonOptions, AgentOptions {
  agent?: string;
  context?: JsonObject;
  label?: Labels;
  image?: Image[];
  thread?: string;
  detach?: boolean;
}

const NOTES = `
Ctrl-C interrupts the job and closes it. On SIGTERM, running calls get 30 s to
finish, and the job stays open. "midcourse resume ID" goes on with it. To finish
it on another machine, run "midcourse worker" with the run's flags and the task
queue that "midcourse attach ID" names.`;

export function register(program: Command): void {
  const detach = new Option('--detach', "leave the job to `midcourse worker`, and print the thread's id");
  const command = program
    .command('run')
    .description('run a job in this process, and print its answer')
    .argument('[prompt]', 'the task, or - for standard input')
    .option('--thread <id>', "the new thread's id", notBlank)
    .option('--agent <name>', 'the agent, where there are several', notBlank)
    .option('--context <json>', "a JSON object for the agent's tools and instructions", jsonObject)
    .addOption(labelOption('a label to list the thread by'))
    .addOption(imageOption())
    .addOption(detach.conflicts(['model', 'write', 'shell', 'unattended', 'mcp']));
  withCommonOptions(withAgentOptions(command)).addHelpText('after', NOTES).action(run);
}

async function run(operand: string | undefined, options: RunOptions): Promise<void> {
  const { context, label: labels } = options;
  const prompt: PromptInput = { text: await readText(operand), images: options.image, from: osUser() };
  // How large the files can be depends on the client's store.
  checked('job', () => parseFields(START_FIELDS, { prompt: { ...prompt, images: undefined }, context }));
  const project = await loadProject(options);
  const id = options.thread ?? newThreadId(options.agent ?? 'job');
  if (options.detach) {
    const agent = project.config ? pickAgent(project.config.agents, options.agent).name : options.agent;
    await prepareServer(project, id, options);
    return withClient(project, async (client) =>
      reportStarted({ client, thread: await client.start(agent, prompt, { id, context, labels }), options }),
    );
  }
  const prepared = await prepareRun(project, await newRun(project, id, options));
  const { name } = pickAgent(prepared.agents, options.agent);
  await prepareServer(project, id, options);
  await runInForeground(prepared, options, (client: Agents) => client.start(name, prompt, { id, context, labels }));
}

async function prepareServer(project: Project, id: string, options: RunOptions): Promise<void> {
  await ensureServer(project);
  if (options.thread) await withClient(project, (client) => assertUnused(client.thread(id), options));
}

async function assertUnused(thread: Thread, options: RunOptions): Promise<void> {
  const existing = await thread.describe().catch((error: unknown) => {
    if (!isMidcourseError(error, 'thread-not-found')) throw error;
  });
  if (!existing) return;
  const command = (name: string): string => commandLine(options, name, thread.id);
  const advice = existing.open
    ? `Follow it with \`${command('attach')}\`, or finish it with \`${command('resume')}\` if its process has ended.`
    : `Go on with it by \`${command('resume')} --prompt TEXT\`.`;
  throw new MidcourseError('thread-exists', `The thread ${JSON.stringify(thread.id)} exists already. ${advice}`);
}
