import { type Command, InvalidArgumentError, Option } from 'commander';
import type { History } from '../../client/index.js';
import { MidcourseError } from '../../protocol/errors.js';
import type { DurableEvent } from '../../protocol/events.js';
import { type Attachment, isStored } from '../../protocol/files.js';
import type { Message, ModelInput } from '../../protocol/model.js';
import type { Position } from '../../protocol/transcript.js';
import type { ReplayOptions } from '../../worker/saved-history.js';
import { type CommonOptions, isHistoryFile, notBlank, withCommonOptions } from '../arguments.js';
import { loadProject, withClient } from '../project/project.js';
import { count, eventLine } from '../terminal/event-line.js';
import { EXIT } from '../terminal/exit.js';
import { print, printResult } from '../terminal/output.js';
import { safeLine } from '../terminal/text.js';

interface Options extends CommonOptions {
  query?: string;
  steps?: boolean;
  modelInput?: Position;
}

const NOTES = `
Each execution is ok, a mismatch, or unreadable with the config's codecs. The
exit code is 1 unless all are ok, and 3 if a query matches nothing. Replay
compares commands, so it does not prove that a history's text is unedited.

Save a history with the UI's Download, as "Encoded", or with "temporal workflow
show -w ID -o json". A file holds one execution, and needs no server.`;

export function register(program: Command): void {
  const modelInput = new Option('--model-input <turn:step>', 'only print what the model was given at that step');
  withCommonOptions(program.command('replay'))
    .description('check recorded runs against this release, without calling a model or a tool')
    .argument('[thread-or-file]', 'a thread id, or a history saved by the Temporal UI or CLI', notBlank)
    .option('--query <query>', 'check the executions that match a visibility query instead', notBlank)
    .option('--steps', 'also print each run step by step')
    .addOption(modelInput.argParser(parsePosition).conflicts(['query', 'steps']))
    .addHelpText('after', NOTES)
    .action(run);
}

async function run(source: string | undefined, options: Options): Promise<void> {
  const { query, modelInput } = options;
  if ((source === undefined) === (query === undefined)) {
    throw new MidcourseError('invalid-input', 'Give one of a thread id, a history file and --query.');
  }
  const project = await loadProject(options);
  const dataConverter = project.config?.dataConverter;
  const printInput = (input: ModelInput<Attachment>): void => printResult(options, input, inputText(input));
  if (source && isHistoryFile(source)) {
    const { modelInputIn, readHistoryFile } = await import('../../worker/saved-history.js');
    const history = readHistoryFile(source);
    const reading = { dataConverter, namespace: options.namespace };
    if (!modelInput) return check([history], reading, options);
    return printInput(await modelInputIn(history, modelInput, reading));
  }
  await withClient(project, async (client) => {
    if (source && modelInput) return printInput(await client.thread(source).modelInput(modelInput));
    const histories = client.histories(source ? { threadId: source } : { query: query as string });
    return check(histories, { dataConverter, namespace: client.temporal.options.namespace }, options);
  });
}

async function check(
  histories: Iterable<History> | AsyncIterable<History>,
  reading: ReplayOptions,
  options: Options,
): Promise<void> {
  const { DefaultLogger, Runtime } = await import('@temporalio/worker');
  const { eventsIn, replay } = await import('../../worker/index.js');
  // All that the SDK would log is in the results.
  const logger = new DefaultLogger('ERROR', () => {});
  Runtime.install({ logger, telemetryOptions: { logging: { filter: 'off', forward: {} } }, shutdownSignals: [] });
  const executions = [];
  for await (const { history, status, reason } of replay(histories, reading)) {
    const { threadId, runId } = history;
    const events: DurableEvent[] | undefined = options.steps && status !== 'unreadable' ? [] : undefined;
    if (events) for await (const event of eventsIn(history, reading)) events.push(event);
    executions.push({ threadId, runId, status, reason, events: options.json ? events : undefined });
    if (options.json) continue;
    print(safeLine(`${status} ${threadId} ${runId}${reason ? `: ${reason}` : ''}`, 2000));
    for (const line of events?.flatMap((event) => stepLine(event) || []) ?? []) print(`  ${line}`);
  }
  // A mistyped query must not pass a check in CI.
  if (executions.length === 0) throw new MidcourseError('thread-not-found', 'No thread matches that query.');
  const failed = executions.filter(({ status }) => status !== 'ok').length;
  printResult(
    options,
    { ok: failed === 0, executions },
    `${count(executions.length, 'execution')} checked, ${failed} failed`,
  );
  if (failed > 0) process.exitCode = EXIT.failed;
}

function stepLine(event: DurableEvent): string | undefined {
  if (event.type === 'model.started') return `step ${event.turn}:${event.step} at ${event.time}`;
  if (event.type === 'model.finished') return event.text.trim() && `reply: ${safeLine(event.text, 400)}`;
  return eventLine(event);
}

function inputText({ system, tools, messages }: ModelInput<Attachment>): string {
  const schemas = tools.map(
    (tool) => `--- tool ${tool.name}\n${tool.description}\n${JSON.stringify(tool.inputSchema)}`,
  );
  return [...(system ? [`--- system\n${system}`] : []), ...schemas, ...messages.map(messageText)].join('\n');
}

function messageText(message: Message<Attachment>): string {
  const heading = message.role === 'tool' ? `result of ${message.tool} (${message.call})` : speakerOf(message);
  const attached =
    message.role === 'assistant'
      ? message.calls.map(({ id, name, input }) => `→ ${name} (${id}) ${JSON.stringify(input)}`)
      : (message.images ?? []).map(
          (file) => `(${file.mediaType}${isStored(file) ? `, in the store as ${file.ref}` : ''})`,
        );
  return [`--- ${heading}`, message.text, ...attached].filter(Boolean).join('\n');
}

function speakerOf(message: Message<Attachment>): string {
  return message.role === 'user' && message.operator ? 'operator' : message.role;
}

function parsePosition(value: string): Position {
  const [, turn, step] = /^([1-9]\d*):([1-9]\d*)$/.exec(value) ?? [];
  if (!turn) throw new InvalidArgumentError('It must be a turn and a step, as in 1:3.');
  return { turn: Number(turn), step: Number(step) };
}
