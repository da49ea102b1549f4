// The runs behind test/histories. Replay compares commands and not their contents, so each run makes the rule that it is
// about decide a command, where it can from both sides of a limit.
import { setTimeout as sleep } from 'node:timers/promises';
import { readToolLog } from '../../support/worker-process.js';
import { ask, call, delegate, failure, NO_CREDIT, nap, nth, refusal, times, until, use } from '../script.js';
import type { Setting, Stage } from './stage.js';

export interface Scenario extends Setting {
  play(stage: Stage): Promise<unknown>;
  /** How many executions to save, where the later ones would only repeat a large state. */
  executions?: number;
}

const KB = 1024;
const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const IMAGE = { mediaType: 'image/png', data: PNG };
const OVERFLOW = refusal(400, 'context_length_exceeded');
const BAD_REQUEST = refusal(400, 'invalid_request');

const words = (kilobytes: number) => ''.padEnd(kilobytes * KB, 'word ');
const look = use(call('look_up'));
const lookups = (count: number) => use(...times(count, call('look_up')));
/** Half a megabyte of results. */
const bulk = (filler: 'plain' | 'looped', calls = 8) =>
  use(...times(calls, call('look_up', { bytes: 64 * KB, filler })));
/** A step after which the provider counts this many tokens. */
const weighing = (input: number) => ({
  ...use(call('look_up', { bytes: 4 * KB, filler: 'plain' })),
  usage: { input, output: 1 },
});

/** A job that needs nothing but its script. */
const job = (script: Parameters<Stage['job']>, setting?: Setting): Scenario => ({
  ...setting,
  play: async (stage) => (await stage.job(...script, 'Done')).result(),
});

const BASICS: Record<string, Scenario> = {
  steered: {
    async play({ job, thread, release }) {
      await job(use(call('charge', { hold: true }), call('look_up')), use(call('peek')), 'Done');
      await nth(thread, 'tool.finished');
      await thread.steer('Use store credit', { id: 'credit', from: 'support' });
      await release('charge');
      await thread.result();
    },
  },

  waits: {
    async play({ job, thread }) {
      await job(use(call('deploy')), use(ask), use(nap(1)), 'Done');
      await thread.approve((await nth(thread, 'approval.requested')).call);
      await thread.answer((await nth(thread, 'question.asked')).call, 'The blue one');
      await thread.result();
    },
  },

  parent: job([use(delegate), 'All clear']),

  // The second execution starts from plain state, and the third from compressed state, which it compacts.
  open: {
    async play({ turn, thread, replies }) {
      await turn('First', 'One');
      await turn('Second', 'Two. '.repeat(3200));
      replies.push(OVERFLOW, 'Three');
      await thread.pause();
      await thread.prompt('Third');
      await thread.close();
      await until(async () => (await thread.status()).phase === 'paused');
      await thread.unpause();
      await thread.result();
    },
  },

  interrupted: {
    async play({ job, thread, rig }) {
      await job(use(call('charge', { ms: 60_000 })));
      await until(() => readToolLog(rig.folder).length);
      await thread.interrupt();
      await thread.result();
    },
  },

  'worker-lost': {
    async play({ job, thread, rig, startWorker }) {
      await job(use(call('charge', { die: true })), 'Done');
      await until(() => readToolLog(rig.folder).length);
      await startWorker();
      await thread.result();
    },
  },

  cancelled: {
    async play({ job, thread, handle }) {
      await job(use(call('deploy')));
      await nth(thread, 'approval.requested');
      await handle.cancel();
      await thread.result();
    },
  },

  resumed: {
    async play({ job, thread }) {
      await failure(await job(look, NO_CREDIT, 'Done'));
      await thread.resume();
      await thread.result();
    },
  },

  // One steer is in the state, and one has reached no worker.
  terminated: {
    async play({ job, thread, handle, signal, stopWorker, startWorker }) {
      await job(use(call('look_up'), call('deploy'), ask), 'Done');
      await nth(thread, 'tool.finished');
      await signal('steer', 'Seen');
      await stopWorker();
      await thread.steer('Unseen');
      await handle.terminate();
      await startWorker();
      await thread.resume();
      await thread.deny((await nth(thread, 'approval.requested')).call, { reason: 'Not now' });
      await thread.answer((await nth(thread, 'question.asked')).call, 'The blue one');
      await thread.result();
    },
  },

  forked: {
    async play({ job, thread, threads }) {
      await job(look, look, 'Done', 'Done otherwise');
      await thread.result();
      threads.push(await thread.fork({ id: 'fork', turn: 1, step: 1, steer: 'Try another way' }));
      await threads[1].result();
    },
  },

  'many-images': {
    async play({ job, thread, replies }) {
      await job(use(ask), 'Done');
      replies.push('Seen');
      await thread.prompt('Look', { images: times(600, IMAGE) });
      await thread.answer((await nth(thread, 'question.asked')).call, 'Yes');
      await thread.result();
    },
  },

  images: {
    async play({ thread, replies, turn }) {
      replies.push(use(call('look_up', { image: PNG }), call('peek', { image: PNG })), 'Seen');
      await (await thread.prompt('Look', { agent: 'clerk', images: [IMAGE] })).result();
      await turn('Again', 'Still there');
    },
  },
};

