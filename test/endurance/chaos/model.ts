import { keyOf, PROVISIONAL } from './items-of.js';
import type { Item, ThreadLog } from './logs.js';
import type { Random } from './random.js';
import { isUpgraded, PHOTO_BYTES, type Stage } from './stage.js';
import type { Tally } from './tally.js';

/** Long enough for a kill to be aimed at it. */
export const SLOW_CALL_MS = 1500;

export const CHILD = 'child';

/** Lets even the threads of a small run reach a compaction and a rollover. */
const FEWEST_REQUESTS = 20;

/** This many large photos, one a step, are more than a rollover can carry without a store. */
const SPREE = 4;

/** Both are cut. A store keeps the second in several parts. */
const LONG_RESULTS = { long: 40_000, huge: 2_500_000 };
const HOW_TO_READ_ON = /of (\d+) characters cut here\..* read_result, as call "(\w+)"\. The cut begins at offset (\d+)/;

/** Works at random for one thread, or with none for all children. */
export class Model {
  private sprees = 0;
  private photosLeft = 0;

  constructor(
    private readonly random: Random,
    private readonly thread: ThreadLog | undefined,
    private readonly stage: Stage,
    private readonly tally: Tally,
  ) {}

  answer(text: string, items: Item[]) {
    const { random } = this;
    const calls = this.ends(items) ? [] : this.batch(text, items);
    return { text, reasoning: random.chance(0.3) ? `Thinking of ${text}` : '', calls };
  }

  private ends(items: Item[]) {
    const { thread, random } = this;
    const last = items.findLast(({ kind }) => kind !== 'steer');
    if ((last?.kind !== 'result' && last?.kind !== 'report') || this.photosLeft > 0 || thread?.wantedGate) return false;
    // Once the sender has finished, each turn has just one boundary, which delivers what was kept.
    const isLast = thread?.messages.at(-1)?.id === 'last-prompt' && thread.requests.length > FEWEST_REQUESTS;
    return isLast || random.chance(!thread ? 0.6 : last.isProvisional ? 0.3 : 0.05);
  }

  private batch(reply: string, items: Item[]) {
    const { random } = this;
    const gate = this.thread?.wantedGate;
    if (gate) {
      const { name, input } = this.work('charge', keyOf(reply, 0));
      return [{ name, input: { ...input, gate } }, this.call(keyOf(reply, 1))];
    }
    if (this.usesAll() && this.photosLeft === 0 && random.chance(this.sprees === 0 ? 0.2 : 0.01)) {
      this.sprees++;
      this.photosLeft = SPREE;
    }
    if (this.photosLeft > 0) {
      this.photosLeft--;
      return [this.work('charge', keyOf(reply, 0), [PHOTO_BYTES.large])];
    }
    const fresh = items.slice(items.findLastIndex(({ kind }) => kind === 'reply') + 1);
    return Array.from({ length: 1 + random.below(3) }, (_, index) => {
      const key = keyOf(reply, index);
      return this.readOn(key, fresh[index]) ?? this.seeTo(key, fresh[index]) ?? this.call(key);
    });
  }

  private readOn(key: string, result: Item | undefined) {
    const { thread, random } = this;
    const [, length, call, cutAt] = HOW_TO_READ_ON.exec(result?.text ?? '') ?? [];
    // The judge knows the whole only of a result to which the runtime has added nothing.
    const isPlain = result?.text?.startsWith(`${result.id} done`) && !result.lacksFiles;
    if (!thread || !result || !call || !isPlain || random.chance(0.3)) return undefined;
    const offset = random.chance(0.5) ? Number(cutAt) : random.below(Number(length));
    thread.reads[key] = { key: result.id, offset };
    this.tally('cut results read on');
    return { name: 'read_result', input: { call, offset } };
  }

  /** Looks at, cancels or steers a call that has just gone to the background. Only a child can be steered. */
  private seeTo(key: string, result: Item | undefined) {
    const { thread, random } = this;
    const call = PROVISIONAL.exec(result?.text ?? '')?.[1];
    if (!thread || !result || !call || random.chance(0.6)) return undefined;
    const name = random.pick({ background_calls: 1, cancel_call: 1, steer_agent: 2 });
    this.tally(`calls asked for: ${name}`);
    if (name === 'cancel_call') thread.cancels[result.id] ??= Date.now();
    const inputs = {
      background_calls: {},
      cancel_call: { call },
      steer_agent: { call, text: key, urgent: random.chance(0.5) },
    };
    return { name, input: inputs[name] };
  }

  private call(key: string) {
    const { random } = this;
    const waits = this.thread ? { deploy: 4, ask_user: 1, sleep: 1, [CHILD]: 1 } : {};
    const name = random.pick<string>({ charge: 8, look_up: 6, peek: 3, ...(waits as object) });
    if (name === 'ask_user') return { name, input: { question: key } };
    if (name === 'sleep') return { name, input: { seconds: random.below(3) } };
    if (name === CHILD) {
      return { name, input: { task: this.usesAll() && random.chance(0.5) ? `${key} in the background` : key } };
    }
    if (name === 'look_up' && this.usesAll() && random.chance(0.15)) {
      this.tally('calls asked for: ship');
      return { name: 'ship', input: { key, ms: 1 + random.below(SLOW_CALL_MS), background: random.chance(0.5) } };
    }
    if (name === 'charge' && this.usesAll() && random.chance(0.3)) return this.workApart(key);
    if (!this.usesAll() || !random.chance(0.12)) return this.work(name, key);
    const size = () => PHOTO_BYTES[random.pick({ small: 12, large: 1, overPayload: 1 })];
    return this.work(name, key, Array.from({ length: 1 + random.below(2) }, size));
  }

  private work(name: string, key: string, photos?: number[]) {
    const { random, tally } = this;
    const ms = name === 'peek' ? 0 : random.chance(0.08) ? SLOW_CALL_MS : random.below(150);
    const isLong = !photos && random.chance(0.08);
    const bytes = isLong ? LONG_RESULTS[random.pick({ long: 4, huge: 1 })] : random.below(1500);
    if (isLong) tally('long results asked for');
    if (photos) tally('results with photos asked for');
    return { name, input: { key, ms, bytes, filler: 'keyed', photos } };
  }

  /** In the background, deferred, or both. */
  private workApart(key: string) {
    const { random } = this;
    const way = random.pick({ background: 3, deferred: 1, both: 1 });
    const { name, input } = this.work(
      'charge',
      key,
      way === 'background' && random.chance(0.1) ? [PHOTO_BYTES.small] : undefined,
    );
    const ms = random.below(SLOW_CALL_MS);
    // A completion is limited to 1 MB.
    const deferral = way !== 'background' && { defer: true, bytes: Math.min(input.bytes, LONG_RESULTS.long) };
    return { name, input: { ...input, ms, background: way !== 'deferred', ...deferral } };
  }

  private usesAll() {
    return Boolean(this.thread) && isUpgraded(this.stage);
  }
}
