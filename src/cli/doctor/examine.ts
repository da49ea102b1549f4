import { Catalog } from '../../activities/catalog.js';
import { type Agent, modelsOf, type ResolvedAgent } from '../../agents/define-agent.js';
import { messageOf } from '../../protocol/errors.js';
import type { Model } from '../../protocol/model.js';
import { modelErrorKindOf } from '../../protocol/model-error.js';
import { DEFAULT_TASK_QUEUE } from '../../protocol/names.js';
import type { ConnectionOptions } from '../arguments.js';
import { chooseAgents, pickAgent } from '../project/agents.js';
import { ensureServer, loadProject, type Project } from '../project/project.js';
import { checkServer } from './check-server.js';
import { checkStore } from './check-store.js';
import type { Finding } from './finding.js';

export interface DoctorOptions extends ConnectionOptions {
  steer?: boolean;
  agent?: string;
  model?: string;
}

/** Each finding as soon as it is known. One failure does not hide the checks that can do without it. */
export async function* examine(options: DoctorOptions): AsyncGenerator<Finding> {
  yield checkNode(process.versions.node);
  const { project, finding: config } = await checkConfig(options);
  yield config;
  const server = options.steer ? await startAndCheckServer(project) : await checkServer(project);
  yield* server;
  if (config.status === 'fail') return yield { check: 'model', status: 'skip', detail: 'the config does not load' };
  yield await checkStore(project);

  let agents: Agent[];
  try {
    agents = new Catalog(await chooseAgents(project.config, options)).agents;
    if (options.agent) agents = [pickAgent(agents, options.agent)];
  } catch (error) {
    return yield { check: 'model', status: 'fail', detail: messageOf(error) };
  }
  const answering = new Set<Model>();
  for (const model of new Set(agents.flatMap(modelsOf))) {
    const users = agents.filter((agent) => modelsOf(agent).includes(model)) as ResolvedAgent[];
    const finding = await checkModel(
      model,
      users.map(({ name }) => name),
    );
    if (finding.status === 'ok') answering.add(model);
    yield finding;
    if (model.assumptions) yield await listAssumptions(model, users);
  }

  for (const { name } of agents.filter(({ model }) => typeof model === 'function')) {
    yield { check: 'model', status: 'skip', detail: `the model of ${name} depends on a thread's context` };
  }

  const agent = agents[0] as ResolvedAgent | undefined;
  if (!options.steer || !agent) return;
  if (server[0]?.status !== 'ok' || !answering.has(agent.model)) {
    return yield { check: 'steering', status: 'skip', detail: 'it needs the server and the model' };
  }
  yield await (await import('./check-steering.js')).checkSteering(project, agent);
}

async function checkConfig(options: DoctorOptions): Promise<{ project: Project; finding: Finding }> {
  try {
    const project = await loadProject(options);
    const { config } = project;
    const names = config && new Catalog(config.agents).agents.map(({ name }) => name);
    const detail = names ? `${config.file}: ${names.join(', ')}` : 'none here, so the default agent is used';
    return { project, finding: { check: 'config', status: 'ok', detail } };
  } catch (error) {
    const { address, namespace, profile } = options;
    const project = {
      config: undefined,
      target: { address, namespace, profile },
      taskQueue: options.taskQueue ?? DEFAULT_TASK_QUEUE,
    };
    return { project, finding: { check: 'config', status: 'fail', detail: messageOf(error) } };
  }
}

function startAndCheckServer(project: Project): Promise<Finding[]> {
  return ensureServer(project).then(
    () => checkServer(project),
    (error: unknown) => [{ check: 'server', status: 'fail', detail: messageOf(error) }],
  );
}

export function checkNode(version: string): Finding {
  const oldest = String(require('../../../package.json').engines.node).replace('>=', '');
  if (version.localeCompare(oldest, 'en', { numeric: true }) >= 0) {
    return { check: 'node', status: 'ok', detail: version };
  }
  return { check: 'node', status: 'fail', detail: `${version} is too old`, fix: `Install Node.js ${oldest} or later.` };
}

async function listAssumptions(model: Model, users: ResolvedAgent[]): Promise<Finding> {
  const usual = await usualDelivery(model);
  const deliveries = users.map(
    ({ steering }) => `steers by ${steering?.delivery ? `${steering.delivery} (your setting)` : usual}`,
  );
  const phrases = new Set([...(model.assumptions ?? []), ...deliveries]);
  return { check: 'assumed', status: 'ok', detail: `${model.id}: ${[...phrases].join('; ')}` };
}

async function usualDelivery(model: Model): Promise<string> {
  if (model.delivery) return `${model.delivery} (what suits this model)`;
  // A model that cannot be reached has a finding of its own.
  const rewrites = await (model.rewritesAtUserMessage?.().catch(() => undefined) ?? false);
  if (rewrites) return "tool-marker (the server's chat template)";
  return rewrites === false
    ? 'user-turn (the default)'
    : 'user-turn, or tool-marker if that would cost it its reasoning';
}

const TIMEOUT_MS = 120_000;

/** Makes one short request. `users` names the agents that have this model. */
async function checkModel(model: Model, users: string[]): Promise<Finding> {
  const subject = `${model.id} (${users.join(', ')})`;
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const messages = [{ role: 'user', text: 'Reply with the word OK.' } as const];
  try {
    await model.generate({ system: '', tools: [], messages, delivery: 'user-turn', signal, onDelta: () => {} });
    return { check: 'model', status: 'ok', detail: `${subject} answers` };
  } catch (error) {
    const problem = signal.aborted ? `no answer within ${TIMEOUT_MS / 1000} s` : messageOf(error);
    // A provider's own message says what to change, except for a fault that should pass.
    const fix = modelErrorKindOf(error) === 'transient' ? 'Try again later. An agent would wait and retry.' : undefined;
    return { check: 'model', status: 'fail', detail: `${subject}: ${problem}`, fix };
  }
}