const ROLLOVERS: Record<string, Scenario> = {
  'rollover-by-events': {
    async play({ job, thread, handle, replies }) {
      const goOn = async () => {
        if ((await handle.describe()).raw.workflowExecutionInfo.execution.runId !== first) return { text: 'Done' };
        replies.push(goOn);
        return lookups(30);
      };
      await job(use(ask), goOn);
      const { runId: first, call } = await nth(thread, 'question.asked');
      await thread.answer(call, 'All of them');
      await thread.result();
    },
  },

  'rollover-by-size': job(times(6, bulk('plain', 7))),

  // A wait and a pending steer go along.
  'rollover-suggested': {
    suggestAt: 100,
    async play({ job, thread }) {
      await job(lookups(25), use(ask, ...times(45, call('look_up'))), 'Done');
      const question = await nth(thread, 'question.asked');
      await thread.steer('Carry me');
      await nth(thread, 'tool.finished', 70);
      await thread.status();
      await thread.answer(question.call, 'The blue one');
      await thread.result();
    },
  },

  flood: {
    async play({ job, thread, handle, signal }) {
      let isAsked = false;
      const never = () => {
        isAsked = true;
        return new Promise<never>(() => {});
      };
      await job(never, 'Done');
      await until(() => isAsked);
      const { runId } = await handle.describe();
      const isFlooding = async () => (await handle.describe()).runId === runId;
      // The thread may have finished by the time of the last.
      while (await isFlooding()) await signal('steer', { id: 'same', text: words(60) }).catch(() => {});
      await thread.result();
    },
  },

  // The journal rides on the continue-as-new, and then is too large for it.
  'long-answers': {
    async play({ turn }) {
      await turn('First', words(120));
      await turn('Second', words(135));
      await turn('Third', 'Done');
    },
  },

  // The journal rides on an activity, and then, with no command at hand, in a memo.
  'long-prompts': {
    async play({ turn }) {
      await turn(words(1000), 'One');
      await turn(words(1000), 'Two');
    },
  },

  // The first workflow task finds more than an activity or one memo can take.
  'long-journal': {
    async play({ client, thread, replies, stopWorker, startWorker }) {
      replies.push(look, 'Done');
      await stopWorker();
      const args = [{ agent: 'clerk' }];
      await client.temporal.workflow.start('agentTurn', { workflowId: thread.id, taskQueue: 'midcourse', args });
      for (const text of times(2, words(60))) await thread.steer(text);
      await thread.prompt(words(1000));
      await startWorker();
      await thread.result();
    },
  },
};

const SMALL_WINDOW = { agent: { contextWindow: 10_000 } };

const COMPACTIONS: Record<string, Scenario> = {
  'compacted-by-tokens': job([2000, 3500, 7000 - 200, 7000 + 200].map(weighing), SMALL_WINDOW),

  // The first overflow keeps the latest steps and the second does not. Then the narrowed window brings a third.
  'compacted-on-overflow': job(
    [...[2000, 4000, 6000].map(weighing), OVERFLOW, OVERFLOW, ...[1000, 3000].map(weighing)],
    SMALL_WINDOW,
  ),

  // The second turn starts from a state in segments.
  'compacted-by-bytes': {
    async play({ turn }) {
      await turn('First', ...times(6, bulk('plain')), 'One');
      await turn('Second', bulk('plain'), bulk('plain', 7), bulk('plain', 1), 'Two');
    },
  },

  'summary-put-off': {
    ...SMALL_WINDOW,
    play(stage) {
      stage.summaries.push(BAD_REQUEST);
      return job([2000, 4000, 9000, 9500].map(weighing)).play(stage);
    },
  },

  'summary-digest': {
    ...SMALL_WINDOW,
    play(stage) {
      stage.summaries.push(BAD_REQUEST, BAD_REQUEST);
      return job([2000, 4000, 9000, 9500].map(weighing)).play(stage);
    },
  },

  'too-large-mid-turn': job([...times(4, bulk('looped')), ...times(3, bulk('looped', 7))]),

  'too-large-at-end': { play: ({ turn }) => turn('First', ...times(4, bulk('looped')), bulk('looped', 6), 'One') },

  'just-fits': {
    executions: 1,
    play: ({ turn }) => turn('First', ...times(4, bulk('looped')), bulk('looped', 3), 'One'),
  },
};

