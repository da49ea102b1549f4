import type { Client } from '@temporalio/client';
import { optionalTsToMs } from '@temporalio/common';
import type { Agents } from '../../client/index.js';
import { rpc } from '../../client/rpc.js';
import { throttlingOf } from '../../client/standstill.js';
import { GRPC, grpcCodeOf } from '../../connection/failures.js';
import { configuredTarget, resolveTarget } from '../../connection/target.js';
import { findEmbeddedServer } from '../../embedded/find.js';
import { isMidcourseError, messageOf } from '../../protocol/errors.js';
import { ATTRIBUTE_TYPES, LABELS_ATTRIBUTE } from '../../protocol/names.js';
import { shellWord } from '../../protocol/text.js';
import { type Project, withClient } from '../project/project.js';
import { commandLine, workerCommand } from '../terminal/command-line.js';
import { count } from '../terminal/event-line.js';
import type { Finding } from './finding.js';

const SHORT_RETENTION_DAYS = 30;
const DAY_MS = 86_400_000;
const TIMEOUT_MS = 30_000;

/** The server first, then what depends on it. Starts nothing and changes nothing. */
export async function checkServer(project: Project): Promise<Finding[]> {
  try {
    if (!configuredTarget(project.target) && !findEmbeddedServer()) {
      const detail = 'none is configured, and the embedded one is not running; `midcourse run` starts it';
      return [{ check: 'server', status: 'skip', detail, fix: 'To check it now: midcourse server start' }];
    }
    // The store has a check of its own.
    return await withClient({ ...project, store: '' }, (client) =>
      client.temporal.withDeadline(Date.now() + TIMEOUT_MS, () => checkNamespace(client, project)),
    );
  } catch (error) {
    return [{ check: 'server', status: 'fail', detail: messageOf(error) }];
  }
}

async function checkNamespace(client: Agents, project: Project): Promise<Finding[]> {
  const { connectionOptions, namespace, embedded, uiUrl } = resolveTarget(project.target);
  const { address } = connectionOptions;
  const { profile } = project.target;
  const flags = ['--address', address, '--namespace', namespace, ...(profile ? ['--profile', profile] : [])];
  const where = flags.map(shellWord).join(' ');
  const { workflowService } = client.temporal;
  const session = { client: client.temporal };
  const described = await rpc(session, () => workflowService.describeNamespace({ namespace })).catch(
    (error: unknown) => {
      if (!isMidcourseError(error, 'invalid-config')) throw error;
    },
  );
  if (!described) {
    const fix = `temporal operator namespace create ${where} --retention 90d`;
    return [{ check: 'server', status: 'fail', detail: `${address} has no namespace "${namespace}"`, fix }];
  }
  const detail = `${embedded ? 'embedded, at ' : ''}${address}, namespace "${namespace}"${uiUrl ? `, UI ${uiUrl}` : ''}`;
  const findings: Finding[] = [
    { check: 'server', status: 'ok', detail },
    checkRetention(optionalTsToMs(described.config?.workflowExecutionRetentionTtl) ?? 0, where),
  ];
  const throttling = await throttlingOf(session);
  if (throttling) {
    // The other checks would wait, and workers whose polls are turned away would seem to be missing.
    const fix = 'Raise the rate limit of the namespace, or run fewer agents at once.';
    return [...findings, { check: 'throttling', status: 'warn', detail: throttling.message, fix }];
  }
  const checks = {
    attributes: () => checkAttributes(client.temporal, where),
    workers: () => checkWorkers(client, project),
    threads: () => checkThreads(client, project),
  };
  for (const [check, run] of Object.entries(checks) as [keyof typeof checks, () => Promise<Finding>][]) {
    const failed = (error: unknown): Finding => ({
      check,
      // A failed check is only skipped, since agents run without the server's index.
      status: isMidcourseError(error, 'access-denied') ? 'fail' : 'skip',
      detail: messageOf(error),
    });
    findings.push(await run().catch(failed));
  }
  return findings;
}

async function checkThreads(client: Agents, { target }: Project): Promise<Finding> {
  const [first, ...others] = await client.list({ state: 'stuck', limit: 100 });
  if (!first) return { check: 'threads', status: 'ok', detail: 'none is stuck' };
  const { stuck = 'it has just gone on' } = await client.thread(first.id).describe();
  const more = others.length > 0 ? `, as does that of ${count(others.length, 'other')}` : '';
  const detail = `the workflow task of ${JSON.stringify(first.id)} keeps failing (${stuck})${more}`;
  return {
    check: 'threads',
    status: 'warn',
    detail,
    fix: `See the workers' log. To list them: ${commandLine(target, 'list')} --state stuck`,
  };
}

function checkRetention(retentionMs: number, where: string): Finding {
  const days = Number((retentionMs / DAY_MS).toFixed(2));
  const detail = `finished turns can be read for ${count(days, 'day')}`;
  if (days >= SHORT_RETENTION_DAYS) return { check: 'retention', status: 'ok', detail };
  const fix = `temporal operator namespace update ${where} --retention 90d`;
  return { check: 'retention', status: 'warn', detail: `${detail}, and are then deleted`, fix };
}

/** Asks by counting, since Temporal Cloud does not let clients list search attributes. */
async function checkAttributes(client: Client, where: string): Promise<Finding> {
  const names = Object.keys(ATTRIBUTE_TYPES) as (keyof typeof ATTRIBUTE_TYPES)[];
  const missing: typeof names = [];
  for (const name of names) {
    await rpc({ client }, () => client.workflow.count(`${name} = "-"`)).catch((error: unknown) => {
      if (grpcCodeOf(error) !== GRPC.invalidArgument) throw error;
      missing.push(name);
    });
  }
  if (missing.length === 0) return { check: 'attributes', status: 'ok', detail: names.join(', ') };
  const flags = missing.map((name) => `--name ${name} --type ${ATTRIBUTE_TYPES[name]}`).join(' ');
  const unfiltered = missing[0] === LABELS_ATTRIBUTE ? '' : 'threads cannot be filtered by agent and state, and ';
  return {
    check: 'attributes',
    status: 'warn',
    detail: `without ${missing.join(' and ')}, ${unfiltered}a filter by label reads every thread`,
    fix: `temporal operator search-attribute create ${where} ${flags}`,
  };
}

async function checkWorkers(client: Agents, { target, taskQueue }: Project): Promise<Finding> {
  const workers = await client.workers();
  const queue = `on the task queue "${taskQueue}"`;
  if (workers.length > 0) {
    const detail = `${count(workers.length, 'worker')} ${queue}: ${workers.map(({ identity }) => identity).join(', ')}`;
    return { check: 'workers', status: 'ok', detail };
  }
  const detail = `none ${queue}, so work from services and schedules waits; \`run\` and \`chat\` bring their own`;
  return { check: 'workers', status: 'warn', detail, fix: workerCommand(target, taskQueue) };
}
