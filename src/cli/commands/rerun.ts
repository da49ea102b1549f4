import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { WorkerInterceptors } from '@temporalio/worker';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Agents, RerunAllOptions, RerunOptions, RerunResult } from '../../client/index.js';
import { MidcourseError, messageOf } from '../../protocol/errors.js';
import { refuse } from '../../protocol/fields.js';
import { RERUN } from '../../protocol/names.js';
import { decoderFor } from '../../tools/workspace/decoding.js';
import {
  type AgentOptions,
  type CommonOptions,
  isHistoryFile,
  notBlank,
  wholeNumber,
  withAgentOptions,
  withCommonOptions,
} from '../arguments.js';
import { chooseAgents, pickAgent } from '../project/agents.js';
import { ensureServer, loadProject, type Project, withClient } from '../project/project.js';
import { startWorker } from '../runs/worker.js';
import { EXIT, exitCodeAfter, stopSignal } from '../terminal/exit.js';
import { note, printResult } from '../terminal/output.js';

interface Options
  extends CommonOptions,
    AgentOptions,
    Pick<RerunAllOptions, 'agent' | 'instructions' | 'ignore' | 'compareAnswers' | 'limit' | 'concurrency'> {
  query?: string;
  withoutSteer?: string[];
  reword?: [id: string, text: string][];
  onWorkers?: boolean;
}

type Settings = Omit<RerunOptions, 'steers' | 'onStep'>;

const NOTES = `
A call matches if the same turn has a recorded call of that tool with equal
arguments. --ignore also takes output.FIELD. The exit code is 1 if a thread
differs or cannot be rerun, and 3 if a query matches nothing.

A child agent is a thread too, so name the agent in a query. Without a config,
give the default agent the --write, --shell or --mcp that the run had.`;

export function register(program: Command): void {
  const without = new Option('--without-steer <id>', 'leave that steer out; can be repeated');
  const reword = new Option('--reword <id=text>', 'give that steer other words; can be repeated');
  const onWorkers = new Option('--on-workers', "use the agents of the thread's workers, not this folder's");
  const command = program
    .command('rerun')
    .description('play recorded runs to another agent, model or instructions, without running a tool')
    .argument('[thread-or-files...]', "a thread id, or the saved histories of one thread's executions")
    .option('--query <query>', 'rerun the threads that match a visibility query instead', notBlank)
    .option('--agent <name>', 'the agent (default: the one that each turn had)', notBlank)
    .option('--instructions <file>', "a file whose text replaces the agent's instructions", readInstructions)
    .addOption(without.argParser(repeated(notBlank)).conflicts('query'))
    .addOption(reword.argParser(repeated(parseRewording)).conflicts('query'))
    .option('--ignore <tool[.argument]>', 'arguments that need not match; can be repeated', repeated(notBlank))
    .option('--compare-answers', 'count an answer in other words as a difference')
    .option('--limit <count>', 'with --query: at most so many threads', wholeNumber(1))
    .option('--concurrency <count>', 'with --query: how many at once (default: 4)', wholeNumber(1))
    .addOption(onWorkers.conflicts(['write', 'shell', 'unattended', 'mcp']));
  withCommonOptions(withAgentOptions(command)).addHelpText('after', NOTES).action(run);
}

