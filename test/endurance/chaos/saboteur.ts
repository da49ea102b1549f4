import { setTimeout as sleep } from 'node:timers/promises';
import { heartbeatTimeouts } from '../../../dist/protocol/limits.js';
import { eventually } from '../../../dist/system/eventually.js';
import { readToolLog, type WorkerProcess } from '../../support/worker-process.js';
import type { Rig } from '../rig.js';
import type { ThreadLog } from './logs.js';
import { SLOW_CALL_MS } from './model.js';
import type { Random } from './random.js';
import type { Stage } from './stage.js';
import type { StoreFolder } from './store-folder.js';
import type { Tally } from './tally.js';

export interface Sabotage {
  rig: Rig;
  workers: WorkerProcess[];
  /** By default on this checkout's build, and with no store. */
  startWorker(settings?: { build?: string; store?: string }): Promise<WorkerProcess>;
  threads: ThreadLog[];
  floodThread(index: number): Promise<void>;
  heartbeatMs: number;
  stage: Stage;
  storeFolder?: StoreFolder;
  upgrade: boolean;
  outages: number;
  kills: number;
  freezes: number;
  floods: number;
  restarts: number;
  /** The share of the steers that has been accepted. */
  progress(): number;
  random: Random;
  tally: Tally;
  /** Workers that ended by themselves, or did not end when they were told to. */
  crashes: string[];
  /** Fires when no thread is running any more. */
  signal: AbortSignal;
}

/** The last part of a run is left alone, so that every blow falls on threads that are still being steered. */
const SPAN = { from: 0, to: 0.8 };
/** The parts of a run that the rollout takes. Senders wait for its end once they are halfway. */
const UPGRADE = { from: 0, to: 0.3 };
const NAMING = { from: 0.3, to: 0.45 };
const STORE_OUTAGE_MS = 6000;
const AIMING_MS = 20_000;
/** Several times a worker's grace. */
const STOPPING_MS = 180_000;

/** Outlasts every heartbeat timeout, and the retries within Temporal's client. */
const longMsOf = ({ heartbeatMs }: Sabotage) => Math.max(35_000, heartbeatTimeouts(heartbeatMs).call + 5000);
const BRIEF_FREEZE_MS = 4000;

const RESTARTS = [
  { signal: 'SIGKILL', ms: 500 },
  { signal: 'SIGKILL', ms: 'long' },
  { signal: 'SIGTERM', ms: 2000 },
] as const;

/** Strikes workers and the server, one at a time, at seeded points of the run's progress. The store fails meanwhile, and floods come. */
export async function sabotage(plan: Sabotage) {
  const { kills, freezes, floods, restarts, outages, upgrade, storeFolder, stage, workers, random } = plan;
  const spread = (times: number, strike: (index: number) => Promise<void>, { from, to } = SPAN) =>
    Array.from({ length: times }, (_, index) => ({
      due: from + ((to - from) * (index + 0.2 + random.below(80) / 100)) / times,
      strike: () => strike(index),
    }));
  // Release 0.1.0 withstands neither a freeze before a call nor a flood.
  const late = { ...SPAN, from: upgrade ? NAMING.to : 0 };
  const freezings = [
    () => freezeBeforeCall(plan),
    () => freeze(plan, longMsOf(plan)),
    () => freeze(plan, BRIEF_FREEZE_MS),
  ];
  const blows = [
    ...spread(kills, (index) => killWorker(plan, index % 2 === 0)),
    ...spread(freezes, (index) => freezings[index % freezings.length](), late),
    ...spread(restarts, (index) => restartServer(plan, RESTARTS[index % RESTARTS.length])),
    ...spread(upgrade ? workers.length : 0, (index) => upgradeWorker(plan, index), UPGRADE),
    ...spread(upgrade && storeFolder ? workers.length : 0, (index) => nameStore(plan, index), NAMING),
  ];
  const storeBlows = spread(
    storeFolder ? outages : 0,
    (index) => (index % 2 === 0 ? breakStore : strayWorker)(plan),
    late,
  );
  await Promise.all([
    strikeInOrder(plan, blows),
    strikeInOrder(plan, storeBlows, () => stage.hasStore),
    strikeInOrder(plan, spread(floods, plan.floodThread, late), () => stage.isRolledOut),
  ]);
}

async function strikeInOrder(
  { progress, signal }: Sabotage,
  blows: { due: number; strike(): Promise<void> }[],
  isReady = () => true,
) {
  for (const { due, strike } of blows.sort((a, b) => a.due - b.due)) {
    while ((progress() < due || !isReady()) && !signal.aborted) await sleep(50);
    if (signal.aborted) return;
    await strike();
  }
}

