import { type Command, Option } from 'commander';
import type { Agent } from '../../agents/define-agent.js';
import { MidcourseError } from '../../protocol/errors.js';
import type { LoggerOptions } from '../../worker/logger.js';
import {
  type AgentOptions,
  type CommonOptions,
  notBlank,
  wholeNumber,
  withAgentOptions,
  withConnectionOptions,
} from '../arguments.js';
import { chooseAgents, chooseModel } from '../project/agents.js';
import { assertOwnServer } from '../project/env-file.js';
import { ensureServer, loadProject, type Project, withClient } from '../project/project.js';
import { adoptRuns } from '../runs/adopt.js';
import { openRuns } from '../runs/record.js';
import { startWorker } from '../runs/worker.js';
import { stopSignal } from '../terminal/exit.js';

interface WorkerOptions extends CommonOptions, AgentOptions {
  healthPort?: number;
  healthHost?: string;
  logFormat?: LoggerOptions['format'];
  logLevel: LoggerOptions['level'];
}

export function register(program: Command): void {
  const format = new Option('--log-format <format>', '(default: text on a terminal, else json)');
  const level = new Option('--log-level <level>', 'the least that is logged');
  const command = program
    .command('worker')
    .description('serve the agents, and any run of this folder whose process has ended')
    .option('--health-port <port>', 'answer GET /healthz on this port', wholeNumber(0, 65_535))
    .option('--health-host <host>', 'the address for that (default: 127.0.0.1)', notBlank)
    .addOption(format.choices(['text', 'json']))
    .addOption(level.choices(['debug', 'info', 'warn', 'error']).default('info'))
    .addOption(new Option('--json', 'the same as --log-format json').implies({ logFormat: 'json' }));
  withConnectionOptions(withAgentOptions(command)).action(work);
}

async function work(options: WorkerOptions): Promise<void> {
  const { healthPort: port, healthHost: host, logFormat: format = process.stderr.isTTY ? 'text' : 'json' } = options;
  if (host && port === undefined) throw new MidcourseError('invalid-input', '--health-host needs --health-port.');
  const project = await loadProject(options);
  const agents = await ownAgents(project, options);
  assertOwnServer(options, project.target);
  await ensureServer(project);
  const [{ createLogger }, { serveHealth }] = await Promise.all([
    import('../../worker/logger.js'),
    import('../../worker/health.js'),
  ]);
  const logger = createLogger({ format, level: options.logLevel });

  await withClient(project, async (client) => {
    const signalled = stopSignal();
    const own = agents && (await startWorker(project, agents, logger));
    const stopping = new AbortController();
    const adopting = adoptRuns({ project, client, logger, signal: stopping.signal });
    try {
      const health = own && port !== undefined ? await serveHealth(own.worker, { port, host }) : undefined;
      const names = agents?.map(({ name }) => name);
      if (own)
        logger.info('Worker is ready', { taskQueue: project.taskQueue, agents: names, healthPort: health?.port });
      else logger.warn('No model is set, so this worker only takes up runs');
      await Promise.race([signalled, adopting, ...(own ? [own.stopped] : [])]);
      logger.info('Stopping once the running calls have finished; a second signal stops at once');
    } finally {
      stopping.abort();
      await Promise.all([own?.stop(), adopting]);
    }
  });
}

/** The worker's own agents. It may have none if it only finishes runs, since a run names its own model. */
async function ownAgents({ config }: Project, options: WorkerOptions): Promise<Agent[] | undefined> {
  const hasNone = !config && !(await chooseModel(options.model));
  return hasNone && options.healthPort === undefined && openRuns().length > 0
    ? undefined
    : chooseAgents(config, options);
}
