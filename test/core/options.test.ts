import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { connect } from '../../src/client/index.js';
import { createGateway } from '../../src/gateway/index.js';
import { pathParameters } from '../../src/gateway/route.js';
import { ROUTES } from '../../src/gateway/routes/index.js';
import {
  agentTool,
  askUserTool,
  backgroundTools,
  defineAgent,
  defineTool,
  notesTool,
  sleepTool,
  webhook,
  workflowTool,
} from '../../src/index.js';
import { anthropic, modelFromName, openaiChat, openaiResponses } from '../../src/providers/index.js';
import { scriptedModel, startTestEnvironment } from '../../src/testing/index.js';
import { mcp, mcpFromFile, workspaceTools } from '../../src/tools/index.js';
import {
  createLogger,
  createWorker,
  eventsIn,
  midcoursePlugin,
  modelInputIn,
  replay,
  serveHealth,
} from '../../src/worker/index.js';
import { cleanUpCli, cli, projectFolder } from '../support/cli.js';
import { address } from '../support/temporal.js';

const model = openaiChat({ model: 'm' });
const tool = { name: 'work', description: '', input: z.object({}), execute: () => '' };
const agents = [defineAgent({ name: 'a', model })];
const history = { threadId: 't', runId: 'r', events: [] };
const servers = join(projectFolder({ 'servers.json': '{ "mcpServers": {} }' }), 'servers.json');
let client;
let thread;

beforeAll(async () => {
  client = await connect({ address });
  // It does not exist, so an option that got past its check would fail for that instead.
  thread = client.thread('no-such-thread');
});

afterAll(() => Promise.all([client.close(), cleanUpCli()]));

const MODEL = 'baseURL apiKey contextWindow price price.input body headers stallTimeoutMs operatorRole';
const TOOL =
  'description execute idempotent inline trusted timeoutMs background needsApproval approvalTimeoutMs taskQueue';
const MCP = 'optional filter needsApproval approvalTimeoutMs timeoutMs taskQueue';
const CONVERTER = 'dataConverter dataConverter.payloadCodecs';
const PLUGIN = 'agents store redisUrl heartbeatMs';
const MESSAGE = 'id from images';
const scripted = (reply) =>
  scriptedModel([reply]).generate({ messages: [], onDelta() {}, signal: new AbortController().signal } as any);

