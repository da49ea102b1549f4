import { once, setMaxListeners } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../../dist/client/index.js';
import { messageOf } from '../../../dist/protocol/errors.js';
import { released } from '../../support/builds.js';
import { readToolLog } from '../../support/worker-process.js';
import { startRig } from '../rig.js';
import { type Break, brokenBuild } from './breaks.js';
import { flood } from './flood.js';
import { judge } from './judge.js';
import { type Line, persist } from './line.js';
import type { ThreadLog } from './logs.js';
import { Operator } from './operator.js';
import { serveOrders } from './orders.js';
import { AGENTS, chaoticProvider, PARENTS, RELEASED_AGENTS } from './provider.js';
import { randomFor } from './random.js';
import { sabotage } from './saboteur.js';
import { Sender } from './sender.js';
import type { Stage } from './stage.js';
import { storeFolderIn } from './store-folder.js';
import { createTally } from './tally.js';

export interface ChaosOptions {
  seed: number;
  threads: number;
  steers: number;
  workers: number;
  kills: number;
  freezes: number;
  floods: number;
  floodSize: number;
  heartbeatMs: number;
  holdMs: number;
  restarts: number;
  outages: number;
  store: boolean;
  upgrade: boolean;
  minutes: number;
  break?: Break[];
}

/** Brings a rollover every few steps, in place of every few hundred. */
const EARLY_ROLLOVER = '--dynamic-config-value=limit.historyCount.suggestContinueAsNew=200';
const STILL_RUNNING = 'it was still running when time ran out';

const agentOf = (thread: number) => PARENTS[thread % PARENTS.length];

/** If anything was found, `folder` is kept with every log and the server's database. */
export async function runChaos(options: ChaosOptions, showProgress?: (line: string) => void) {
  const { seed, steers, upgrade, heartbeatMs } = options;
  const stage: Stage = {
    upgradedAt: upgrade ? Infinity : 0,
    hasStore: options.store && !upgrade,
    isRolledOut: !upgrade,
  };
  const { counts, tally } = createTally();
  const threads = Array.from({ length: options.threads }, (_, index): ThreadLog => {
    const provided = { window: agentOf(index).contextWindow, requests: [], summaries: [], reads: {} };
    const sent = { messages: [], pauses: [], interrupts: [], cancels: {}, completions: [], decisions: {} };
    return { id: `thread-${index}`, ...provided, ...sent, ending: STILL_RUNNING };
  });
  const rig = await startRig(chaoticProvider(seed, threads, stage, tally), [EARLY_ROLLOVER]);
  const { folder } = rig;
  await serveOrders(rig);
  const storeFolder = options.store ? storeFolderIn(folder) : undefined;
  const storeClient = await connect({ client: rig.client.temporal, store: storeFolder?.url });
  const build = options.break && brokenBuild(options.break, join(folder, 'broken-build'));
  const crashes: string[] = [];
  async function startWorker(settings: { build?: string; store?: string } = {}) {
    const agents = upgrade && settings.build === released() ? RELEASED_AGENTS : AGENTS;
    const worker = await rig.startWorker({ agents, build, heartbeatMs, ...settings });
    void worker.exited.then((how) => worker.wasKilled() || crashes.push(`worker ${worker.pid} ended with ${how}`));
    return worker;
  }
  const first = upgrade ? { build: released() } : { store: storeFolder?.url };
  const workers = await Promise.all(Array.from({ length: options.workers }, () => startWorker(first)));

  const over = new AbortController();
  const { signal } = over;
  setMaxListeners(0, signal);
  setTimeout(() => over.abort(), options.minutes * 60_000).unref();
  const lines = threads.map((log): Line => {
    const [plain, storing] = [rig.client, storeClient].map((client) => client.thread(log.id));
    return {
      get thread() {
        return stage.hasStore ? storing : plain;
      },
      stage,
      tally,
      folder,
      holdMs: options.holdMs,
      signal,
    };
  });
  const driven = threads.map((log, index) => {
    const quota = Math.floor((steers + index) / threads.length);
    return drive(lines[index], log, { seed, quota, agent: agentOf(index).name }).catch((error) => {
      if (!signal.aborted) log.ending = messageOf(error);
    });
  });
  const progress = () => (counts['steers accepted'] ?? 0) / steers;
  const ticks = setInterval(() => {
    const running = threads.filter(({ ending }) => ending === STILL_RUNNING).length;
    const failures = threads.flatMap(({ id, ending }) =>
      [STILL_RUNNING, 'completed'].includes(ending) ? [] : `${id}: ${ending}`,
    );
    const blows = ['workers killed', 'workers frozen', 'signals of floods'].map(
      (name) => `${counts[name] ?? 0} ${name}`,
    );
    showProgress?.(
      [
        `${counts['steers accepted'] ?? 0} steers`,
        `${running} threads running`,
        ...blows,
        ...crashes,
        ...failures,
      ].join(', '),
    );
  }, 60_000);
  const random = randomFor(seed, 'saboteur');
  async function floodThread(index: number) {
    stage.flooded = index % lines.length;
    await flood(lines[stage.flooded], `flood${index}`, options.floodSize);
    stage.flooded = undefined;
  }
  await Promise.all([
    sabotage({
      ...options,
      threads,
      floodThread,
      rig,
      workers,
      startWorker,
      stage,
      storeFolder,
      progress,
      random,
      tally,
      crashes,
      signal,
    }),
    Promise.race([Promise.all(driven), once(signal, 'abort')]).then(() => over.abort()),
  ]);

  clearInterval(ticks);

  const logs = {
    threads,
    tools: readToolLog(folder),
    violations: rig.violations,
    crashes,
    upgradedAt: stage.upgradedAt,
  };
  const findings = judge(logs);
  const keepFolder = Object.keys(findings).length > 0;
  if (keepFolder) writeFileSync(join(folder, 'threads.json'), JSON.stringify(threads));
  await storeClient.close();
  await rig.close({ keepFolder });
  return { counts, findings, folder };
}

async function drive(line: Line, log: ThreadLog, { seed, quota, agent }) {
  const operator = new Operator(line, log, randomFor(seed, `operator of ${log.id}`));
  const sender = new Sender(line, log, randomFor(seed, `sender of ${log.id}`), quota, operator);
  await sender.start(agent);
  await Promise.all([sender.run(), operator.attend()]);
  const { status } = await persist(line, () => line.thread.result({ signal: line.signal }));
  // A turn that failed on the way has left its own ending.
  if (log.ending === STILL_RUNNING) log.ending = status;
}