async function run(sources: string[], options: Options): Promise<void> {
  const { query, agent, model, instructions, ignore, compareAnswers } = options;
  const files = sources.filter(isHistoryFile);
  if ((sources.length === 0) === (query === undefined) || (sources.length > 1 && files.length < sources.length))
    refuse('Give one of a thread id, history files and --query.');
  if (!query && (options.limit || options.concurrency)) refuse('--limit and --concurrency need --query.');
  if (options.taskQueue && !options.onWorkers) refuse('--task-queue needs --on-workers.');
  const steers = steersOf(options);
  const histories = files.length > 0 && files.map((await import('../../worker/saved-history.js')).readHistoryFile);
  const project = await loadProject(options);
  if (histories) await ensureServer(project);

  const stopping = new AbortController();
  const stopped = stopSignal().then((signal) => {
    stopping.abort();
    return signal;
  });
  const rerun = async (client: Agents, taskQueue: string | undefined): Promise<boolean> => {
    const settings = { agent, model, instructions, ignore, compareAnswers, taskQueue, signal: stopping.signal };
    if (query) return rerunMany(client, query, settings, options);
    const onStep: RerunOptions['onStep'] = ({ turn, step }) => {
      if (process.stderr.isTTY) process.stderr.write(`\rturn ${turn}, step ${step}\x1b[K`);
    };
    const one = { ...settings, steers, onStep };
    const reporting = histories ? client.rerun(histories, one) : client.thread(sources[0] as string).rerun(one);
    const report = await reporting.finally(() => process.stderr.isTTY && process.stderr.write('\r\x1b[K'));
    const { reportText } = await import('../terminal/rerun-report.mjs');
    printResult(options, report, reportText(report, process.stdout.columns));
    return report.differences.length === 0;
  };
  try {
    const isSame = await withClient(project, async (client) => {
      if (options.onWorkers) return rerun(client, options.taskQueue);
      // Starting the worker is most of a short rerun's time, which a mistyped id need not wait for.
      if (!histories && !query) await client.thread(sources[0] as string).describe();
      return withWorker(project, options, (taskQueue) => rerun(client, taskQueue));
    });
    if (!isSame) process.exitCode = EXIT.failed;
  } catch (error) {
    if (!stopping.signal.aborted) throw error;
    process.exitCode = exitCodeAfter(await stopped);
  }
}

async function rerunMany(client: Agents, query: string, settings: Settings, options: Options): Promise<boolean> {
  const { limit, concurrency } = options;
  const { resultLine, summaryOf, summaryText } = await import('../terminal/rerun-report.mjs');
  const onProgress: RerunAllOptions['onProgress'] = ({ done, total, result }) =>
    note(`[${done}/${total}] ${resultLine(result)}`);
  const results: RerunResult[] = await client.rerunAll(query, { ...settings, limit, concurrency, onProgress });
  // A mistyped query must not pass a check in CI.
  if (!results.some(({ report, error }) => report || error))
    throw new MidcourseError('thread-not-found', 'No thread with a finished step matches that query.');
  const summary = summaryOf(results);
  printResult(options, { ...summary, results }, summaryText(results));
  return summary.ok;
}

/** Any user of the machine can start a thread on the embedded server, and this worker must not run its tools. */
const ONLY_RERUNS: WorkerInterceptors = {
  activity: [
    ({ info }) => ({
      inbound: {
        execute: (input, next) =>
          info.workflowType === RERUN.type ? next(input) : Promise.reject(new Error('This worker only reruns.')),
      },
    }),
  ],
};

/** On a task queue of its own, so that this folder's agents, which may be untried, serve no real thread. */
async function withWorker<T>(project: Project, options: Options, use: (taskQueue: string) => Promise<T>): Promise<T> {
  const agents = await chooseAgents(project.config, options);
  if (options.agent) pickAgent(new (await import('../../activities/catalog.js')).Catalog(agents).agents, options.agent);
  const taskQueue = `midcourse-rerun-${randomUUID()}`;
  const { stop, stopped } = await startWorker({ ...project, taskQueue }, agents, undefined, undefined, ONLY_RERUNS);
  try {
    return await Promise.race([use(taskQueue), stopped.then(() => new Promise<never>(() => {}))]);
  } finally {
    await stop();
  }
}

function steersOf({ withoutSteer = [], reword = [] }: Options): RerunOptions['steers'] {
  const changes = [...withoutSteer.map((id) => [id, null] as const), ...reword];
  const twice = changes.find(([id], index) => changes.findIndex(([other]) => other === id) < index);
  if (twice) refuse(`The steer ${JSON.stringify(twice[0])} is named twice.`);
  return Object.fromEntries(changes);
}

function repeated<Item>(parse: (value: string) => Item): (value: string, earlier?: Item[]) => Item[] {
  return (value, earlier = []) => [...earlier, parse(value)];
}

function parseRewording(value: string): [id: string, text: string] {
  const [, id, text] = /^([^=]+)=(.+)$/s.exec(value) ?? [];
  if (!id || !text) throw new InvalidArgumentError("It must be a steer's id and its new text, as in ID=TEXT.");
  return [id, text];
}

function readInstructions(path: string): string {
  try {
    const bytes = readFileSync(path);
    const decoder = decoderFor(bytes);
    const text = decoder && decoder.decode(bytes) + decoder.decode(Buffer.alloc(0));
    if (text === undefined || decoder?.isLossy) throw new Error('It is not UTF-8 or UTF-16 text.');
    return notBlank(text.trim());
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}
