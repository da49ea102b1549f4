import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { BundlerPlugin, InjectedSinks, WorkerOptions, WorkerPlugin } from '@temporalio/worker';
import { RunningActivities } from '../activities/attempts.js';
import { Catalog } from '../activities/catalog.js';
import { type Activities, createActivities } from '../activities/index.js';
import { SearchAttributes } from '../activities/search-attributes.js';
import { Stops } from '../activities/stops.js';
import { ThreadCache } from '../activities/thread-cache.js';
import { type Agent, fixed } from '../agents/define-agent.js';
import { embeddedServerBehind, namespaceIdOf } from '../connection/identity.js';
import { type EmbeddedServer, embeddedServerAt } from '../embedded/find.js';
import { createPublisher } from '../live/live.js';
import type { LivePublisher } from '../live/publisher.js';
import { flushTelemetry } from '../observability/instruments.js';
import { reportSink } from '../observability/report-sink.js';
import { TurnSpans } from '../observability/turn-spans.js';
import type { WorkerSinks } from '../protocol/activities.js';
import { MidcourseError } from '../protocol/errors.js';
import { DEFAULTS } from '../protocol/limits.js';
import { NOTIFIER, WORKFLOW_TYPE } from '../protocol/names.js';
import type { NotifyInput, OnEvent } from '../protocol/notifications.js';
import { CHECKED_LATER, checkSettings, FUNCTION, LIST, type Rules, TEXT } from '../protocol/options.js';
import { backendOf, chooseStore, type StoreOptions } from '../store/open.js';
import { Store } from '../store/store.js';
import { notifier } from './notifications.js';
import { OwnServer } from './own-server.js';
import { keepPruned } from './pruning.js';
import { type GuardedRun, RunGuard } from './run-guard.js';
import { containStrayErrors } from './stray-errors.js';
import { INTERCEPTORS_PATH, PAYLOAD_CONVERTER_PATH } from './workflow-bundle.js';

export interface PluginOptions extends StoreOptions {
  agents: Agent[];
  /** Carries live tokens between machines. Defaults to `MIDCOURSE_REDIS_URL`. */
  redisUrl?: string;
  /**
   * The time between heartbeats of a running request or call, from 1,000. Less finds a lost worker sooner, and costs
   * more actions. Defaults to `MIDCOURSE_HEARTBEAT_MS`, or else 15 s, or 1 s on the embedded server.
   */
  heartbeatMs?: number;
  /** Hears of finished turns, approvals, questions, steer outcomes and closed threads. Give every worker the same. */
  onEvent?: OnEvent;
}

export const PLUGIN_RULES: Rules<PluginOptions> = {
  agents: LIST,
  store: CHECKED_LATER,
  redisUrl: TEXT,
  heartbeatMs: CHECKED_LATER,
  onEvent: FUNCTION,
};

const QUICKEST_HEARTBEAT_MS = 1000;

/** Temporal's default for a worker's activities. */
const USUAL_SLOTS = 100;

const SETTINGS: Partial<WorkerOptions> = {
  shutdownGraceTime: DEFAULTS.shutdownGraceMs,
  // The activities pace their own heartbeats. Without a live channel, stops arrive by heartbeat, so none should be
  // delayed.
  maxHeartbeatThrottleInterval: QUICKEST_HEARTBEAT_MS / 4,
  // How long a dead worker delays its threads' next task or query.
  stickyQueueScheduleToStartTimeout: '1s',
};

/**
 * Adds agents to one Temporal worker, whose workflows must export all of `midcourse/workflows`. If you bundle ahead of
 * time, pass it to `bundleWorkflowCode` too.
 *
 * Unless you set them, it gives the whole worker a shutdown grace of 30 s, a heartbeat throttle of 0.25 s and a sticky
 * timeout of 1 s. It installs a payload converter that lets a thread reject a signal which is not JSON; with a
 * converter of your own, such a signal blocks the thread. It also adds an `uncaughtException` listener, for errors that
 * tools leave behind. Your own errors still end the process.
 */
export function midcoursePlugin(options: PluginOptions): WorkerPlugin & BundlerPlugin {
  checkSettings('the plugin', options, PLUGIN_RULES);
  return pluginFor(options, ({ connection }) =>
    // Without a connection, Temporal's worker makes one to its usual address.
    connection ? embeddedServerBehind(connection, {}) : embeddedServerAt('localhost'),
  );
}

