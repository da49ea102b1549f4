import { once } from 'node:events';
import { createInterface, type Interface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Thread } from '../../client/index.js';
import { messageOf } from '../../protocol/errors.js';
import type { OpenCall } from '../../protocol/workflow.js';
import { type ConnectionOptions, osUser } from '../arguments.js';
import { note } from '../terminal/output.js';
import { describeWait } from './waiting-calls.js';

/**
 * A pause before asking. It lets a reader that is catching up see that a call was already decided, and drops what was
 * typed ahead.
 */
const SETTLE_MS = 150;

/** Tells the user of each call that awaits them. On a terminal it also takes their answer, one call at a time. */
export class Asker {
  readonly #options: ConnectionOptions;
  readonly #beforeWriting: () => void;
  readonly #waits = new Map<string, AbortController>();
  #isInteractive = Boolean(process.stdin.isTTY && process.stderr.isTTY);
  #lines: Interface | undefined;
  #isLineOpen = false;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(options: ConnectionOptions, beforeWriting: () => void) {
    this.#options = options;
    this.#beforeWriting = beforeWriting;
  }

  begin(thread: Thread, call: OpenCall): void {
    const key = keyOf(thread, call.call);
    if (this.#waits.has(key)) return;
    const over = new AbortController();
    this.#waits.set(key, over);
    const settled = sleep(SETTLE_MS);
    this.#queue = this.#queue
      .then(() => settled)
      .then(() => this.#ask(thread, call, over.signal))
      .catch((error) => void (over.signal.aborted || note(`midcourse: ${messageOf(error)}`)));
  }

  end(thread: Thread, call: string): void {
    this.#waits.get(keyOf(thread, call))?.abort();
    this.#waits.delete(keyOf(thread, call));
  }

  /** Moves past an unanswered question, which can still be answered. */
  endLine(): void {
    if (this.#isLineOpen) process.stderr.write('\n');
    this.#isLineOpen = false;
  }

  close(): void {
    this.endLine();
    for (const over of this.#waits.values()) over.abort();
    this.#lines?.close();
  }

  async #ask(thread: Thread, call: OpenCall, signal: AbortSignal): Promise<unknown> {
    signal.throwIfAborted();
    if (this.#isInteractive) {
      // Open the input only when needed: a background job that reads its terminal is stopped.
      this.#lines ??= this.#openInput();
      await sleep(SETTLE_MS, undefined, { signal });
    }
    this.#beforeWriting();
    note(describeWait(thread.id, call, this.#options));
    const from = osUser();
    while (this.#lines && this.#isInteractive) {
      process.stderr.write(call.state === 'approval' ? 'y approves, n [reason] denies: ' : 'Your answer: ');
      this.#isLineOpen = true;
      const [line] = await once(this.#lines, 'line', { signal });
      this.#isLineOpen = false;
      const text = String(line).trim();
      if (call.state === 'question' && text) return thread.answer(call.call, text, { from });
      if (/^y(es)?$/i.test(text)) return thread.approve(call.call, { from });
      const denial = /^no?(?:[,\s]+(.*))?$/i.exec(text);
      if (denial) return thread.deny(call.call, { reason: denial[1] || undefined, from });
    }
  }

  #openInput(): Interface {
    // The terminal itself edits the line, so that Ctrl-C stays a signal.
    const lines = createInterface({ input: process.stdin, terminal: false });
    return lines.on('close', () => {
      this.#isInteractive = false;
      lines.emit('line', '');
    });
  }
}

function keyOf(thread: Thread, call: string): string {
  return JSON.stringify([thread.id, call]);
}