async function killWorker({ rig, workers, startWorker, random, tally }: Sabotage, isAimed: boolean) {
  const drawn = random.below(workers.length);
  const victim = (isAimed ? await inTheMiddleOfACharge(rig, workers) : undefined) ?? drawn;
  const { build, store } = workers[victim];
  await workers[victim].kill();
  tally('workers killed');
  workers[victim] = await startWorker({ build, store });
}

/** As in a rolling deploy, the old worker is told to stop once the new one runs. */
async function replaceWorker(plan: Sabotage, index: number, store?: string) {
  const old = plan.workers[index];
  plan.workers[index] = await plan.startWorker({ store });
  await stopWorker(plan, old);
}

async function stopWorker({ crashes }: Sabotage, worker: WorkerProcess) {
  const ended = worker.kill('SIGTERM').then(() => true);
  if (await Promise.race([ended, sleep(STOPPING_MS, false, { ref: false })])) return;
  crashes.push(`worker ${worker.pid} did not stop, and is ${await worker.state()}`);
  await worker.kill();
}

async function upgradeWorker(plan: Sabotage, index: number) {
  const { workers, stage, storeFolder, tally } = plan;
  await replaceWorker(plan, index);
  tally('workers upgraded');
  if (index === workers.length - 1) Object.assign(stage, { upgradedAt: Date.now(), isRolledOut: !storeFolder });
}

async function nameStore(plan: Sabotage, index: number) {
  const { workers, stage, storeFolder, tally } = plan;
  await replaceWorker(plan, index, storeFolder?.url);
  tally('workers given the store');
  if (index === workers.length - 1) Object.assign(stage, { hasStore: true, isRolledOut: true });
}

async function breakStore({ storeFolder, tally }: Sabotage) {
  storeFolder?.down();
  tally('store outages');
  await sleep(STORE_OUTAGE_MS);
  storeFolder?.up();
}

/** As when one machine of a fleet lacks the setting. */
async function strayWorker(plan: Sabotage): Promise<void> {
  const { startWorker, tally, signal } = plan;
  // The server may be down for a restart, and a worker does not start without one.
  const worker = await startWorker().catch((error) => {
    if (!error.message.includes('server-unreachable')) throw error;
  });
  if (!worker) return signal.aborted ? undefined : strayWorker(plan);
  tally('workers started without the store');
  await sleep(STORE_OUTAGE_MS);
  await stopWorker(plan, worker);
}

/** Chance alone would seldom hit an at-most-once call in a small run. */
async function inTheMiddleOfACharge({ folder }: Rig, workers: WorkerProcess[]) {
  for (let poll = 0; poll < AIMING_MS / 250; poll++) {
    const run = readToolLog(folder).findLast(
      ({ tool, event, ms, at }) =>
        tool === 'charge' && event === 'start' && at + (ms ?? 0) > Date.now() + SLOW_CALL_MS / 3,
    );
    const index = workers.findIndex(({ pid }) => pid === run?.pid);
    if (index !== -1) return index;
    await sleep(250);
  }
  return undefined;
}

/** It wakes with work in hand that has been given to others meanwhile. */
async function freeze({ workers, random, tally }: Sabotage, ms: number) {
  const { pid } = workers[random.below(workers.length)];
  process.kill(pid, 'SIGSTOP');
  tally('workers frozen');
  await sleep(ms);
  process.kill(pid, 'SIGCONT');
}

/** It has been handed a call, and wakes once the model has been told that the call is lost. */
async function freezeBeforeCall(plan: Sabotage) {
  const { rig, workers, threads, tally, signal } = plan;
  const busy = readToolLog(rig.folder).at(-1)?.pid;
  const worker = workers.find(({ pid }) => pid === busy) ?? workers[0];
  const sinceAt = Date.now();
  const frozen = () => readToolLog(rig.folder).find(({ event, at }) => event === 'freeze' && at >= sinceAt);
  await worker.freezeBeforeCall(sinceAt + AIMING_MS);
  while (!frozen() && !signal.aborted && Date.now() < sinceAt + AIMING_MS + 1000) await sleep(250);
  const key = frozen()?.key;
  if (!key) return;
  tally('workers frozen before a call');
  const isTold = () =>
    threads.some(({ requests }) =>
      requests.some(({ at, items }) => at > sinceAt && items.some(({ id }) => id === key)),
    );
  // A child's requests are not logged.
  if ((await eventually(() => isTold() || signal.aborted, longMsOf(plan))) && isTold())
    tally('calls given up while their worker was frozen');
  process.kill(worker.pid, 'SIGCONT');
}

async function restartServer(plan: Sabotage, { signal, ms }: (typeof RESTARTS)[number]) {
  const {
    rig: { server },
    tally,
  } = plan;
  await server.kill(signal);
  tally(`server restarts after ${signal}`);
  await sleep(ms === 'long' ? longMsOf(plan) : ms);
  await server.start();
}
