import { rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowHandle } from '@temporalio/client';
import type { Agents, Thread } from '../../client/index.js';
import type { DurableEvent } from '../../protocol/events.js';
import { ACTIVITIES } from '../../protocol/names.js';
import { count, eventLine } from '../terminal/event-line.js';
import { print } from '../terminal/output.js';
import type { WorkerProcess } from './worker-process.js';

const ORDERS = 'order,state,dollars\n1001,paid,80\n1002,unpaid,120\n1003,unpaid,9999\n1004,unpaid,45\n';
const TASK = 'Back up orders.csv, and add up the unpaid orders.';
const STEER = 'Leave out order 1003, it was a test.';
const READING_PAUSE_MS = 900;

export interface Stage {
  client: Agents;
  threadId: string;
  /** The thread id of the second job, which gets the urgent steer. */
  waitingId: string;
  folder: string;
  startWorker(): WorkerProcess;
}

/** Every indented line that it prints is read back from the server, or from a process. */
export async function tellStory({ client, threadId, waitingId, folder, startWorker }: Stage): Promise<void> {
  await writeFile(join(folder, 'orders.csv'), ORDERS);
  const first = startWorker();
  await scene(`1. A worker starts, as process ${first.pid}, and the agent gets a job.`);
  await first.ready;
  const thread = await client.start('tour', TASK, { id: threadId });
  const showUntil = narrator(thread);
  const [approval] = await showUntil(
    (event) => event.type === 'approval.requested',
    (event) => event.type === 'tool.finished' && event.step === 2,
  );
  if (approval?.type !== 'approval.requested') throw new Error('The agent asked for no approval.');

  await scene('2. One call of the batch is done and the other waits. Now we steer, from this process.');
  await thread.steer(STEER, { id: 'skip-1003', from: 'tour' });
  await showUntil((event) => event.type === 'steer.queued');
  const pending = await thread.pendingSteers();
  detail(`the pendingSteers query answers: ${JSON.stringify(pending.map(({ id, text }) => ({ id, text })))}`);

  await scene('3. We kill the worker with SIGKILL, so it can save nothing.');
  await first.kill();
  const [held] = await thread.steers();
  detail(`process ${first.pid} is gone; in Temporal's history, steer ${held?.id} is still ${held?.outcome.status}`);

  const second = startWorker();
  await scene(`4. A new worker starts, as process ${second.pid}, and we approve the write.`);
  await second.ready;
  await thread.approve(approval.call, { from: 'tour' });
  const [finished] = await showUntil((event) => event.type === 'turn.finished');
  const { text } = await thread.result();

  await scene('5. The answer, worked out from the results and the steer in the last request:');
  detail(text);

  await scene("6. Temporal's history shows that nothing was lost or done twice.");
  const work = await workByWorker(client.temporal.workflow.getHandle(thread.id));
  for (const { pid, ready } of [first, second]) detail(`process ${pid} ran: ${work.get(await ready)?.join(', ')}`);
  const steers = (await thread.transcript()).filter(({ type }) => type === 'steer');
  detail(`the transcript holds ${count(steers.length, 'steer')}`);
  detail((await thread.describe()).url ?? `the workflow is ${thread.id}, run ${finished?.runId}`);

  await steerUrgently(client, waitingId, folder);
}

async function steerUrgently(client: Agents, id: string, folder: string): Promise<void> {
  await scene('7. A second job is in a long call, which an ordinary steer would wait for. An urgent one does not.');
  const thread = await client.start('waiting', "Wait for the bank's receipt.", { id });
  const showUntil = narrator(thread);
  await showUntil((event) => event.type === 'tool.started');
  const sentAt = performance.now();
  await thread.steer('Has the bank paid yet?', { id: 'paid-yet', from: 'tour', urgent: true });
  const [reply] = await showUntil((event) => event.type === 'model.finished');
  const milliseconds = Math.round(performance.now() - sentAt);
  if (reply?.type === 'model.finished')
    detail(`${milliseconds} ms after the steer, the model has replied: ${reply.text}`);

  await scene('8. The call was not stopped. We write the receipt, and its result reaches the model.');
  // Write and then rename, so that the call never reads half a file.
  await writeFile(join(folder, 'receipt.part'), '$165 paid.');
  await rename(join(folder, 'receipt.part'), join(folder, 'receipt.txt'));
  await showUntil((event) => event.type === 'turn.finished');
  detail((await thread.result()).text);
}

type Matches = (event: DurableEvent) => boolean;

/** Each call prints on from where the last one stopped, until every wanted event has come, and gives those. */
function narrator(thread: Thread): (...wanted: Matches[]) => Promise<(DurableEvent | undefined)[]> {
  let after: string | undefined;
  return async (...wanted) => {
    const seen: DurableEvent[] = [];
    for await (const event of thread.events({ after })) {
      if (!('cursor' in event)) continue;
      after = event.cursor;
      seen.push(event);
      const line = event.type === 'tool.started' ? `→ ${event.tool} ${event.input.path}` : eventLine(event);
      if (line) detail(line);
      const found = wanted.map((matches) => seen.find(matches));
      if (found.every(Boolean)) return found;
    }
    throw new Error(`The tour's job ended early: ${(await thread.result()).text}`);
  };
}

async function scene(title: string): Promise<void> {
  if (process.stdout.isTTY) await sleep(READING_PAUSE_MS);
  print(`\n${title}`);
}

function detail(line: string): void {
  print(`   ${line}`);
}

/** The model requests and tool calls that each worker started, by its identity, as the server recorded them. */
async function workByWorker(handle: WorkflowHandle): Promise<Map<string, string[]>> {
  const events = (await handle.fetchHistory()).events ?? [];
  const work = new Map<string, string[]>();
  for (const { activityTaskStartedEventAttributes: started } of events) {
    if (!started?.identity) continue;
    const scheduled = events[Number(started.scheduledEventId) - 1];
    const name = scheduled?.activityTaskScheduledEventAttributes?.activityType?.name;
    if (!name || name === ACTIVITIES.loadAgent) continue;
    work.set(started.identity, [...(work.get(started.identity) ?? []), name === ACTIVITIES.callModel ? 'model' : name]);
  }
  return work;
}