/** Each entry point, with the names of its options. */
const ENTRY_POINTS: Record<string, [(options: any) => unknown, string]> = {
  defineAgent: [
    (o) => defineAgent({ name: 'a', model, ...o }),
    'name instructions model fallbacks tools toolExecution steering steering.delivery steering.ifMissed limits limits.maxSteps',
  ],
  defineTool: [(o) => defineTool({ ...tool, ...o }), TOOL],
  'a changed built-in tool': [
    (o) => defineAgent({ name: 'a', model, tools: [{ ...sleepTool(), ...o }] }),
    'needsApproval',
  ],
  agentTool: [(o) => agentTool('a', { description: '', ...o }), 'name description needsApproval approvalTimeoutMs'],
  workflowTool: [
    (o) => workflowTool({ name: 'w', description: '', input: tool.input, workflowType: 'w', ...o }),
    'workflowType taskQueue timeoutMs background needsApproval',
  ],
  backgroundTools: [backgroundTools, ''],
  webhook: [(o) => webhook({ url: 'https://hook.invalid', secret: `whsec_${'A'.repeat(32)}`, ...o }), 'url secret'],
  askUserTool: [askUserTool, ''],
  sleepTool: [sleepTool, ''],
  notesTool: [notesTool, ''],
  workspaceTools: [workspaceTools, 'root write shell unattended taskQueue'],
  'mcp by command': [(o) => mcp({ name: 'a', command: 'c', ...o }), `command args env cwd ${MCP}`],
  'mcp by URL': [(o) => mcp({ name: 'a', url: 'http://mcp.invalid', ...o }), 'url headers authProvider signIn'],
  mcpFromFile: [(o) => mcpFromFile(servers, o), MCP],
  openaiChat: [(o) => openaiChat({ model: 'm', ...o }), `model client ${MODEL}`],
  openaiResponses: [(o) => openaiResponses({ model: 'm', ...o }), MODEL],
  anthropic: [(o) => anthropic({ model: 'm', ...o }), MODEL],
  modelFromName: [(o) => modelFromName('groq/m', o), `model ${MODEL}`],
  createWorker: [
    (o) => createWorker({ agents, address, ...o }),
    `${PLUGIN} ${CONVERTER} address namespace profile cwd connection taskQueue plugins shutdownGraceTime maxCachedWorkflows workflowsPath`,
  ],
  midcoursePlugin: [(o) => midcoursePlugin({ agents, ...o }), PLUGIN],
  createLogger: [createLogger, 'format level'],
  serveHealth: [(o) => serveHealth({ getState: () => 'RUNNING' }, { port: 0, ...o }), 'port host'],
  replay: [(o) => replay([], o).next(), `${CONVERTER} namespace`],
  eventsIn: [(o) => eventsIn(history, o), 'namespace'],
  modelInputIn: [(o) => modelInputIn(history, { turn: 1, step: 1 }, o), 'namespace'],
  createGateway: [
    (o) => createGateway({ agents: client, authorize: () => true, ...o }),
    'agents token authorize basePath onError',
  ],
  startTestEnvironment: [
    (o) => startTestEnvironment({ agents, address, ...o }),
    `agents model store address namespace ${CONVERTER}`,
  ],
  scriptedModel: [(o) => scriptedModel([], o), 'id contextWindow price'],
  'a scripted reply': [(o) => scripted({ text: 'Hi', ...o }), 'text reasoning stop usage usage.inputTokens'],
  'a scripted call': [(o) => scripted({ tool: 'work', ...o }), ''],
  connect: [
    (o) => connect({ address, ...o }),
    `client address namespace profile cwd taskQueue store redisUrl ${CONVERTER}`,
  ],
  start: [(o) => client.start('a', 'Hi', o), 'id context labels keepOpen'],
  "start's prompt": [(o) => client.start('a', { text: 'Hi', ...o }), `text ${MESSAGE}`],
  run: [(o) => client.run('a', 'Hi', o), 'id context labels signal'],
  list: [(o) => client.list(o), 'open agent state labels limit after'],
  listPage: [(o) => client.listPage(o), 'open agent state labels limit after'],
  histories: [(o) => client.histories({ query: '', ...o }), 'query'],
  pruneStore: [(o) => client.pruneStore(o), 'dryRun onProgress signal'],
  'schedules.create': [
    (o) => client.schedules.create('s', { prompt: 'Hi', every: '1d', ...o }),
    'agent prompt context labels cron every timeZone overlap paused',
  ],
  prompt: [(o) => thread.prompt('Hi', o), `${MESSAGE} text agent context labels`],
  send: [(o) => thread.send('Hi', o), `${MESSAGE} text agent context labels`],
  steer: [(o) => thread.steer('Hi', o), `${MESSAGE} text ifMissed turn urgent role key children`],
  editSteer: [(o) => thread.editSteer('s', 'Hi', o), 'from'],
  withdrawSteer: [(o) => thread.withdrawSteer('s', o), 'from'],
  interrupt: [(o) => thread.interrupt(o), 'id from turn text close'],
  pause: [(o) => thread.pause(o), 'id from'],
  unpause: [(o) => thread.unpause(o), 'id from'],
  approve: [(o) => thread.approve('c', o), 'id from input'],
  deny: [(o) => thread.deny('c', o), 'id from reason'],
  answer: [(o) => thread.answer('c', 'Yes', o), 'id from'],
  complete: [(o) => thread.complete('c', o), 'id from error'],
  cancelCall: [(o) => thread.cancelCall('c', o), 'id from'],
  close: [(o) => thread.close(o), 'id from'],
  resume: [(o) => thread.resume(o), 'prompt keepOpen taskQueue'],
  fork: [(o) => thread.fork(o), 'id turn step steer agent prompt keepOpen taskQueue'],
  events: [(o) => thread.events(o), 'after from follow signal onStart'],
  transcript: [(o) => thread.transcript(o), 'from last before'],
  steers: [(o) => thread.steers(o), 'from'],
  result: [(o) => thread.result(o), 'signal'],
  steerOutcome: [(o) => thread.steerOutcome('s', o), 'signal'],
  controlOutcome: [(o) => thread.controlOutcome('c', o), 'signal'],
  "a turn's result": [(o) => thread.turn('t').result(o), 'signal'],
  "a turn's events": [(o) => thread.turn('t').events(o), 'signal'],
};

