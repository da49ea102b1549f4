import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../../../dist/system/eventually.js';
import type { Answer, Reply, Respond, SeenRequest } from '../../support/model-server/index.js';
import type { AgentSettings } from '../../support/worker-process.js';
import { asksForSummary } from '../asks-for-summary.js';
import { digestsOf } from './digests.js';
import { itemsOf } from './items-of.js';
import type { Item, LoggedRequest, ThreadLog } from './logs.js';
import { CHILD, Model } from './model.js';
import { type Random, randomFor } from './random.js';
import { makesWayForFlood, type Stage } from './stage.js';
import type { Tally } from './tally.js';

/** Threads take these in turn. The windows are small, so that compaction comes every few steps. */
export const PARENTS = [
  { child: CHILD, contextWindow: 16_000, name: 'chat', api: 'chat' },
  { child: CHILD, contextWindow: 16_000, name: 'anthropic', api: 'anthropic' },
  {
    child: CHILD,
    contextWindow: 8000,
    name: 'responses',
    api: 'responses',
    toolExecution: 'sequential',
  },
  { child: CHILD, contextWindow: 8000, name: 'marker', api: 'chat', steering: { delivery: 'tool-marker' } },
] satisfies AgentSettings[];
/** Release 0.1.0 refuses the options that it lacks. */
export const RELEASED_AGENTS = [...PARENTS, { name: CHILD }];
export const AGENTS = [
  ...PARENTS.map((parent) => ({
    ...parent,
    hasBackground: true,
    operatorRole: ['chat', 'responses'].includes(parent.name),
  })),
  { name: CHILD },
];

const FAULTS = {
  429: () => ({ status: 429, body: { error: { message: 'Slow down' } }, headers: { 'retry-after-ms': '100' } }),
  500: () => ({ status: 500, body: { error: { message: 'Something broke' } } }),
  'cut stream': (answer: Answer) => ({ ...answer, cut: true }),
  reset: () => ({ events: { [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(new Error('reset')) }) } }),
} satisfies Record<string, (answer: Answer) => Reply>;

/** Long enough for an urgent steer to come meanwhile. */
const SLOW_REPLY_MS = 1000;
const SLOWEST_REPLY_MS = 60_000;

const OVERFLOW = { status: 400, body: { error: { message: 'The prompt is too long' } } };

/** Refusals in a row of one thread's summary. Release 0.1.0 gave up after four. */
const RATE_LIMITED = 5;

/** A provider that fails at random, and logs each request of a thread. */
export function chaoticProvider(seed: number, threads: ThreadLog[], stage: Stage, tally: Tally): Respond {
  let serial = 0;
  const partyOf = (name: string, thread?: ThreadLog) => {
    const random = randomFor(seed, `model of ${name}`);
    return {
      thread,
      random,
      model: new Model(random, thread, stage, tally),
      refusalsLeft: 0,
      backgrounded: new Map<string, string>(),
    };
  };
  const parties = threads.map((thread) => partyOf(thread.id, thread));
  const children = partyOf('children');

  function partyBehind({ system, messages }: SeenRequest) {
    const [, agent, owner] = /^You are (\w+), and work for (.*)\./.exec(system) ?? [];
    if (agent) return (agent !== CHILD && parties.find(({ thread }) => thread?.id === owner)) || children;
    // A log does not say whose it is, but it quotes replies.
    const quoted = /^Agent: (reply-\d+)/m.exec(messages[0].text)?.[1];
    const isTheirs = ({ reply }: LoggedRequest) => reply && reply.id === quoted;
    return parties.find(({ thread }) => thread?.requests.some(isTheirs)) ?? children;
  }

  function orFault(answer: Answer, random: Random): Reply {
    if (!random.chance(0.06)) return answer;
    const fault = random.pick({ 429: 1, 500: 1, 'cut stream': 1, reset: 1 });
    tally(`provider faults: ${fault}`);
    return FAULTS[fault](answer);
  }

  function summarize(request: SeenRequest, party: typeof children) {
    const isLog = request.tools.length === 0;
    party.thread?.summaries.push(
      logged(request, itemsOf(isLog ? [] : request.messages.slice(0, -1), party.backgrounded)),
    );
    tally(`requests for summaries, ${isLog ? 'with a log' : 'extending the last'}`);
    if (party.refusalsLeft === 0 && party.random.chance(0.25)) {
      party.refusalsLeft = party.random.chance(0.25) ? RATE_LIMITED + 1 : 2;
    }
    if (party.refusalsLeft === 0 || --party.refusalsLeft === 0) {
      return orFault({ text: `summary-${++serial}` }, party.random);
    }
    tally('provider faults: 429 for a summary');
    return FAULTS[429]();
  }

  return async (request) => {
    const party = partyBehind(request);
    if (asksForSummary(request)) return summarize(request, party);
    const { thread, random, model } = party;
    const entry = logged(request, itemsOf(request.messages, party.backgrounded));
    thread?.requests.push(entry);
    tally(thread ? 'requests' : 'requests of children');
    if (!thread && entry.items.at(-1)?.kind === 'steer') tally('requests of children that end with a steer');
    const answer = model.answer(`reply-${++serial}`, entry.items);

    const thinking = sleep(random.below(random.chance(0.2) ? SLOW_REPLY_MS : 100)).then(async () => {
      await eventually(() => !thread || !makesWayForFlood(stage, thread.id), SLOWEST_REPLY_MS);
      return false;
    });
    if (await Promise.race([thinking, request.closed.then(() => true)])) {
      tally('requests hung up on');
      return answer;
    }
    // A thread keeps what an overflow teaches, so half of them are spared, and go on with their whole window.
    if (thread && threads.indexOf(thread) % 8 >= 4 && entry.items.length > 20 && random.chance(0.02)) {
      tally('provider faults: overflow');
      entry.overflowed = true;
      return OVERFLOW;
    }
    const reply = orFault(answer, random);
    if (reply === answer) entry.reply = { id: answer.text, calls: answer.calls.length };
    return reply;
  };
}

/** Each request repeats the texts of the one before, which the log then holds only once. */
const texts = new Map<string | undefined, string | undefined>();

function logged(request: SeenRequest, items: Item[]): LoggedRequest {
  for (const item of items) {
    if (!texts.has(item.text)) texts.set(item.text, item.text);
    item.text = texts.get(item.text);
  }
  return { at: Date.now(), items, tokens: request.tokens, ...digestsOf(request) };
}
