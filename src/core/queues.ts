import { type Attachment, encodedBytes, fileBytes, isStored } from '../protocol/files.js';
import type { SteerInput } from '../protocol/operations.js';
import { jsonBytes, sumOf } from '../protocol/text.js';
import type { QueuedPrompt, QueuedSteer, ThreadState } from './state.js';

/** The room that pending steers take up. A steer that became a prompt still counts. */
export interface InboxLoad {
  bytes: number;
  files: number;
  fileBytes: number;
  inlineBytes: number;
}

/**
 * Changes a state's steers and prompts, and indexes their ids and sizes. Scanning the queues for each signal would make
 * a backlog of thousands time out its workflow task.
 */
export class Queues {
  readonly inbox: InboxLoad = { bytes: 0, files: 0, fileBytes: 0, inlineBytes: 0 };
  /** The JSON size of the queued prompts that were never steers. */
  promptBytes = 0;
  readonly #steers = new Map<string, QueuedSteer>();
  readonly #byKey = new Map<string | undefined, QueuedSteer>();
  /** Counted, since a steer that became a prompt may have another prompt's id. */
  readonly #promptIds = new Map<string, number>();

  constructor(readonly state: ThreadState) {
    for (const steer of state.steers) this.#countSteer(steer, 1);
    for (const prompt of state.prompts) this.#countPrompt(prompt, 1);
  }

  steer(id: string): QueuedSteer | undefined {
    return this.#steers.get(id);
  }

  /** The pending steer that a newer one would replace. */
  withKeyOf(newer: SteerInput): QueuedSteer | undefined {
    return this.#byKey.get(keyOf(newer));
  }

  hasPrompt(id: string): boolean {
    return Boolean(this.#promptIds.get(id));
  }

  addSteer(steer: QueuedSteer): void {
    this.state.steers.push(steer);
    this.#countSteer(steer, 1);
  }

  editSteer(steer: QueuedSteer, text: string): void {
    this.inbox.bytes += jsonBytes(text) - jsonBytes(steer.text);
    steer.text = text;
  }

  removeSteer(steer: QueuedSteer): void {
    if (this.steer(steer.id) !== steer) return;
    this.state.steers.splice(this.state.steers.indexOf(steer), 1);
    this.#countSteer(steer, -1);
  }

  /** Inserts a prompt in order of arrival. */
  addPrompt(prompt: QueuedPrompt): void {
    const { prompts } = this.state;
    let [low, high] = [0, prompts.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((prompts[middle] as QueuedPrompt).arrival < prompt.arrival) low = middle + 1;
      else high = middle;
    }
    prompts.splice(low, 0, prompt);
    this.#countPrompt(prompt, 1);
  }

  takePrompt(): QueuedPrompt | undefined {
    const prompt = this.state.prompts.shift();
    if (prompt) this.#countPrompt(prompt, -1);
    return prompt;
  }

  #countSteer(steer: QueuedSteer, sign: 1 | -1): void {
    if (sign === 1) this.#steers.set(steer.id, steer);
    else this.#steers.delete(steer.id);
    if (steer.key && sign === 1) this.#byKey.set(keyOf(steer), steer);
    else this.#byKey.delete(keyOf(steer));
    this.#countLoad(steer, sign);
  }

  #countPrompt(prompt: QueuedPrompt, sign: 1 | -1): void {
    this.#promptIds.set(prompt.id, (this.#promptIds.get(prompt.id) ?? 0) + sign);
    if (prompt.wasSteer) this.#countLoad(prompt, sign);
    else this.promptBytes += sign * promptBytesOf(prompt);
  }

  #countLoad(message: QueuedSteer | QueuedPrompt, sign: 1 | -1): void {
    const load = loadOf(message);
    for (const measure of Object.keys(load) as (keyof InboxLoad)[]) this.inbox[measure] += sign * load[measure];
  }
}

export function loadOf({ id, text, from, key, images = [] }: SteerInput): InboxLoad {
  return {
    bytes: jsonBytes([id, text, from]) + (key ? jsonBytes(key) : 0) + 64,
    files: images.length,
    fileBytes: sumOf(images, fileBytes),
    inlineBytes: sumOf(images, (file: Attachment) => (isStored(file) ? 0 : encodedBytes(file))),
  };
}

export function promptBytesOf(prompt: QueuedPrompt): number {
  return jsonBytes(prompt) + 1;
}

function keyOf({ key, role = 'user' }: SteerInput): string | undefined {
  return key && `${role} ${key}`;
}