/** No option takes one. */
const WRONG = new Date(0);

const nestedAs = (path: string, value: unknown) =>
  path.split('.').reduceRight((inner, name) => ({ [name]: inner }), value);

const refusalOf = (use: () => unknown) =>
  (async () => use())().then(
    () => 'It was accepted.',
    (error) => error.message,
  );

test.each(Object.entries(ENTRY_POINTS))(
  '%s names an option that is unknown or of the wrong type',
  async (_, [use, list]) => {
    const paths = list.split(' ').filter(Boolean);
    const misspelt = [
      'misspelt',
      ...paths.filter((path) => path.includes('.')).map((path) => path.replace(/\w+$/, 'misspelt')),
    ];
    for (const path of [...misspelt, ...paths]) {
      const refusal = await refusalOf(() => use(nestedAs(path, WRONG)));
      expect(refusal).toMatch(new RegExp(`\\b${path.split('.').at(-1)}\\b`));
    }
  },
);

test('options that are no object, or that another would leave without effect, are refused', async () => {
  const { signal } = new AbortController();
  for (const use of [
    () => thread.result(signal),
    () => thread.steer('Hi', true),
    () => thread.fork(2),
    () => workspaceTools('.' as any),
  ])
    expect(await refusalOf(use)).toMatch(/an object/);
  const beside = { client: client.temporal, dataConverter: { payloadCodecs: [] } };
  expect(await refusalOf(() => connect(beside))).toMatch(/dataConverter has no effect beside client/);
  const { connection } = client.temporal;
  expect(await refusalOf(() => createWorker({ agents, connection, address }))).toMatch(/address has no effect/);
  expect(await refusalOf(() => openaiChat({ model: 'm', price: { input: 1 } as any }))).toMatch(/price.output/);
});

test('a field of .mcp.json that only other programs know is named', () => {
  const file = join(projectFolder(), 'servers.json');
  writeFileSync(file, '{ "mcpServers": { "a": { "command": "c", "disabledTools": ["drop"] } } }');
  const warn = jest.spyOn(process, 'emitWarning').mockImplementation();
  expect(mcpFromFile(file)).toHaveLength(1);
  expect(warn).toHaveBeenCalledWith(expect.stringContaining('disabledTools'), 'MidcourseWarning');
  warn.mockRestore();
});

test('every route of the gateway names a field or a parameter that is unknown or of the wrong type', async () => {
  const gateway = createGateway({
    agents: client,
    authorize: () => ({ complete: true, handOver: true, delete: true }),
  });
  for (const { method, path, body, query } of ROUTES) {
    const url = `http://gateway.invalid${pathParameters(path).reduce((filled, name) => filled.replace(`{${name}}`, 'x'), path)}`;
    const detailOf = async (search: string, json?: object) => {
      const init = { method, body: JSON.stringify(json), headers: { 'content-type': 'application/json' } };
      const response = await gateway(new Request(url + search, init));
      expect(response.status).toBe(400);
      return ((await response.json()) as any).detail;
    };
    const least = Object.fromEntries(
      ['text', 'prompt', 'call', 'agent'].filter((name) => body?.shape[name]).map((name) => [name, 'x']),
    );
    expect(await detailOf('?misspelt=1', body && least)).toContain('misspelt');
    for (const name of body ? ['misspelt', ...Object.keys(body.shape)] : [])
      if (name !== 'output') expect(await detailOf('', { ...least, [name]: [[]] })).toContain(name);
    for (const name of Object.keys(query?.shape ?? {}))
      if (name !== 'after') expect(await detailOf(`?${name}=`)).toContain(name);
  }
});

test.each([
  ['taskqueue', ['list'], "taskqueue: 'q'"],
  ['payloadCodec', ['list'], 'dataConverter: { payloadCodec: [] }'],
  ['--unatended', ['run', 'Hi', '--unatended'], ''],
  ['--limit', ['list', '--limit', 'ten'], ''],
  ['--health-host', ['worker', '--health-host', '127.0.0.1'], ''],
])('the CLI names %s', async (name, args, fields) => {
  const cwd = projectFolder({ 'midcourse.config.js': `module.exports = { agents: [{}], ${fields} }` });
  expect(await cli(args, { cwd })).toMatchObject({ code: 2, stderr: expect.stringContaining(name) });
});