/** `findEmbedded` gives the embedded server if the worker is connected to it. */
export function pluginFor(
  { agents, redisUrl, store: named, heartbeatMs: given, onEvent }: PluginOptions,
  findEmbedded: (options: WorkerOptions) => Promise<EmbeddedServer | undefined> | EmbeddedServer | undefined,
  run?: GuardedRun,
): WorkerPlugin & BundlerPlugin {
  const catalog = new Catalog(agents);
  const turnSpans = new TurnSpans();
  const choice = chooseStore({ store: named });
  const chosenHeartbeatMs = heartbeatOf(given);
  let stops: Stops | undefined;
  let embedded: EmbeddedServer | undefined;
  let ownServer: OwnServer | undefined;
  let client: Client | undefined;
  let live: LivePublisher | undefined;
  return {
    name: 'midcourse',

    configureBundler: (options) => ({
      ...options,
      payloadConverterPath: options.payloadConverterPath ?? PAYLOAD_CONVERTER_PATH,
      workflowInterceptorModules: [...(options.workflowInterceptorModules ?? []), INTERCEPTORS_PATH],
    }),

    async configureWorker(options) {
      const own = (options.activities ?? {}) as Activities;
      assertNoClash(catalog, own);
      const codecs = options.dataConverter?.payloadCodecs ?? [];
      const namespace = options.namespace ?? 'default';
      embedded = await findEmbedded(options);
      ownServer = embedded && new OwnServer(embedded);
      const heartbeatMs = chosenHeartbeatMs ?? (embedded ? undefined : DEFAULTS.heartbeatMs);
      const backend = await backendOf(choice, () => embedded);
      const namespaceId = (): Promise<string> => namespaceIdOf(Context.current().client.connection, namespace);
      const store = backend && new Store(backend, { namespace, namespaceId, codecs });
      live = createPublisher({ namespace, redisUrl, codecs });
      stops = new Stops(live);
      const running = new RunningActivities(stops, heartbeatMs ?? QUICKEST_HEARTBEAT_MS, codecs.length > 0);
      const guard = run && new RunGuard(run, catalog);
      const cache = guard?.cache(store) ?? new ThreadCache(store);
      const searchAttributes = new SearchAttributes();
      let activities = createActivities(
        { catalog, cache, live, stops, store, heartbeatMs, searchAttributes, turnSpans, notifies: Boolean(onEvent) },
        running,
      );
      const notify = notifier(onEvent, options.maxConcurrentActivityTaskExecutions ?? USUAL_SLOTS);
      activities[NOTIFIER.activity] = (input: NotifyInput) => running.run({}, (attempt) => notify(attempt, input));
      for (const check of [guard, ownServer]) activities = check?.around(activities) ?? activities;
      const sinks: InjectedSinks<WorkerSinks> = {
        midcourse: {
          stop: { fn: ({ runId }, names) => stops?.stop(runId, names) },
          useAttributes: { fn: (info, use) => client && searchAttributes.noteUse(client, info, use) },
          report: {
            fn(info, report) {
              if (report.type === 'turn') catalog.forget(info.workflowId);
              if (info.workflowType === WORKFLOW_TYPE) reportSink(turnSpans, info, report);
            },
          },
        },
      };
      return {
        ...SETTINGS,
        ...options,
        activities: { ...own, ...activities, default: shareDefault(activities, own) },
        sinks: { ...options.sinks, ...sinks },
      };
    },

    async runWorker(worker, next) {
      stops?.listen();
      client = worker.client;
      const stopped = new AbortController();
      containStrayErrors();
      const pruned = choice === 'default' ? embedded?.store : named;
      const pruning = embedded && choice !== 'none' && keepPruned(worker, embedded, pruned, stopped.signal);
      const watching = ownServer?.watch(worker, stopped.signal);
      try {
        await next(worker);
      } finally {
        stopped.abort();
        turnSpans.endAll();
        await Promise.all([pruning, catalog.close(), live?.close(), flushTelemetry()]);
      }
      const displaced = await watching;
      if (displaced) throw displaced;
    },
  };
}

function heartbeatOf(given: number | undefined): number | undefined {
  const variable = process.env.MIDCOURSE_HEARTBEAT_MS;
  const chosen = given ?? (variable ? Number(variable) : undefined);
  if (chosen === undefined || (Number.isInteger(chosen) && chosen >= QUICKEST_HEARTBEAT_MS && chosen <= 3_600_000))
    return chosen;
  const problem = 'heartbeatMs (or MIDCOURSE_HEARTBEAT_MS) must be a whole number from 1000 to 3600000.';
  throw new MidcourseError('invalid-config', problem);
}

function assertNoClash({ agents }: Catalog, own: Activities): void {
  const names = agents.flatMap(({ tools }) => fixed(tools).flatMap((tool) => ('name' in tool ? tool.name : [])));
  const clash = names.find((name) => Object.hasOwn(own, name));
  if (clash)
    throw new MidcourseError('invalid-config', `The tool "${clash}" has the name of one of this worker's activities.`);
}

/** The default activity: ours for threads, and the user's own for other workflows. */
function shareDefault(ours: Activities, own: Activities): (...args: [never]) => Promise<unknown> {
  return async (...args) => {
    const { workflowType, activityType } = Context.current().info;
    const activity = workflowType === WORKFLOW_TYPE ? ours.default : own.default;
    if (!activity) throw new Error(`Activity function ${activityType} is not registered on this Worker.`);
    return activity(...args);
  };
}