const LIMITS: Record<string, Scenario> = {
  deadline: job([use(call('charge', { ms: 60_000 }))], { agent: { limits: { maxDurationMs: 5000 } } }),

  'deadline-after-rollover': job([lookups(70), use(ask)], {
    suggestAt: 100,
    agent: { limits: { maxDurationMs: 25_000 } },
  }),

  // The second approval is sent too late, and reaches the workflow before its timer does.
  'approval-timeout': {
    agent: { approvalTimeoutMs: 3000 },
    async play({ job, thread, stopWorker, startWorker }) {
      await job(use(call('deploy')), use(call('deploy')), 'Done');
      const { call: late } = await nth(thread, 'approval.requested', 2);
      await stopWorker();
      await sleep(3000);
      await thread.approve(late);
      await startWorker();
      await thread.result();
    },
  },

  // Steers for the next turn fill it, so that only one which still fits ends the sleep.
  'full-inbox': {
    async play({ job, thread, signal }) {
      await job(use(nap(600)), 'Done');
      await nth(thread, 'tool.started');
      for (const text of times(4, words(60))) await signal('steer', { text, turn: 2 });
      await signal('steer', words(16));
      await thread.steer(words(15));
      await thread.result();
    },
  },

  'full-queue': {
    async play({ job, thread, signal }) {
      await job(use(ask), 'One', 'Two', 'Three');
      const { call } = await nth(thread, 'question.asked');
      for (const kilobytes of [600, 430, 420]) await signal('prompt', words(kilobytes));
      await thread.answer(call, 'The blue one');
      await thread.result();
    },
  },

  'agent-missing': {
    play: async ({ client, thread }) => failure(await client.start('nobody', 'Do it', { id: thread.id })),
  },

  // No worker has the tool for the first call. One comes in time for the second.
  'tool-missing': {
    async play({ job, thread, handle, stopWorker, startWorker }) {
      await job(use(call('deploy'), call('deploy')), 'Done');
      const calls = [await nth(thread, 'approval.requested'), await nth(thread, 'approval.requested', 2)];
      await stopWorker();
      await startWorker({ without: 'deploy' });
      await thread.approve(calls[0].call);
      await nth(thread, 'tool.finished');
      const { historyLength } = await handle.describe();
      await thread.approve(calls[1].call);
      await until(async () => (await handle.describe()).historyLength > historyLength + 20);
      await stopWorker();
      await startWorker();
      await thread.result();
    },
  },

  // One call's rest and another's refusal end in the same workflow task, so their order depends on every `await`.
  'tools-missing-together': {
    async play({ job, thread, stopWorker, startWorker }) {
      await job(use(...times(8, call('deploy'))), 'Done');
      const calls: string[] = [];
      while (calls.length < 8) calls.push((await nth(thread, 'approval.requested', calls.length + 1)).call);
      await stopWorker();
      await startWorker({ without: 'deploy' });
      for (const each of calls) await thread.approve(each).then(() => thread.status());
      await thread.result();
    },
  },
};

/** Signals as a client in another language may send them. What becomes of each differs between releases. */
const RAW_SIGNALS: Record<string, Scenario> = {
  'unknown-fields': {
    async play({ job, thread, signal }) {
      await job(use(nap(20)), use(call('deploy')), 'Done');
      await nth(thread, 'tool.started');
      await signal('steer', { text: 'Wake up', colour: 'red', urgent: true, role: 'king', key: 1, images: 'none' });
      const { call: id } = await nth(thread, 'approval.requested');
      await signal('pause', { colour: 'red' });
      await signal('approve', { call: id, colour: 'red' });
      await signal('approve', id);
      await nth(thread, 'tool.finished', 2);
      await thread.unpause();
      await thread.result();
    },
  },

  'unknown-signals': {
    async play({ job, thread, signal }) {
      await job(use(ask), 'Done');
      const { call } = await nth(thread, 'question.asked');
      await signal('stear', 'A typo');
      await signal('cancelCall', { call });
      await signal('complete', { call, output: 'Early' });
      await thread.interrupt();
      await thread.result();
    },
  },

  'malformed-signals': {
    async play({ turn, thread, signal, replies }) {
      await turn('First', 'One');
      replies.push(...times(4, 'Seen'));
      await signal('prompt', { text: 'A PDF', images: [{ mediaType: 'application/pdf', data: btoa('%PDF-1.4') }] });
      await signal('prompt', { text: 'A reference', images: [{ mediaType: 'image/png', ref: 'a'.repeat(64) }] });
      await signal('prompt', { text: 'No PNG', images: [{ ...IMAGE, data: 'AAAA' }] });
      await signal('prompt', words(1025));
      await signal('steer', { text: 7 });
      await signal('steer', new Uint8Array([1, 2]));
      await signal('approve', []);
      await signal('prompt', { text: 'More than an image', images: [{ ...IMAGE, ref: 'a', name: 'a.png' }] });
      await thread.close();
      await thread.result();
    },
  },

  'repeated-ids': {
    async play({ job, thread, signal }) {
      await job(use(call('deploy')), use(call('deploy')), 'Done');
      const first = await nth(thread, 'approval.requested');
      await signal('pause', { id: 'a' });
      await signal('unpause', { id: 'b' });
      await signal('pause', { id: 'a' });
      await signal('interrupt', { id: 'b' });
      await signal('approve', { call: first.call, id: 'c' });
      const second = await nth(thread, 'approval.requested', 2);
      await signal('approve', { call: second.call, id: 'c' });
      await thread.deny(second.call).catch(() => {});
      await thread.result();
    },
  },
};

export const SCENARIOS = { ...BASICS, ...ROLLOVERS, ...COMPACTIONS, ...LIMITS, ...RAW_SIGNALS };
